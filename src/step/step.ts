import type { ActivityId } from "../model/cancelled-activities";
import type { Settings } from "../config/settings";
import type { Failure, HistoryChange, HistoryEvent } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import type { Ledger } from "../model/ledger";
import { agedOrder, type MessageOrder } from "../model/message-order";
import type { Message, Outbound, WorkItem } from "../model/messages";
import type { Obstacle } from "../model/obstacle";
import type { Run } from "../model/run";
import type { System } from "../system/system";

// What goes into a step and what comes out. Nothing in this folder touches storage, and all it awaits is the app's code.
// New fields are written before a spread: Node 20 takes several times as long to add them after one.

/** What one queue message carried. Its messages share one fate. */
export interface Inbound {
  readonly delivery: { readonly id: string; readonly count: number };
  readonly messages: readonly Message[];
  /** It was held back until this time. */
  readonly dueAt?: number;
}

/** An instance as storage has it. */
export interface Instance<KindOfRun extends Run = Run> {
  readonly instanceId: string;
  readonly ledger: Ledger<KindOfRun>;
  /** The ledger's run, unless its id has been purged or given to another. */
  readonly run: KindOfRun | undefined;
  readonly record: InstanceRecord | undefined;
  readonly hasHistory: boolean;
  readonly historyLength: number;
  /** What the next commit may store. Side rows need 2. */
  readonly hubFormat: number;
}

/** What is loaded for a step of any kind. The kind adds its own facts. */
export interface Loaded<KindOfRun extends Run = Run, Memory = unknown> {
  readonly instance: Instance<KindOfRun>;
  /**
   * What the last step kept, to spare this one reading the history. A step moves it on in place, so it is
   * dropped if the step fails, and rebuilt if the step asks for the history.
   */
  readonly memory: Memory | undefined;
  readonly inbound: readonly Inbound[];
  readonly returnedAnchors: readonly Inbound[];
  /** This worker's live chain, if it has one. Only then may a step commit without a new queue message. */
  readonly chain: ChainState | undefined;
  /** Present once the step has asked for it. It then takes the place of `memory`. */
  readonly history?: readonly HistoryEvent[];
  /** Present if an earlier attempt has gone wrong. Given `poison`, the work must end with it, and run no code. */
  readonly accusation?: { readonly poison: Failure | undefined };
  readonly settings: Settings;
  readonly system: Pick<System, "clock" | "random">;
}

export interface Step<KindOfRun extends Run = Run, Memory = unknown> extends Loaded<KindOfRun, Memory> {
  /** The step's own copy of the ledger's, which changes in place as messages are applied and stamped. */
  readonly order: MessageOrder;
}

export interface ChainState {
  readonly anchorId: string;
  /** The tasks that this worker has in hand and no queue has. */
  readonly taskIds: readonly number[];
  /** Of those that have finished. */
  readonly outcomes: readonly Message[];
}

/** What becomes of a queue message. */
export type Disposition =
  /** The commit takes it in. It is deleted afterwards. */
  | "recorded"
  /** Recorded too, but kept in its queue until the chain that it begins owes nothing. */
  | "anchor"
  /** An anchor that came back. It is deleted once a nudge has been sent in its place. */
  | "exchanged"
  /** A duplicate, or for a run that is over. It is deleted. */
  | "unwanted"
  /** Something else must happen first. It comes again after a pause. */
  | "tooEarly"
  /** This worker may not run the code. It comes again, to whoever then owns the partition. */
  | "forAnotherWorker";

export type Task =
  | {
      readonly kind: "activity";
      readonly id: number;
      readonly item: WorkItem;
      readonly viaQueue: boolean;
      /** It went down with its worker after the code had cancelled it. */
      readonly isCancelled: boolean;
    }
  | { readonly kind: "timer"; readonly id: number; readonly executionId: string; readonly fireAt: number };

/** What a commit asks of its chain. */
export interface TaskChanges {
  readonly tasks?: readonly Task[];
  readonly cancelledTimers?: readonly number[];
  /** They stay open until their outcomes say that they have stopped. */
  readonly cancelledActivities?: readonly ActivityId[];
  /** Present if the chain's tasks so far belong to an execution that is over. */
  readonly earlierTasks?: "forget" | "abort";
}

/** What a kind of instance wants committed. */
export interface Change extends HistoryChange, TaskChanges {
  /** Undefined if no run has the id. */
  readonly run: Run | undefined;
  readonly outbound: readonly Outbound[];
  /** The anchors whose tasks this commit takes over. */
  readonly recoveredAnchors?: readonly string[];
}

/** A kind's part of a step's result. */
export interface Decision<Memory = unknown> {
  readonly dispositionOf: (inbound: Inbound) => Exclude<Disposition, "anchor" | "exchanged">;
  readonly memory: Memory | undefined;
  readonly change?: Change;
  /** Whether a task is known to await no outcome after the change. */
  readonly isClosed?: (taskId: number) => boolean;
  /** Messages that need no commit and are safe to repeat. They go before any commit, since their cause may not return. */
  readonly sendFirst?: readonly Outbound[];
  /** Why some of the work is left to another worker. */
  readonly obstacle?: Obstacle;
}

/** Asks for the step to be decided again, with the history. With `ifReadable`, a damaged one counts as empty. */
export interface NeedsHistory {
  readonly needsHistory: "whole" | "ifReadable";
}

export interface StepResult extends Pick<Decision, "memory" | "obstacle"> {
  /** By the id of each queue message in the step. */
  readonly dispositions: ReadonlyMap<string, Disposition>;
  readonly sendFirst: readonly Outbound[];
  readonly commit: (Commit & TaskChanges) | undefined;
}

/** All that one write of an instance stores. */
export interface Commit extends HistoryChange {
  readonly ledger: Ledger;
}

export function stepFrom<Given extends Loaded>(loaded: Given): Given & Pick<Step, "order"> {
  const { instance, system, settings } = loaded;
  const { order: stored, needsFormat = 1 } = instance.ledger;
  const order = agedOrder(stored, system.clock.now(), settings.entityMessageReorderWindowMs, needsFormat);
  return { order, ...loaded };
}

/** A purged instance's row can outlast its history, and the count must not start again below it. */
export function lastCommit({ hasHistory, ledger, record }: Instance): number {
  return hasHistory ? ledger.commit : (record?.commit ?? 0);
}
