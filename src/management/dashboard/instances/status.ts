import type { RuntimeStatus } from "../../../model/instance-record";
import type { InstanceDetailsJson, InstanceJson } from "../../json/instances";
import { duration } from "../ui/format";

/** As it is read with `showDetails`. */
export type Instance = InstanceJson & { readonly details: InstanceDetailsJson };

export const STATUS_QUERY = { showInput: false, showOutput: false, showDetails: true };
export const UNFINISHED: readonly RuntimeStatus[] = ["Pending", "Running", "Suspended", "ContinuedAsNew"];
export const FINISHED: readonly RuntimeStatus[] = ["Completed", "Failed", "Canceled", "Terminated"];

export function isUnfinished({ runtimeStatus }: Instance): boolean {
  return UNFINISHED.includes(runtimeStatus);
}

export function runTime(instance: Instance, now: number): string {
  const { createdAt, completedAt, updatedAt } = instance.details;
  return duration((isUnfinished(instance) ? now : (completedAt ?? updatedAt)) - createdAt);
}
