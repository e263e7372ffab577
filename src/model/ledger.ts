import type { IdRanges } from "./id-ranges";
import { emptyOrder, type MessageOrder } from "./message-order";
import { needsFormat2, type Outbound } from "./messages";
import { kindOf, type Run } from "./run";

/** Rises whenever an earlier release could misread what this one stores. */
export const FORMAT_VERSION = 2;

/**
 * What an instance must remember besides its events. It is stored in the History table's sentinel row, so it
 * changes in the same transaction as they do, and it outlives `continueAsNew` and the reuse of an id.
 */
export interface Ledger<KindOfRun extends Run = Run> {
  /** Counts commits, so that the Instances row never moves back. */
  readonly commit: number;
  /** By the queue message id of each anchor, the activities and timers that only its worker's memory has. */
  readonly anchors: Readonly<Record<string, IdRanges>>;
  /** Committed messages that may not have been sent. */
  readonly outbox: readonly Outbound[];
  readonly order: MessageOrder;
  readonly run?: KindOfRun;
  /** Set for good by the first commit on a hub of format 2, since side rows may follow. */
  readonly needsFormat?: number;
}

export function emptyLedger(): Ledger {
  return { commit: 0, anchors: {}, outbox: [], order: emptyOrder() };
}

/** What is left of an instance that owes nothing and will never run again: which messages it has had. */
export function withoutRun({ commit, order, needsFormat }: Ledger): Ledger {
  return { ...emptyLedger(), commit, order, needsFormat };
}

/**
 * A release that knows only format 1 checks the hub's format just once, and may have done so before it was raised.
 * It would replay a later execution under the wrong rules, and overlook side rows or a cancellation, so such a ledger is stored in a
 * form that it cannot load.
 */
export function ledgerText(tagged: Ledger): string {
  const format = Math.max(tagged.run?.format ?? 1, tagged.needsFormat ?? 1, isBeyondFormat1(tagged) ? 2 : 1);
  const ledger = { ...tagged, run: tagged.run && { ...tagged.run, kind: undefined } };
  return JSON.stringify(format === 1 ? ledger : { format, ledger });
}

function isBeyondFormat1({ run, outbox, order }: Ledger): boolean {
  if (order.early.some(({ message }) => needsFormat2(message))) return true;
  if (!run || run.kind === "entity") return false;
  if (run.kind !== "orchestration") return true;
  if (run.cancelledBy || run.cancelled || run.tags || run.timeoutMs !== undefined) return true;
  if (run.stream || run.replies || run.admission || run.inLine) return true;
  return outbox.some(({ message }) => needsFormat2(message));
}

/** A run's kind is not stored, since the id tells it. */
export function readLedger(text: string, instanceId: string): Ledger {
  const stored = JSON.parse(text) as Ledger | { format: number; ledger: Ledger };
  const { format, ledger } = "format" in stored ? stored : { format: 1, ledger: stored };
  if (format > FORMAT_VERSION)
    throw new Error(`The instance has format ${format}, and is left to a later release of Perdure.`);
  return { ...ledger, run: ledger.run && ({ ...ledger.run, kind: kindOf(instanceId) } as Run) };
}
