import type { Random } from "../system/random";
import { reportsLoss, type Stamp, type StampedMessage } from "./messages";

/**
 * Turns a queue that repeats and reorders messages into one that delivers each sender's once and in order.
 *
 * A stamp names a sequence (`from`), the message's place in it (`seq`) and the last place before it whose
 * send was acknowledged (`after`). Places are the sender's time in microseconds, so they also tell age.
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
  readonly spans: [after: number, seq: number][];
  atMs: number;
}

/** The most that the time between two commits counts for. */
export const ACTIVE_STEP_MS = 60_000;
/** Recovery itself repeats messages, so marks are kept this long even when the window is shorter. */
const SHORTEST_MEMORY_MS = 10 * 60_000;

export function emptyOrder(): MessageOrder {
  return { activeMs: 0, lastCommitAt: 0, received: {}, horizon: 0, early: [], sent: {} };
}

/** The stamp after `previous`, or the first of a new sequence. */
export function nextStamp(previous: Stamp | undefined, now: number, random: Random): Stamp {
  const seq = Math.floor(now) * 1000;
  if (!previous) return { from: random.id().slice(0, 20), seq };
  return { from: previous.from, seq: Math.max(seq, previous.seq + 1), after: previous.seq };
}

/** Stamps a message from this instance so that `to` applies it after the earlier ones. */
export function stampInOrder(order: MessageOrder, to: string, now: number, random: Random): Stamp {
  const stamp = nextStamp(order.sent[to]?.stamp, now, random);
  order.sent[to] = { stamp, atMs: order.activeMs };
  return stamp;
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
  const mark = (order.received[from] ??= { spans: [], atMs: 0 });
  mark.atMs = order.activeMs;
  const extended = mark.spans.find(([low, high]) => low <= after && after <= high);
  if (extended) extended[1] = Math.max(extended[1], seq);
  else mark.spans.push([after, seq]);
}

/** Moves its time on, and forgets what is older than the window. Called once for each commit. */
export function ageOrder(order: MessageOrder, now: number, windowMs: number): void {
  if (order.lastCommitAt > 0)
    order.activeMs += Math.min(Math.max(now - order.lastCommitAt, 0), ACTIVE_STEP_MS);
  order.lastCommitAt = now;
  const oldestMs = order.activeMs - Math.max(windowMs, SHORTEST_MEMORY_MS);
  for (const [from, mark] of Object.entries(order.received)) {
    if (mark.atMs >= oldestMs) continue;
    order.horizon = Math.max(order.horizon, ...mark.spans.map(([, seq]) => seq));
    delete order.received[from];
  }
  for (const [to, { atMs }] of Object.entries(order.sent)) if (atMs < oldestMs) delete order.sent[to];
}

function isNext(order: MessageOrder, { from, after }: Stamp): boolean {
  return after === undefined || after <= order.horizon || hasApplied(order, from, after);
}

function hasApplied(order: MessageOrder, from: string, seq: number): boolean {
  return order.received[from]?.spans.some(([low, high]) => low < seq && seq <= high) ?? false;
}
