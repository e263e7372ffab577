import type { CancelRequested, Failure, Payload } from "../model/history";
import type { Wait } from "../model/paused";
import type { Cancellation } from "./cancellation";
import type { Scheduler } from "./scheduler";
import type { TaskNode } from "./tasks/task-node";

/** Runs the user's code in one of the two styles. It starts the tasks that the code waits for, and gives it their outcomes. */
export interface Driver {
  /** While it is set, nothing may arrive. `unpause` follows. */
  readonly waitsFor: Wait | undefined;
  readonly awaited: readonly TaskNode[];
  /** Runs the code as far as the tasks that have settled take it. */
  proceed(): void;
  unpause(): void;
  /** Runs `work` as part of the code, which is at rest, and then proceeds. */
  interject(work: () => void): void;
  /** Follows the cancelling of `awaited`, for the code that waits for anything else. */
  hearOfCancellation?(error: Error): void;
  /** Goes on from a rewind's cut, with the failed tasks there started again. */
  retryFailures(): void;
  /** All that arrived before the rewind has been delivered. */
  endRewind?(): void;
}

export interface DriverHost {
  readonly scheduler: Scheduler;
  readonly exit: Exit | undefined;
  readonly cancellation: Cancellation | undefined;
  /** Asked before the code is given each settled task. Async code also says how many awaits it has made. */
  mustStopAt(task: TaskNode, awaitCount?: number): boolean;
  returned(result: unknown): void;
  threw(error: unknown): void;
  /** The code broke a rule. It cannot catch this. */
  misbehaved(error: unknown): void;
}

/** How the code ended. */
export type Exit =
  | { readonly kind: "completed"; readonly result: Payload }
  | { readonly kind: "continued"; readonly input: Payload; readonly carriedCancellation?: CancelRequested }
  | { readonly kind: "cancelled"; readonly reason: string | undefined }
  | { readonly kind: "failed"; readonly failure: Failure; readonly uncaught?: { readonly error: unknown } };
