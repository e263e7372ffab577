import { CanceledError } from "../api/errors";
import type { CancelRequested, Failure } from "../model/history";
import type { Exit } from "./driver";
import { withCauses } from "./failures";

/** The cancellation of an instance: the error that its code is given, and what that makes of the code's end. */
export class Cancellation {
  readonly error: CanceledError;

  constructor(private readonly request: CancelRequested) {
    const { reason, timeoutMs } = request;
    this.error = new CanceledError(undefined, timeoutMs === undefined ? reason : "its time is up");
  }

  isCauseOf(thrown: unknown): boolean {
    return withCauses(thrown).includes(this.error);
  }

  /** Only a result means that the code has dealt with it. An endless loop that catches every error must still end. */
  judge(exit: Exit): Exit {
    const { reason, timeoutMs } = this.request;
    const hasOtherFailure = exit.kind === "failed" && !this.isCauseOf(exit.uncaught?.error);
    if (timeoutMs !== undefined)
      return { kind: "failed", failure: timeoutOf(timeoutMs, hasOtherFailure ? exit.failure : undefined) };
    return exit.kind === "completed" || hasOtherFailure ? exit : { kind: "cancelled", reason };
  }
}

export function timeoutOf(timeoutMs: number, innerFailure?: Failure): Failure {
  const errorMessage = `The orchestration did not finish within ${timeoutMs / 1000} s.`;
  return { errorType: "TimeoutError", errorMessage, ...(innerFailure && { innerFailure }) };
}
