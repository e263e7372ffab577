import { unknownFunctionMessage } from "../api/unknown-function";
import type { Failure, TaskOutcome } from "../model/history";
import type { WorkItem } from "../model/work-item";

export function unknownFunction(name: string, kind: "orchestrator" | "activity" | "entity"): Failure {
  return {
    errorType: "UnknownFunctionError",
    errorMessage: unknownFunctionMessage(name, kind),
    isNonRetriable: true,
  };
}

export class TimeoutError extends Error {
  override readonly name = "TimeoutError";

  constructor(what: string, timeoutMs: number) {
    super(`${what} did not finish within ${timeoutMs / 1000} s.`);
  }
}

export function failedActivity(item: WorkItem, failure: Failure, timestamp: number): TaskOutcome {
  return {
    type: "TaskFailed",
    timestamp,
    taskId: item.taskId,
    reason: `Activity function '${item.name}' failed: ${failure.errorMessage}`,
    details: failure.stackTrace ?? "",
    failure,
  };
}

/** The outcome of an activity that was cancelled before it began. */
export function droppedActivity(item: WorkItem, timestamp: number): TaskOutcome {
  const errorMessage = "The activity was canceled before it began.";
  return failedActivity(item, { errorType: "CanceledError", errorMessage }, timestamp);
}
