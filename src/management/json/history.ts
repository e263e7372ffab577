import type { HistoryEvent } from "../../model/history";
import type { RuntimeStatus } from "../../model/instance-record";

export type HistoryEventJson = HistoryEvent & {
  /** A value was cut to `maxValueLength`. */
  readonly truncated?: true;
  /** The episode was recorded by Microsoft's engine. */
  readonly legacy?: true;
};

/** `GET /instances/{id}/history` */
export interface HistoryJson {
  readonly executionId: string;
  /** Of the whole history, not this page. */
  readonly length: number;
  readonly events: readonly HistoryEventJson[];
}

/** What history does not say of an action. An action of which there is nothing to add has no entry. */
export interface StepJson {
  /** The action's id in history. */
  readonly id: number;
  /** On a later attempt at an activity, a child or an HTTP call, and on the timer that waits before one. */
  readonly firstAttemptId?: number;
  /** On a later attempt: its number, from 2. */
  readonly attempt?: number;
  /** The id of the attempt that came just before this attempt or timer. */
  readonly retryOf?: number;
  /** The code cancelled it. */
  readonly isCanceled?: true;
}

/** `GET /instances/{id}/steps` */
export interface StepsJson {
  readonly executionId: string;
  /** Of the history that was replayed. */
  readonly length: number;
  /** Why the code could not be replayed, as a sentence. `steps` then has only what history itself says, unless it was merely too long to replay to its end. */
  readonly unavailable?: string;
  /** The names of the events that the code waits for now. */
  readonly awaitedEvents: readonly string[];
  /** The names of the updates that the code has a handler for now. */
  readonly updates?: readonly string[];
  readonly steps: readonly StepJson[];
}

/**
 * The header of `GET /instances/{id}/steps/{stepId}/input`, whose body is the input. A `replayed` input is what
 * today's code gives for that step, which is what was sent unless the code has changed since. No input is
 * `null`. With `executionId`, a step of another execution is 404. One that cannot be had is 409, with the reason.
 */
export interface StepInputHeaders {
  readonly "x-perdure-input-source": "stored" | "replayed";
}

/** An item of `GET /instances/{id}/children`, whose `from` is the least `id` wanted. It takes `top`, and a page may be short and still continue. */
export interface ChildJson {
  /** The id in history of the action that started it. */
  readonly id: number;
  readonly instanceId: string;
  /** Null if it has not begun, has been purged or is replaced. */
  readonly runtimeStatus: RuntimeStatus | null;
  /** Another run has the instance id now. */
  readonly isReplaced?: true;
}
