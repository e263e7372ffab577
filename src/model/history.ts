import type { Tags } from "../api/tags";

/** A value as JSON text. Undefined stands for no value. The engine passes payloads on without parsing them. */
export type Payload = string | undefined;

export interface Failure {
  readonly errorType: string;
  readonly errorMessage: string;
  readonly stackTrace?: string;
  readonly isNonRetriable?: boolean;
  readonly properties?: Readonly<Record<string, unknown>>;
  readonly innerFailure?: Failure;
}

export interface ParentLink {
  readonly instanceId: string;
  readonly executionId: string;
  readonly taskId: number;
  readonly name: string;
  readonly version?: string;
}

interface Recorded<Type extends string> {
  readonly type: Type;
  /** Epoch milliseconds. That of `OrchestratorStarted` is the orchestrator's clock. */
  readonly timestamp: number;
}

/** The format of an episode that Microsoft's engine recorded. */
export const MICROSOFT_FORMAT = 0;

export interface OrchestratorStarted extends Recorded<"OrchestratorStarted"> {
  /** Absent means 1. That of an execution's first episode fixes the rules that it replays under. */
  readonly format?: number;
}

export type OrchestratorCompleted = Recorded<"OrchestratorCompleted">;

/** What a schema made of an input. Both are absent if it changed nothing, or there was none. */
export interface Checked {
  /** The schema's output, which the code gets in place of the input. `recorded-values.ts` has its form. */
  readonly parsed?: string;
  /** The execution fails with this, and its code never runs. */
  readonly refusal?: Failure;
}

export interface ExecutionStarted extends Recorded<"ExecutionStarted">, Checked {
  readonly instanceId: string;
  readonly executionId: string;
  readonly name: string;
  readonly version?: string;
  readonly input: Payload;
  readonly parent?: ParentLink;
  /** The instance that this one was restarted from. */
  readonly sourceInstanceId?: string;
}

export interface ExecutionCompleted extends Recorded<"ExecutionCompleted"> {
  readonly id: number;
  readonly status: "Completed" | "Failed" | "Canceled" | "Terminated";
  /** JSON when completed, otherwise plain text. */
  readonly result: string | undefined;
  readonly failure?: Failure;
  /** The instance was rewound later. Microsoft's readers allow one end, so they are shown a generic event. */
  readonly rewound?: boolean;
}

export interface Interruption extends Recorded<
  "ExecutionTerminated" | "ExecutionSuspended" | "ExecutionResumed"
> {
  readonly reason?: string;
}

/** A run has one at most, from a client, its parent or its deadline. */
export interface CancelRequested extends Recorded<"CancelRequested"> {
  readonly reason?: string;
  /** Present if the run's time is up. */
  readonly timeoutMs?: number;
}

/** Marks a rewind. `data` comes from `Execution.planRewind`; any other generic event means nothing. */
export interface GenericEvent extends Recorded<"GenericEvent"> {
  readonly data?: string;
}

export interface TaskScheduled extends Recorded<"TaskScheduled"> {
  readonly id: number;
  readonly name: string;
  /** Stored only with `storeInputsInOrchestrationHistory`. */
  readonly input: Payload;
  /** Present on a retry or after a rewind: its number from 1, and the id that the first attempt had. */
  readonly attempt?: { readonly number: number; readonly firstId: number };
  /** Not stored. */
  readonly timeoutMs?: number;
}

export interface SubOrchestrationCreated extends Recorded<"SubOrchestrationInstanceCreated"> {
  readonly id: number;
  readonly name: string;
  readonly version?: string;
  readonly instanceId: string;
  /** Stored only with `storeInputsInOrchestrationHistory`. */
  readonly input: Payload;
  /** Not stored. The child failed before its parent was rewound, and is rewound rather than started anew. */
  readonly rewinds?: boolean;
  /** Not stored. Present on a retry or after a rewind: its number from 1. */
  readonly attempt?: number;
  /** Not stored. */
  readonly timeoutMs?: number;
  /** Not stored. */
  readonly tags?: Tags;
}

export interface TimerCreated extends Recorded<"TimerCreated"> {
  readonly id: number;
  readonly fireAt: number;
  /** Not stored. Present if this timer is one hop of a longer wait. */
  readonly waitEndsAt?: number;
}

/** A message to an entity. `name` is `op` or `release`, and `input` is the JSON of the request or release. */
export interface EventSent extends Recorded<"EventSent"> {
  readonly id: number;
  readonly instanceId: string;
  readonly name: string;
  readonly input: string;
}

