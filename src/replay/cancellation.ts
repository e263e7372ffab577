import { CanceledError } from "../api/errors";
import type { CancelRequested, Failure } from "../model/history";
import type { Exit } from "./driver";
import { withCauses } from "./failures";
import { cancelTasks, type TaskNode } from "./tasks/task-node";

/** The cancellation of an instance: the error that its code is given, and what that makes of the code's end. */
export class Cancellation {
  readonly error: CanceledError;
  /** Whether the code has been given the error. All that it asks for from then on is its clean-up. */
  isHeard = false;

  constructor(readonly request: CancelRequested) {
    const { reason, timeoutMs } = request;
    this.error = new CanceledError(undefined, timeoutMs === undefined ? reason : "its time is up");
  }

  /** Code that awaited a task which it had cancelled itself gets that task's error, and hears of this at its next wait. */
  spreadTo(task: TaskNode): void {
    if (!this.isHeard) cancelTasks([task], this.error);
  }

  isCauseOf(thrown: unknown): boolean {
    return withCauses(thrown).includes(this.error);
  }

  /** Only a result means that the code has dealt with it. An endless loop that catches every error must still end. */
  judge(exit: Exit): Exit {
    const { reason, timeoutMs } = this.request;
    const hasOtherFailure = exit.kind === "failed" && !this.isCauseOf(exit.uncaught?.error);
    if (timeoutMs !== undefined) return timedOut(timeoutMs, hasOtherFailure ? exit.failure : undefined);
    return exit.kind === "completed" || hasOtherFailure ? exit : { kind: "cancelled", reason };
  }
}

function timedOut(timeoutMs: number, innerFailure: Failure | undefined): Exit {
  const errorMessage = `The orchestration did not finish within ${timeoutMs / 1000} s.`;
  return {
    kind: "failed",
    failure: { errorType: "TimeoutError", errorMessage, ...(innerFailure && { innerFailure }) },
  };
}
