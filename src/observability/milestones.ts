import type { ExecutionCompleted, ExecutionStarted } from "../model/history";
import type { CommitNotice } from "../store/events";

/** The starts and ends of orchestrations in one commit. Most commits have none. */
export function milestonesIn({ run, events }: CommitNotice): (ExecutionStarted | ExecutionCompleted)[] {
  // An entity stores its state as a start.
  if (run.kind !== "orchestration") return [];
  return events.filter((event) => event.type === "ExecutionStarted" || event.type === "ExecutionCompleted");
}