export interface TaskCompleted extends Recorded<"TaskCompleted" | "SubOrchestrationInstanceCompleted"> {
  readonly taskId: number;
  readonly result?: Payload;
}

export interface TaskFailed extends Recorded<"TaskFailed" | "SubOrchestrationInstanceFailed"> {
  readonly taskId: number;
  readonly reason: string;
  readonly details?: string;
  /** Missing only from failures that Microsoft's engine recorded. */
  readonly failure?: Failure;
}

export interface TimerFired extends Recorded<"TimerFired"> {
  readonly taskId: number;
  readonly fireAt: number;
}

/** An external event, or an entity's response, which is named by its request's id. */
export interface EventRaised extends Recorded<"EventRaised">, Pick<Checked, "parsed"> {
  readonly name: string;
  readonly input: Payload;
  /** Present if it came with a `BacklogArrived`. Its row is then in the episode in which the code took it. */
  readonly backlogPosition?: number;
}

/** Stands for the events of the run's backlog, up to but without this position, that have not arrived before. */
export interface BacklogArrived extends Recorded<"BacklogArrived"> {
  readonly upTo: number;
}

/** An update, or a POST to a callback, which is named by the digest of its token. */
export interface UpdateReceived
  extends Recorded<"UpdateReceived" | "CallbackReceived">, Pick<Checked, "parsed"> {
  readonly updateId: string;
  readonly name: string;
  readonly input: Payload;
  /** Not stored. Its schema's, which counts unless the update is a repeat of one that waits. */
  readonly refusal?: Failure;
}

/** What became of the latest of those with this id. Replay applies it only if it was applied, or its handler failed. */
export interface UpdateAnswered extends Recorded<"UpdateAnswered"> {
  readonly updateId: string;
  readonly outcome: "applied" | "failed" | "refused" | "unheard" | "late";
  readonly reason?: string;
}

export interface CallbackCreated extends Recorded<"CallbackCreated"> {
  /** Which call of `createCallback` it is. */
  readonly place: string;
  /** A secret, which no status link may show. */
  readonly url: string;
}

/** What an orchestrator asks for. Ids count from 0 in each execution. */
export type Action = TaskScheduled | SubOrchestrationCreated | TimerCreated | EventSent;

export type TaskOutcome = TaskCompleted | TaskFailed | TimerFired;

/** What happens to an orchestrator. */
export type Arrival =
  | ExecutionStarted
  | TaskOutcome
  | EventRaised
  | BacklogArrived
  | UpdateReceived
  | Interruption
  | CancelRequested
  | GenericEvent;

/** An episode is stored as `OrchestratorStarted`, its arrivals, its actions, any end, `OrchestratorCompleted`. */
export type HistoryEvent =
  | OrchestratorStarted
  | Arrival
  | UpdateAnswered
  | CallbackCreated
  | Action
  | ExecutionCompleted
  | OrchestratorCompleted;

/** The end of the history, unless a rewind has undone it. A failed instance records late results after its end. */
export function finalEnd(events: readonly HistoryEvent[]): ExecutionCompleted | undefined {
  const last = events.findLast(({ type }) => type === "ExecutionCompleted" || type === "GenericEvent");
  return last?.type === "ExecutionCompleted" ? last : undefined;
}

export interface HistoryChange {
  /** The events replace the history rather than extend it. */
  readonly restart?: boolean;
  readonly events: readonly HistoryEvent[];
  /** Takes the place of a committed event, and must mean the same to a reader that has the old one. */
  readonly amended?: { readonly position: number; readonly event: HistoryEvent };
  readonly sideRows?: SideRowChanges;
}

/** Text that an instance keeps beside its events, because it would make the ledger grow. */
export interface SideRow {
  readonly key: string;
  readonly text: string;
}

export interface SideRowChanges {
  /** Stored before or with the ledger, so a crash can leave these without it. Each key at most once. */
  readonly put?: readonly SideRow[];
  /** Deleted with or after the ledger. Up to 99 rows in all go in one transaction. A missing one is no fault. */
  readonly remove?: readonly string[];
}

/** `change`, with these rows beside those that it has. */
export function withSideRows<Change extends HistoryChange>(
  change: Change,
  { put = [], remove = [] }: SideRowChanges,
): Change {
  if (put.length + remove.length === 0) return change;
  const { put: alsoPut = [], remove: alsoRemove = [] } = change.sideRows ?? {};
  return { ...change, sideRows: { put: [...alsoPut, ...put], remove: [...alsoRemove, ...remove] } };
}
