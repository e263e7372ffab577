import { isEntityInstanceId } from "../model/entity-protocol";
import type { ExecutionCompleted, ExecutionStarted } from "../model/history";
import type { CommitNotice } from "../store/events";

/** The starts and ends of orchestrations in one commit. Most commits have none. */
export function milestonesIn({
  instanceId,
  events,
}: CommitNotice): (ExecutionStarted | ExecutionCompleted)[] {
  // An entity stores its state as a start.
  if (isEntityInstanceId(instanceId)) return [];
  return events.filter((event) => event.type === "ExecutionStarted" || event.type === "ExecutionCompleted");
}
