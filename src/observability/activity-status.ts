import { CanceledError } from "../api/errors";
import type { TaskOutcome } from "../model/history";

/** What libraries throw when their signal fires. */
const ABORT_ERRORS = ["CanceledError", "AbortError"];

/** An activity that stops because it was cancelled has not failed. One that times out or breaks meanwhile has. */
export function activityStatus(
  outcome: TaskOutcome,
  signal: AbortSignal,
): "Completed" | "Failed" | "Canceled" {
  if (outcome.type !== "TaskFailed") return "Completed";
  if (!(signal.reason instanceof CanceledError)) return "Failed";
  for (let cause = outcome.failure; cause; cause = cause.innerFailure) {
    if (ABORT_ERRORS.includes(cause.errorType)) return "Canceled";
  }
  return "Failed";
}
