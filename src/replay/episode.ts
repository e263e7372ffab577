import type { BacklogEvent, BacklogReader, BacklogUse } from "../model/event-backlog";
import type {
  Action,
  Arrival,
  CallbackCreated,
  CancelRequested,
  EventRaised,
  ExecutionStarted,
  Failure,
  HistoryEvent,
  Payload,
  UpdateAnswered,
  UpdateReceived,
} from "../model/history";
import type { Eventually } from "../model/paused";
import type { CallbackChange, UpdateReply } from "../model/updates";
import type { Emitted } from "./emitter";
import type { Inspection } from "./findings";

/** One execution of an orchestrator, suspended between episodes. It never throws for a fault in user code. */
export interface Execution {
  /** Runs the code as far as `arrivals` take it. The first episode's arrivals begin with `ExecutionStarted`. */
  advance(now: number, arrivals: readonly Arrival[]): Eventually<Episode>;
  /** For an id that `OpenTasks` has open: the action, with its input. Undefined if it is a cancelled timer. */
  openAction(id: number): Action | undefined;
  /** Set when the recorded history could not be replayed. The next episode ends with this failure. */
  readonly replayFailure: Failure | undefined;
  /**
   * For a failed execution: the `data` of the generic event that rewinds it. Restore the history again with
   * that event appended in an episode of its own; the next `advance` then schedules the failed steps anew.
   */
  planRewind(reason: string | undefined): string;
  inspect(): Inspection;
}

export interface Episode {
  /** In id order. */
  readonly actions: readonly Action[];
  /** The events that the code has taken from the backlog, for the history. */
  readonly takenEvents?: readonly BacklogEvent[];
  /** Timers of this or an earlier episode that the code has just cancelled. */
  readonly cancelledTimers: readonly number[];
  /** The activities and sub-orchestrations of earlier episodes that must now be told to stop. */
  readonly cancelledWork?: readonly Action[];
  /** For the progress stream. */
  readonly emitted?: Emitted;
  /** Present if the execution uses updates or callbacks. */
  readonly updates?: UpdateNews;
  /** Undefined until the code sets one in this execution. */
  readonly customStatus: Payload;
  /** Null removes a tag. */
  readonly tagChanges?: ReadonlyMap<string, string | null>;
  /** A few short phrases, such as `event "approved"` or `4998 more activities`. */
  readonly waitingFor: readonly string[];
  readonly ending?: Ending;
  /** The failure may not be final. Record nothing: restore the history again, and advance with the same arrivals. */
  readonly needsReplay?: boolean;
}

export interface UpdateNews {
  /** The episode's arrivals that changed nothing, and are not to be recorded. */
  readonly leftOut: ReadonlySet<HistoryEvent>;
  readonly rows: readonly (UpdateAnswered | CallbackCreated)[];
  readonly replies: readonly UpdateReply[];
  readonly callbacks: readonly CallbackChange[];
}

/** What `continueAsNew` passes on. An update says how much of the backlog came before it. */
export type Carried = EventRaised | { readonly update: UpdateReceived; readonly afterBacklog: number };

export type Ending =
  | { readonly kind: "completed"; readonly result: Payload }
  | { readonly kind: "cancelled"; readonly reason: string | undefined }
  | { readonly kind: "failed"; readonly failure: Failure }
  | {
      readonly kind: "continued";
      readonly input: Payload;
      /** Those that are not in the backlog. */
      readonly carriedEvents: readonly Carried[];
      /** One that came too late for the code to hear of it. */
      readonly carriedCancellation?: CancelRequested;
      readonly backlogUse?: BacklogUse;
    };

export interface ExecutionOptions {
  readonly maxActions: number;
  /** The version of a sub-orchestration that names none. */
  readonly defaultVersion: string | undefined;
  readonly defaultHttpPollingIntervalMs: number;
  /** For an execution with no history yet, whose first `OrchestratorStarted` must then record it. Default 1. */
  readonly format?: number;
  /**
   * Without it, the code finds only those events of a backlog that the history has. If it has missed a page by the
   * end of a replay, that execution is of no use, and must be restored again.
   */
  readonly backlog?: BacklogReader;
  /** Only a worker has it. A check that replays a history finds the URLs there. */
  readonly newCallbackUrl?: (instanceId: string) => string;
  /** The code is replayed only to be looked at. Its log lines are dropped, and `inspect` has findings. */
  readonly isInspection?: boolean;
  /** Asked about each action that matches its row in history. A difference fails the execution. */
  readonly compareCall?: CompareCall;
  /** Told if async code runs between episodes, since the next episode, which would end with `failure`, may be far off. */
  readonly onStray?: (started: ExecutionStarted, failure: Failure) => void;
}

/** Says how a replayed action differs from what the code asked for the first time, if it does. */
export type CompareCall = (replayed: Action, started: ExecutionStarted) => string | undefined;
