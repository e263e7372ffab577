import type { BulkAction, SelectedInstance } from "../../api/bulk";
import { RequestError } from "../../api/request-error";
import type { InstanceFilter } from "../../model/instance-filter";
import { FINAL_STATUSES, isFinal, RUNTIME_STATUSES, type RuntimeStatus } from "../../model/instance-record";
import { checkOptions, idText } from "../client-arguments";
import { isEmptyValue } from "../filter-arguments";

// What a bulk action is aimed at. No slip of a caller's may aim it at more than was meant.

const UNFINISHED = RUNTIME_STATUSES.filter((status) => !isFinal(status));

interface ActionTerms {
  readonly statuses: readonly RuntimeStatus[];
  readonly options: readonly ("reason" | "recursive" | "force")[];
}

/** The statuses to which each action applies, and the options that it takes. */
export const BULK_ACTIONS: Readonly<Record<BulkAction, ActionTerms>> = {
  cancel: { statuses: UNFINISHED, options: ["reason"] },
  terminate: { statuses: UNFINISHED, options: ["reason", "recursive"] },
  rewind: { statuses: ["Failed"], options: ["reason", "force"] },
  purge: { statuses: FINAL_STATUSES, options: [] },
};

export type Target =
  { readonly filter: InstanceFilter } | { readonly selection: readonly SelectedInstance[] };

export function checkBulkAction(action: string): BulkAction {
  if (Object.hasOwn(BULK_ACTIONS, action)) return action as BulkAction;
  throw new RequestError("invalid", `A bulk action is one of ${Object.keys(BULK_ACTIONS).join(", ")}.`);
}

export function hasCondition(filter: InstanceFilter): boolean {
  return Object.values(filter).some((value) => value !== false && !isEmptyValue(value));
}

/** Undefined if nothing can match, since an empty list of statuses would match everything. */
export function narrowedFor(action: BulkAction, filter: InstanceFilter): InstanceFilter | undefined {
  const wanted = filter.runtimeStatus;
  const runtimeStatus = BULK_ACTIONS[action].statuses.filter((status) => wanted?.includes(status) ?? true);
  return runtimeStatus.length > 0 ? { ...filter, runtimeStatus } : undefined;
}

/** Leaves out repeats. */
export function toSelection(given: readonly unknown[]): SelectedInstance[] {
  const selection = given.map((item): SelectedInstance => {
    if (typeof item !== "object" || item === null) return { instanceId: idText(item, "An instance id") };
    checkOptions(item, ["instanceId", "runId"]);
    const { instanceId, runId } = item as Record<string, unknown>;
    return {
      instanceId: idText(instanceId, "instanceId"),
      runId: runId === undefined ? undefined : idText(runId, "runId"),
    };
  });
  return [...new Map(selection.map((each) => [JSON.stringify(each), each])).values()];
}
