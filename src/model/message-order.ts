import type { Random } from "../system/random";
import { reportsLoss, type Stamp, type StampedMessage } from "./messages";

/**
 * Turns a queue that repeats and reorders messages into one that delivers each sender's once and in order.
 *
 * A stamp names a sequence (`from`), the message's place in it (`seq`) and the last place before it whose
 * send was acknowledged (`after`). Places are the sender's time in microseconds, so they also tell age.
 *
 * A step takes its own copy with `agedOrder`, which the other functions here then change.
 */
export interface MessageOrder {
  /** Time in which this instance was at work. Marks age by it, so that an outage does not use up the window. */
  activeMs: number;
  lastCommitAt: number;
  /** By sequence, what has been applied. */
  received: Record<string, Mark>;
  /** The highest place among forgotten marks. A predecessor at or below it is taken to have arrived. */
  horizon: number;
  early: { readonly message: StampedMessage; readonly sinceMs: number }[];
  /** When a nudge next looks at the early messages. */
  recheckAt?: number;
  /** By target, the stamp of the last message that this instance sent. */
  sent: Record<string, { readonly stamp: Stamp; readonly atMs: number }>;
}

export interface Mark {
  /** Places above the first number, up to and including the second. */
  readonly spans: readonly (readonly [after: number, seq: number])[];
  readonly atMs: number;
}

/** The most that the time between two commits counts for. */
export const ACTIVE_STEP_MS = 60_000;
/** Recovery itself repeats messages, so marks are kept this long even when the window is shorter. */
const SHORTEST_MEMORY_MS = 10 * 60_000;
/** A message that is repeated later than this after a purge is taken for new. */
export const PURGE_MEMORY_MS = 7 * 24 * 3600_000;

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
    order.early.some(({ message: { stamp } }) => stamp.seq === seq && stamp.from === from)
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
  return order.early.length === 0 ? [message] : [message, ...takeEarly(order, Infinity)];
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
    if (isNext(order, stamp) || order.activeMs - entry.sinceMs >= windowMs) {
      markApplied(order, stamp);
      ready.push(entry.message);
    } else {
      order.early.push(entry);
    }
  }
  return ready;
}

export function markApplied(order: MessageOrder, { from, seq, since = 0, after = since }: Stamp): void {
  const spans = order.received[from]?.spans ?? [];
  const index = spans.findIndex(([low, high]) => low <= after && after <= high);
  const extended = spans[index];
  order.received[from] = {
    spans: extended ? spans.with(index, [extended[0], Math.max(extended[1], seq)]) : [...spans, [after, seq]],
    atMs: order.activeMs,
  };
}

/** A copy for the next commit, with its time moved on, and without what is older than the window. */
export function agedOrder(stored: MessageOrder, now: number, windowMs: number): MessageOrder {
  const gapMs = stored.lastCommitAt > 0 ? Math.max(now - stored.lastCommitAt, 0) : 0;
  const activeMs = stored.activeMs + Math.min(gapMs, ACTIVE_STEP_MS);
  const oldestMs = activeMs - Math.max(windowMs, SHORTEST_MEMORY_MS);
  const order: MessageOrder = {
    ...stored,
    activeMs,
    lastCommitAt: now,
    early: [...stored.early],
    received: {},
    sent: {},
  };
  for (const [from, mark] of Object.entries(stored.received)) {
    if (mark.atMs >= oldestMs) order.received[from] = mark;
    else order.horizon = Math.max(order.horizon, ...mark.spans.map(([, seq]) => seq));
  }
  for (const [to, last] of Object.entries(stored.sent)) if (last.atMs >= oldestMs) order.sent[to] = last;
  return order;
}

function isNext(order: MessageOrder, { from, after }: Stamp): boolean {
  return after === undefined || after <= order.horizon || hasApplied(order, from, after);
}

function hasApplied(order: MessageOrder, from: string, seq: number): boolean {
  return order.received[from]?.spans.some(([low, high]) => low < seq && seq <= high) ?? false;
}
