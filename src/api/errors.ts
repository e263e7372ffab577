import type { InputIssue } from "./schema";

/** An error as it was recorded where it was thrown. */
export interface FailureDetails {
  /** The error's `name`. */
  errorType: string;
  errorMessage: string;
  stackTrace?: string;
  isNonRetriable: boolean;
  /** The error's members as JSON, without credentials, and those from the exception properties provider. */
  properties?: Record<string, unknown>;
  /** The error's `cause`. */
  innerFailure?: FailureDetails;
  /** Whether this failure, or any of its causes, has exactly this `errorType`. */
  isCausedBy(errorType: string): boolean;
}

/** Chooses further properties of an error to record. See `app.setExceptionPropertiesProvider`. */
export interface ExceptionPropertiesProvider {
  getExceptionProperties(error: unknown): Record<string, unknown> | undefined;
}

/**
 * What an orchestrator catches when an activity, sub-orchestration or entity operation fails.
 * It has the `name`, `message`, `stack`, `cause` and other members of the error that was thrown there.
 */
export class TaskFailedError extends Error {
  override name = "TaskFailedError";
  /** What a schema found wrong, if `name` is `InvalidInputError`. */
  declare readonly issues?: readonly InputIssue[];

  constructor(
    readonly failureDetails: FailureDetails,
    readonly taskName?: string,
    readonly taskId?: number,
  ) {
    super(`${failureDetails.errorType}: ${failureDetails.errorMessage}`);
    if (failureDetails.stackTrace) this.stack = failureDetails.stackTrace;
  }
}

/** Throw this, or a subclass, to fail a task at once, whatever its retry options say. */
export class NonRetriableError extends Error {
  /** Spelt out, because a minifier renames the class. A subclass keeps its own name. */
  static override readonly name: string = "NonRetriableError";
  override name: string = this.constructor.name;
  readonly isNonRetriable = true;
}

/** An event did not arrive within the `timeoutMs` given to `waitForExternalEvent`. */
export class EventTimeoutError extends Error {
  override name = "EventTimeoutError";

  constructor(
    readonly eventName: string,
    timeoutMs: number,
  ) {
    super(`The event "${eventName}" did not arrive within ${timeoutMs} ms.`);
  }
}

/** Thrown where an orchestrator waits, once its instance or the task has been cancelled and the work has stopped. */
export class CanceledError extends Error {
  override name = "CanceledError";
  readonly isNonRetriable = true;
  /** The calls that had begun, and succeeded in spite of the cancellation. A clean-up may have to undo them. */
  readonly lateResults: { readonly taskName: string; readonly result: unknown }[] = [];

  /** `reason` is the one given to `client.cancel`. */
  constructor(
    subject = "The orchestration",
    readonly reason?: string,
  ) {
    super(`${subject} was canceled${reason ? `: ${reason}` : "."}`);
  }
}

/** Never thrown: `Task.all` throws its first failure. `Task.allSettled` gives every one. */
export class AggregatedError extends Error {
  override name = "AggregatedError";

  constructor(public errors: Error[]) {
    super(errors.map((error) => error.message).join("\n"));
  }
}

/** Never thrown. It exists for code that names it. */
export class DurableError extends Error {
  override name = "DurableError";
}
