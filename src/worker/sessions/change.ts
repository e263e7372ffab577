import type { Message, WorkItem } from "../../model/messages";
import type { HistoryChange } from "../../store/history-store";
import type { Delivery } from "../queues/delivery";

/** Messages that arrived together: from a queue or, with no delivery, from this worker's own tasks. */
export interface Parcel {
  readonly messages: readonly Message[];
  readonly delivery?: Delivery;
  /** What the handler made of it. Left unset, it holds only duplicates and unwanted messages. */
  verdict?: "recorded" | "tooEarly" | "forAnotherWorker";
  /** For how long it is left to another worker. */
  pauseSeconds?: number;
}

/** Only a live chain may commit without a new message. It always brings a parcel of its own, empty or not. */
export function isWithinChain(parcels: readonly Parcel[]): boolean {
  return parcels.some(({ delivery }) => !delivery);
}

/** Turns one instance's messages into commits. There is one kind for orchestrations and one for entities. */
export interface Handler {
  /** Whether it is safe to act on `message` with the instance as it was last read. */
  isExpected(message: Message): boolean;
  /** Whether there is work to commit without any message. */
  readonly hasWork: boolean;
  /** Updates the ledger in place, and gives what to commit with it. */
  handle(parcels: readonly Parcel[], isSuspect: boolean): Promise<Change | undefined>;
}

/** A commit, and what it asks of the chain. Messages for other instances are in the ledger's outbox. */
export interface Change extends HistoryChange {
  readonly tasks?: readonly HeldTask[];
  readonly cancelledTimers?: readonly number[];
  /** The tasks held so far belong to an execution that is over. */
  readonly dropHeld?: "forget" | "abort";
}

export type HeldTask = HeldActivity | HeldTimer;

export interface HeldActivity {
  readonly kind: "activity";
  readonly id: number;
  readonly executionId: string;
  readonly item: WorkItem;
  readonly viaQueue: boolean;
}

export interface HeldTimer {
  readonly kind: "timer";
  readonly id: number;
  readonly executionId: string;
  readonly fireAt: number;
}
