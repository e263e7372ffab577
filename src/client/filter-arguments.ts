import type { ListInstancesOptions, OrchestrationFilter } from "../api/listing";
import { RequestError } from "../api/request-error";
import { OrchestrationRuntimeStatus } from "../api/runtime-status";
import type { InstanceFilter } from "../model/instance-filter";
import type { RuntimeStatus } from "../model/instance-record";
import { checkOptions, optionalText, optionalTime, OPTIONS } from "./client-arguments";
import type { InstanceQuery } from "./hub-listing";

export const FILTER_NAMES = [
  "name",
  "version",
  "instanceIdPrefix",
  "runtimeStatus",
  "createdTimeFrom",
  "createdTimeTo",
] as const;

export function checkRuntimeStatus(text: string): RuntimeStatus {
  if (Object.hasOwn(OrchestrationRuntimeStatus, text)) return text as RuntimeStatus;
  const known = Object.keys(OrchestrationRuntimeStatus).join(", ");
  throw new RequestError("invalid", `'${text}' is not a runtime status. Use one of ${known}.`);
}

export function toInstanceFilter(filter: OrchestrationFilter): InstanceFilter {
  const statuses = [filter.runtimeStatus ?? []].flat().map(checkRuntimeStatus);
  return {
    name: optionalText(filter.name, "name"),
    version: optionalText(filter.version, "version"),
    instanceIdPrefix: optionalText(filter.instanceIdPrefix, "instanceIdPrefix"),
    runtimeStatus: statuses.length > 0 ? statuses : undefined,
    createdFrom: optionalTime(filter.createdTimeFrom, "createdTimeFrom"),
    createdTo: optionalTime(filter.createdTimeTo, "createdTimeTo"),
  };
}

/** An unset or empty variable must not widen a purge. */
export function toPurgeFilter(filter: OrchestrationFilter): InstanceFilter {
  checkOptions(filter, FILTER_NAMES);
  for (const name of FILTER_NAMES) {
    const value = filter[name] ?? "";
    const isEmpty = value === "" || (Array.isArray(value) && value.length === 0);
    // Without `createdTimeFrom` there is no purge at all.
    if (isEmpty && name in filter && name !== "createdTimeFrom")
      throw new RequestError(
        "invalid",
        `${name} must not be empty, null or undefined in a purge. Leave it out to match everything.`,
      );
  }
  return toInstanceFilter(filter);
}

export function toInstanceQuery(options: ListInstancesOptions): InstanceQuery {
  checkOptions(options, [...FILTER_NAMES, ...OPTIONS.page, "showInput", "showOutput"]);
  return {
    ...toInstanceFilter(options),
    pageSize: options.pageSize,
    continuation: options.continuationToken || undefined,
    input: options.showInput,
    output: options.showOutput,
  };
}
