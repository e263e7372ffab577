import type { ListInstancesOptions, OrchestrationFilter } from "../api/listing";
import { RequestError } from "../api/request-error";
import { OrchestrationRuntimeStatus } from "../api/runtime-status";
import { checkTags } from "../api/tags";
import type { InstanceFilter } from "../model/instance-filter";
import type { RuntimeStatus } from "../model/instance-record";
import { checkOptions, optionalText, optionalTime, OPTIONS } from "./client-arguments";
import type { InstanceQuery } from "./hub-listing";
import { checkNameLength } from "./refusals";

export const FILTER_NAMES = [
  "name",
  "version",
  "instanceIdPrefix",
  "runtimeStatus",
  "createdTimeFrom",
  "createdTimeTo",
  "completedTimeFrom",
  "completedTimeTo",
  "noVersion",
  "tags",
  "onHold",
  "errorContains",
] as const;

export function checkRuntimeStatus(text: string): RuntimeStatus {
  if (Object.hasOwn(OrchestrationRuntimeStatus, text)) return text as RuntimeStatus;
  const known = Object.keys(OrchestrationRuntimeStatus).join(", ");
  throw new RequestError("invalid", `'${text}' is not a runtime status. Use one of ${known}.`);
}

export function toInstanceFilter(filter: OrchestrationFilter): InstanceFilter {
  const statuses = [filter.runtimeStatus ?? []].flat().map(checkRuntimeStatus);
  return checkFilter({
    name: optionalText(filter.name, "name"),
    version: optionalText(filter.version, "version"),
    instanceIdPrefix: optionalText(filter.instanceIdPrefix, "instanceIdPrefix"),
    runtimeStatus: statuses.length > 0 ? statuses : undefined,
    createdFrom: optionalTime(filter.createdTimeFrom, "createdTimeFrom"),
    createdTo: optionalTime(filter.createdTimeTo, "createdTimeTo"),
    completedFrom: optionalTime(filter.completedTimeFrom, "completedTimeFrom"),
    completedTo: optionalTime(filter.completedTimeTo, "completedTimeTo"),
    noVersion: filter.noVersion ?? undefined,
    tags: isUnset(filter.tags) ? undefined : checkTags(filter.tags),
    onHold: filter.onHold ?? undefined,
    errorContains: optionalText(filter.errorContains, "errorContains"),
  });
}

export function checkFilter(filter: InstanceFilter): InstanceFilter {
  const { name, version, noVersion, instanceIdPrefix, errorContains } = filter;
  for (const text of [name, version, instanceIdPrefix, errorContains]) checkNameLength(text, "A filter");
  if (noVersion && version !== undefined)
    throw new RequestError("invalid", "A filter asks either for a version or for none, not for both.");
  return filter;
}

export function checkOrder(order: unknown): "newest" | "id" | undefined {
  if (order === "newest" || order === "id") return order;
  if (isUnset(order)) return undefined;
  throw new RequestError("invalid", "order must be newest or id.");
}

/** An unset or empty variable must not widen a purge. */
export function toPurgeFilter(filter: OrchestrationFilter): InstanceFilter {
  checkOptions(filter, FILTER_NAMES);
  for (const name of FILTER_NAMES) {
    // Without `createdTimeFrom` there is no purge at all.
    if (isEmptyValue(filter[name]) && name in filter && name !== "createdTimeFrom")
      throw new RequestError(
        "invalid",
        `${name} must not be empty, null or undefined in a purge. Leave it out to match everything.`,
      );
  }
  return toInstanceFilter(filter);
}

export function toInstanceQuery(options: ListInstancesOptions): InstanceQuery {
  checkOptions(options, [...FILTER_NAMES, ...OPTIONS.page, "order", "showInput", "showOutput"]);
  return {
    ...toInstanceFilter(options),
    order: checkOrder(options.order),
    pageSize: options.pageSize,
    continuation: options.continuationToken || undefined,
    input: options.showInput,
    output: options.showOutput,
  };
}

/** As an unset variable, or a list or object made of none, would be. */
export function isEmptyValue(value: unknown): boolean {
  if (isUnset(value) || value === "") return true;
  // Not `instanceof Date`: test runners bring their own.
  return typeof value === "object" && !("getTime" in value) && Object.values(value).every(isUnset);
}

function isUnset(value: unknown): value is undefined | null {
  return value === undefined || value === null;
}
