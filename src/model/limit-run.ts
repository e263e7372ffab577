import type { IdRanges } from "./id-ranges";
import type { Rule } from "./limits";
import type { LineSpan } from "./line-pages";
import type { AnyRun } from "./run";

/** The custom status of a limit that has holders or waiters. Keys that are idle can then be passed over by a query. */
export const IN_USE = JSON.stringify("inUse");

/** One key of one limit. Its waiters are side rows, so this stays the same size however many there are. */
export interface LimitRun extends AnyRun {
  readonly kind: "limit";
  readonly rule: Rule;
  readonly key?: string;
  readonly lastSerial: number;
  readonly holders: readonly Holder[];
  /** A rate's slots that were used within the last period, the earliest first. */
  readonly resting: readonly Resting[];
  readonly line: LineSpan;
  /** The last step stopped serving the line only because it had done enough for one commit. */
  readonly hasMoreToServe?: boolean;
  /** The timer for when a resting slot can next be given out. */
  readonly alarm?: { readonly id: number; readonly at: number };
  /** When a nudge next has the holders looked at, in case one of them can no longer give its permit back. */
  readonly checkAt?: number;
}

export interface Holder {
  readonly serial: number;
  readonly slot: number;
  readonly since: number;
  readonly waiterId: string;
  readonly instanceId: string;
  readonly runId: string;
  readonly isRun?: boolean;
}

export interface Resting {
  /** When the last of them was used. The end of their rest follows from that, so a deploy can change the period. */
  readonly since: number;
  readonly slots: IdRanges;
}
