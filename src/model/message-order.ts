import type { Random } from "../system/random";
import { onceOf, reportsLoss, type Stamp, type StampedMessage } from "./messages";

/**
 * Turns a queue that repeats and reorders messages into one that delivers each sender's once and in order.
 *
 * A stamp names a sequence (`from`), the message's place in it (`seq`) and the last place before it whose
 * send was acknowledged (`after`). Places are the sender's time in microseconds, so they also tell age.
 *
 * A message with an idempotency key has a second stamp, which leaves a mark too. A repeat takes its place in its
 * sender's sequence, and does nothing else.
 *
 * A step takes its own copy with `agedOrder`, which the other functions here then change.
 *
 * From format 2 on, the ledger has only a few each of `received`, `early` and `sent`. The rest are in side rows, and
 * whatever a step needs of them is put back before it begins.
 */
export interface MessageOrder {
  /** Time in which this instance was at work. The window runs by it, so that an outage does not use the window up. */
  activeMs: number;
  lastCommitAt: number;
  /** By sequence, what has been applied. */
  received: Record<string, Mark>;
  /** The highest place among forgotten marks. A predecessor at or below it is taken to have arrived. */
  horizon: number;
  early: EarlyMessage[];
  /** When a nudge next looks at the early messages. */
  recheckAt?: number;
  /** By target, the stamp of the last message that this instance sent. */
  sent: Record<string, LastSent>;
  /** The early messages that are in side rows. */
  parked?: readonly Parked[];
  /** The marks and last stamps that are in side rows, the newest shelf first. */
  shelves?: readonly Shelf[];
  /** Rows of an earlier shelf are yet to be deleted. */
  hasExpiredRows?: boolean;
  /** No mark that has been forgotten had a higher place, or was made at a later time. */
  forgotten?: { readonly seq: number; readonly at: number };
}

/** Places above the first number, up to and including the second. */
export type Span = readonly [after: number, seq: number];

export interface Mark {
  readonly spans: readonly Span[];
  readonly atMs: number;
}

export interface EarlyMessage {
  readonly message: StampedMessage;
  readonly sinceMs: number;
}

export interface LastSent {
  readonly stamp: Stamp;
  readonly atMs: number;
}

/** Early messages of one sequence that follow each other without a gap. */
export interface Parked {
  readonly from: string;
  readonly after: number;
  readonly seq: number;
  /** Of the one that has waited longest. */
  readonly sinceMs: number;
}

/** The rows that were written during about a week, and are forgotten together. */
export interface Shelf {
  readonly number: number;
  readonly ageMs: number;
  /** The highest place among its marks, and the time of its latest row. Undefined while it is empty. */
  readonly latest?: { readonly seq: number; readonly at: number };
  /** The working time until which some last stamp on it counts. */
  readonly sentCountsUntilMs?: number;
}

/** The most that the time between two commits counts for. */
export const ACTIVE_STEP_MS = 60_000;
/** Recovery itself repeats messages, so an instance remembers for this long even when the window is shorter. */
const SHORTEST_MEMORY_MS = 10 * 60_000;
/** The least time for which marks are kept, also after a purge. */
export const PURGE_MEMORY_MS = 7 * 24 * 3600_000;
/** Allowed for wherever a time by one process's clock must be compared with another's. */
export const MOST_SKEW_MS = 5 * 60_000;

export function emptyOrder(): MessageOrder {
  return { activeMs: 0, lastCommitAt: 0, received: {}, horizon: 0, early: [], sent: {} };
}

/** The stamp after `previous`, or the first of a new sequence. */
export function nextStamp(previous: Stamp | undefined, now: number, random: Random): Stamp {
  const seq = Math.floor(now) * 1000;
  if (!previous) return { from: random.id().slice(0, 20), seq };
  return { from: previous.from, seq: Math.max(seq, previous.seq + 1), after: previous.seq };
}

export function isDuplicate(order: MessageOrder, { from, seq }: Stamp): boolean {
  return (
    hasApplied(order, from, seq) ||
    order.early.some(({ message: { stamp } }) => stamp.seq === seq && stamp.from === from) ||
    (order.parked?.some((each) => each.from === from && each.after < seq && seq <= each.seq) ?? false)
  );
}

