import type { EntityAddress } from "./entity-protocol";
import type { Arrival, Failure, ParentLink, Payload } from "./history";
import type { IdRanges } from "./id-ranges";
import type { RuntimeStatus } from "./instance-record";
import type { EntityJob, EntityLock } from "./job-queue";
import { emptyOrder, type MessageOrder } from "./message-order";
import type { Outbound } from "./messages";

/** Rises whenever an earlier release could misread what this one stores. */
export const FORMAT_VERSION = 2;

/**
 * What an instance must remember besides its events. It is stored in the History table's sentinel row, so it
 * changes in the same transaction as they do, and it outlives `continueAsNew` and the reuse of an id.
 */
export interface Ledger {
  /** Counts commits, so that the Instances row never moves back. */
  commit: number;
  /** By the queue message id of each anchor, the activities and timers that only its worker's memory holds. */
  anchors: Record<string, IdRanges>;
  /** Committed messages that may not have been sent. */
  outbox: Outbound[];
  order: MessageOrder;
  run?: Run;
}

export interface Run {
  readonly runId: string;
  readonly generation: number;
  readonly name: string;
  readonly version?: string;
  /** The app that it belongs to, on a hub that apps may share by accident. */
  readonly app?: string;
  readonly sourceInstanceId?: string;
  traceParent?: string;
  readonly startAt?: number;
  executionId: string;
  /** The hub's format when the execution began, which fixes its replay rules. Absent means 1. */
  format?: number;
  rewinds: number;
  parent?: ParentLink;
  status: RuntimeStatus;
  /** JSON when completed; otherwise the text of a failure or a reason. */
  output?: string;
  customStatus?: Payload;
  waitingFor: readonly string[];
  createdAt: number;
  updatedAt: number;
  /** How many task ids the execution has used. */
  actionCount: number;
  /** Present until the execution's first episode. */
  opening?: Opening;
  /** Tasks that went down with their worker and have not been dispatched again. */
  lost?: IdRanges;
  /** Entity locks asked for and not yet released. */
  lock?: { readonly id: string; readonly entities: readonly EntityAddress[] };
  end?: { readonly at: number; readonly position: number };
  /** Why this history must not be loaded or run. */
  poisoned?: Failure;
  /** Only an entity has these. */
  queue?: EntityJob[];
  lockedBy?: EntityLock;
  /** After a batch has gone wrong, its operations are committed one by one, until the guilty one stands first. */
  singleBatchesLeft?: number;
  /** While the queue waits for a worker with the entity's code: how often it was put off, and until when. */
  putOff?: { readonly tries: number; readonly until: number };
}

export interface Opening {
  readonly input?: Payload;
  /** Events carried over by `continueAsNew`, or raised before a delayed start. */
  readonly arrivals: Arrival[];
  readonly notBefore?: number;
}

export function emptyLedger(): Ledger {
  return { commit: 0, anchors: {}, outbox: [], order: emptyOrder() };
}

/**
 * A release that knows only format 1 checks the hub's format just once, and may have done so before it was raised.
 * It would replay a later execution under the wrong rules, so that ledger is stored in a form that it cannot load.
 */
export function ledgerText(ledger: Ledger): string {
  const format = ledger.run?.format ?? 1;
  return JSON.stringify(format === 1 ? ledger : { format, ledger });
}

export function readLedger(text: string): Ledger {
  const stored = JSON.parse(text) as Ledger | { format: number; ledger: Ledger };
  if (!("format" in stored)) return stored;
  if (stored.format <= FORMAT_VERSION) return stored.ledger;
  throw new Error(`The instance has format ${stored.format}, and is left to a later release of Perdure.`);
}

/** A failed run goes on recording what reaches it, so that it can be rewound. */
export function isRecording(run: Run): boolean {
  return !run.end || run.status === "Failed";
}