/** Takes a message that is no duplicate, and gives those that are now ready to apply, in order. */
export function admit(order: MessageOrder, message: StampedMessage): StampedMessage[] {
  // Nothing may wait for a predecessor that will never come.
  if (reportsLoss(message)) order.horizon = Math.max(order.horizon, message.stamp.seq);
  if (!isNext(order, message.stamp)) {
    order.early.push({ message, sinceMs: order.activeMs });
    return [];
  }
  markApplied(order, message.stamp);
  const ready = takesEffect(order, message) ? [message] : [];
  return order.early.length === 0 ? ready : [...ready, ...takeEarly(order, Infinity)];
}

/** Gives the early messages whose turn has come, or that have waited `windowMs` for their predecessor. */
export function takeEarly(order: MessageOrder, windowMs: number): StampedMessage[] {
  const ready: StampedMessage[] = [];
  const waiting = order.early.toSorted((a, b) => a.message.stamp.seq - b.message.stamp.seq);
  order.early = [];
  for (const entry of waiting) {
    const { stamp } = entry.message;
    // A later message has passed over it, so its send was never acknowledged.
    if (hasApplied(order, stamp.from, stamp.seq)) continue;
    if (windowMs === 0 || isDue(order, stamp, entry.sinceMs, windowMs)) {
      markApplied(order, stamp);
      if (takesEffect(order, entry.message)) ready.push(entry.message);
    } else {
      order.early.push(entry);
    }
  }
  return ready;
}

/** Whether an early message's turn has come, or it has waited `windowMs` for its predecessor. */
export function isDue(order: MessageOrder, stamp: Stamp, sinceMs: number, windowMs: number): boolean {
  return order.activeMs - sinceMs >= windowMs ? !isBehindParked(order, stamp) : isNext(order, stamp);
}

export function hasEarlyMessages({ early, parked }: MessageOrder): boolean {
  return early.length > 0 || parked !== undefined;
}

export function markApplied(order: MessageOrder, { from, seq, since = 0, after = since }: Stamp): void {
  order.received[from] = {
    spans: withSpan(order.received[from]?.spans ?? [], [after, seq]),
    atMs: order.activeMs,
  };
}

export function highestPlace({ spans }: Mark): number {
  return spans.reduce((highest, [, seq]) => Math.max(highest, seq), 0);
}

/** For how much of its working time an instance remembers what it last sent, and in format 1 what it has received. */
export function shortMemoryMs(windowMs: number): number {
  return Math.max(windowMs, SHORTEST_MEMORY_MS);
}

/** A copy for the next commit, with its time moved on, and without what is older than the window. */
export function agedOrder(stored: MessageOrder, now: number, windowMs: number, format: number): MessageOrder {
  const gapMs = stored.lastCommitAt > 0 ? Math.max(now - stored.lastCommitAt, 0) : 0;
  const activeMs = stored.activeMs + Math.min(gapMs, ACTIVE_STEP_MS);
  const oldestMs = activeMs - shortMemoryMs(windowMs);
  const order: MessageOrder = {
    ...stored,
    activeMs,
    lastCommitAt: now,
    early: [...stored.early],
    received: {},
    sent: {},
  };
  for (const [from, mark] of Object.entries(stored.received)) {
    // Format 1 has nowhere else to keep a mark.
    if (format > 1 || mark.atMs >= oldestMs) order.received[from] = mark;
    else order.horizon = Math.max(order.horizon, highestPlace(mark));
  }
  for (const [to, last] of Object.entries(stored.sent)) if (last.atMs >= oldestMs) order.sent[to] = last;
  return order;
}

/** Asked only as a message is applied, since one that is early may yet be passed over. */
function takesEffect(order: MessageOrder, message: StampedMessage): boolean {
  const once = onceOf(message);
  if (!once) return true;
  if (hasApplied(order, once.from, once.seq)) return false;
  markApplied(order, once);
  return true;
}

function isNext(order: MessageOrder, stamp: Stamp): boolean {
  const { from, after } = stamp;
  if (after === undefined) return true;
  return (after <= order.horizon || hasApplied(order, from, after)) && !isBehindParked(order, stamp);
}

function isBehindParked({ parked }: MessageOrder, { from, after = 0 }: Stamp): boolean {
  return parked?.some((each) => each.from === from && each.seq <= after) ?? false;
}

export function hasApplied(order: MessageOrder, from: string, seq: number): boolean {
  return order.received[from]?.spans.some(([low, high]) => low < seq && seq <= high) ?? false;
}

function withSpan(spans: readonly Span[], added: Span): Span[] {
  const joined: Span[] = [];
  for (const [after, seq] of [...spans, added].toSorted((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && after <= last[1]) joined[joined.length - 1] = [last[0], Math.max(last[1], seq)];
    else joined.push([after, seq]);
  }
  return joined;
}
