import type { MarkLimits } from "../config/settings";
import { childStartId } from "../model/claims";
import type { SideRow } from "../model/history";
import type { Ledger } from "../model/ledger";
import {
  highestPlace,
  type MessageOrder,
  nextStamp,
  type Parked,
  shortMemoryMs,
} from "../model/message-order";
import { onceOf, type Outbound, type Stamp } from "../model/messages";
import { dueParked, withoutGaps, withParked } from "../model/parking";
import {
  agedShelves,
  hasLastStamps,
  keepingMarks,
  MARK_LIMITS,
  newerShelf,
  shelvesWith,
} from "../model/shelves";
import type { Commit, Inbound } from "../step/step";
import { StorageError } from "../storage/errors";
import { pLimit } from "../system/concurrency";
import { checkingForDamage, unlessDamaged } from "./damage";
import type { Head } from "./history-store";
import type { Hub } from "./hub";
import { type Pages, pagesOf, readParked } from "./parked-rows";
import { markRow, sentRow, ShelfRows } from "./shelf-rows";

/** Each commit deletes this many expired rows, and two for each that it writes, so that it keeps ahead. */
const LEAST_DELETIONS = 50;
const PARALLEL_READS = 16;

/** A commit in the making. */
interface Move {
  /** As storage has it already. */
  readonly stored: Ledger;
  order: MessageOrder;
  readonly put: SideRow[];
}

/**
 * Keeps a ledger's `order` small: moves what is old to side rows as a commit is written, and brings back what a step
 * will ask about. Rows can land without their ledger, so only what an earlier commit has stored is ever moved.
 */
export class OrderRows {
  private readonly shelfRows: ShelfRows;
  private readonly limits: MarkLimits;
  private readonly windowMs: number;
  /** Pages whose messages are back in the ledger. The next commit deletes them. */
  private emptiedPages: string[] = [];

  constructor(
    private readonly hub: Hub,
    private readonly instanceId: string,
  ) {
    this.shelfRows = new ShelfRows(hub.history.sideRows, instanceId);
    this.limits = hub.settings.markLimits ?? MARK_LIMITS;
    this.windowMs = hub.settings.entityMessageReorderWindowMs;
  }

  /** For when the ledger that `recall` gave has been stored, or dropped. */
  reset(): void {
    this.emptiedPages = [];
  }

  /** Gives the ledger with the marks of these messages' senders, and with the early messages whose turn has come. */
  async recall(head: Head, inbound: readonly Inbound[]): Promise<Ledger> {
    let ledger = keepingMarks(head.ledger, this.windowMs);
    if (ledger.order.parked) ledger = { ...ledger, order: await this.withDueMessages(head, ledger.order) };
    if (ledger.order.shelves)
      ledger = { ...ledger, order: await this.withMarks(head, ledger.order, inbound) };
    return ledger;
  }

  async moveOut(stored: Ledger, commit: Commit): Promise<Commit> {
    const ledger = keepingMarks(commit.ledger, this.windowMs);
    const gapMs = ledger.order.lastCommitAt - stored.order.lastCommitAt;
    const move: Move = { stored, order: agedShelves(ledger.order, gapMs, this.limits), put: [] };
    const outbox = move.order.shelves?.some((shelf) => hasLastStamps(move.order, shelf))
      ? await this.continueSequences(move, ledger.outbox)
      : ledger.outbox;
    // A commit that is no step's, such as one that clears the outbox, may be the instance's last.
    if (commit.ledger.order !== stored.order) {
      this.park(move);
      this.shelveMarks(move);
      this.shelveLastStamps(move);
    }
    const expired = move.order.hasExpiredRows ? await this.expiredKeys(move) : [];

    const put = [...(commit.sideRows?.put ?? []), ...move.put];
    const remove = [...(commit.sideRows?.remove ?? []), ...this.emptiedPages, ...expired];
    const sideRows = put.length + remove.length > 0 ? { put, remove } : undefined;
    return { ...commit, sideRows, ledger: { ...ledger, outbox, order: move.order } };
  }

  async checkUnchanged(head: Head): Promise<void> {
    if (!(await this.isUnchanged(head)))
      throw new StorageError("conflict", "Another worker has run the instance.");
  }

  private async withMarks(
    head: Head,
    order: MessageOrder,
    inbound: readonly Inbound[],
  ): Promise<MessageOrder> {
    const { commit } = head.ledger;
    const found = await this.shelfRows.marks(order, placesToLookUp(order, inbound));
    if (found.size === 0) return order;
    // A1: by a later commit's mark, that commit's anchor would pass for a duplicate.
    if ([...found.values()].some((shelved) => shelved.commit >= commit)) await this.checkUnchanged(head);
    const received = { ...order.received };
    for (const [from, { mark }] of found) received[from] = mark;
    return { ...order, received };
  }

  private async withDueMessages(head: Head, order: MessageOrder): Promise<MessageOrder> {
    const due = new Set(dueParked(order, this.windowMs));
    const read = await pLimit(PARALLEL_READS).map(due, (parked) => this.readUnlessLost(head, parked));
    this.emptiedPages = [...this.emptiedPages, ...read.flatMap(({ keys }) => keys)];
    const parked = order.parked?.filter((each) => !due.has(each));
    const early = [...order.early, ...read.flatMap((each) => each.early)];
    return { ...order, early, parked: parked?.length ? parked : undefined };
  }

  /** Like a queued message whose blob was deleted, these must not hold up those behind them for ever. */
  private async readUnlessLost(head: Head, parked: Parked): Promise<Pages> {
    const { hub, instanceId } = this;
    const read = (): Promise<Pages> => readParked(hub.history.sideRows, instanceId, parked);
    const pages = await unlessDamaged(checkingForDamage(read, () => this.isUnchanged(head)));
    if (pages) return pages;
    const cause = `Messages that waited at '${instanceId}' for an earlier one were deleted from storage.`;
    hub.system.logger.error("Early messages have been lost", { instanceId });
    await hub.notes.set("lostMessage", cause, { cause });
    return { keys: [], early: [] };
  }

  private async isUnchanged({ etag }: Head): Promise<boolean> {
    return (await this.hub.history.readHead(this.instanceId)).etag === etag;
  }

  /** A step begins a new sequence for a target that the ledger lacks. This joins it to the one on a shelf. */
  private async continueSequences(move: Move, outbox: Ledger["outbox"]): Promise<Ledger["outbox"]> {
    const { stored, order } = move;
    const targets = Object.keys(order.sent).filter((to) => !stored.order.sent[to]);
    const shelved = await this.shelfRows.lastSent(order, targets);
    const latest = new Map<string, Stamp>();
    for (const [to, { stamp, atMs }] of shelved)
      if (order.activeMs - atMs <= shortMemoryMs(this.windowMs)) latest.set(to, stamp);
    if (latest.size === 0) return outbox;

    const sent = { ...order.sent };
    move.order = { ...order, sent };
    return outbox.map((outbound): Outbound => {
      const { to, message } = outbound;
      const previous = latest.get(to);
      if (!previous || !("stamp" in message) || message.stamp.from !== order.sent[to]?.stamp.from)
        return outbound;
      const stamp = nextStamp(previous, message.stamp.seq / 1000, this.hub.system.random);
      latest.set(to, stamp);
      sent[to] = { stamp, atMs: order.activeMs };
      return { ...outbound, message: { ...message, stamp } };
    });
  }

  private park(move: Move): void {
    const { stored, order, put } = move;
    if (order.early.length <= this.limits.mostInLedger) return;
    const committed = new Set(stored.order.early);
    const leaving = order.early.filter((each) => committed.has(each));
    if (leaving.length <= this.limits.mostInLedger / 2) return;
    const groups = withoutGaps(leaving);
    for (const { parked, members } of groups)
      for (const page of pagesOf(parked.from, members, stored.commit)) put.push(page);
    const added = groups.map(({ parked }) => parked);
    const early = order.early.filter((each) => !committed.has(each));
    move.order = { ...order, early, parked: withParked(order, added) };
  }

  /** The lowest places go first, since a sequence that begins above all shelved places needs no read. */
  private shelveMarks(move: Move): void {
    const { stored, order, put } = move;
    const excess = this.excessOf(order.received);
    if (excess === 0) return;
    // An early message is applied in a step that did not look its sender up.
    const waiting = new Set(order.early.map(({ message }) => message.stamp.from));
    for (const { from } of order.parked ?? []) waiting.add(from);
    const leaving = Object.entries(order.received)
      .filter(([from, mark]) => mark === stored.order.received[from] && !waiting.has(from))
      .map(([from, mark]) => ({ from, mark, seq: highestPlace(mark) }))
      .toSorted((a, b) => a.seq - b.seq)
      .slice(0, excess);
    const highest = leaving.at(-1);
    if (!highest) return;
    for (const { from, mark } of leaving)
      put.push(markRow(newerShelf(order), from, { mark, commit: stored.commit }));
    const names = leaving.map(({ from }) => from);
    move.order = {
      ...order,
      received: without(order.received, names),
      shelves: shelvesWith(order, highest.seq),
    };
  }

  private shelveLastStamps(move: Move): void {
    const { stored, order, put } = move;
    const excess = this.excessOf(order.sent);
    if (excess === 0) return;
    const leaving = Object.entries(order.sent)
      .filter(([to, last]) => last === stored.order.sent[to])
      .toSorted(([, a], [, b]) => a.atMs - b.atMs)
      .slice(0, excess);
    const [, newest] = leaving.at(-1) ?? [];
    if (!newest) return;
    for (const [to, last] of leaving) put.push(sentRow(newerShelf(order), to, last));
    const names = leaving.map(([to]) => to);
    const shelves = shelvesWith(order, 0, newest.atMs + shortMemoryMs(this.windowMs));
    move.order = { ...order, sent: without(order.sent, names), shelves };
  }

  /** Half go at a time, so that few commits have rows to write. */
  private excessOf(entries: object): number {
    const { mostInLedger } = this.limits;
    const count = Object.keys(entries).length;
    return count > mostInLedger ? count - Math.ceil(mostInLedger / 2) : 0;
  }

  /** Rows that a crash leaves go with those of the next shelf. */
  private async expiredKeys(move: Move): Promise<string[]> {
    const { order, put } = move;
    const most = LEAST_DELETIONS + 2 * put.length;
    const keys = await this.shelfRows.keysBefore(order.shelves?.at(-1) ?? newerShelf(order), most);
    if (keys.length < most) move.order = { ...order, hasExpiredRows: undefined };
    return keys;
  }
}

/** By each sequence that the ledger lacks, the lowest place that a step will ask about. */
function placesToLookUp({ received, early }: MessageOrder, inbound: readonly Inbound[]): Map<string, number> {
  const places = new Map<string, number>();
  const askAbout = (from: string, seq: number): void => {
    if (!received[from]) places.set(from, Math.min(places.get(from) ?? Infinity, seq));
  };
  const arriving = inbound.flatMap(({ messages }) => messages);
  for (const message of [...arriving, ...early.map((each) => each.message)]) {
    const once = onceOf(message);
    if (once) askAbout(once.from, once.seq);
  }
  for (const message of arriving) {
    if ("parent" in message) askAbout(childStartId(message.parent), -Infinity);
    if (!("stamp" in message)) continue;
    // The mark of a first message covers all below it. Any other must be added to the one that its sequence has.
    const { from, seq, after, since } = message.stamp;
    askAbout(from, after === undefined && since === undefined ? seq : -Infinity);
  }
  return places;
}

function without<Value>(entries: Record<string, Value>, names: readonly string[]): Record<string, Value> {
  const gone = new Set(names);
  return Object.fromEntries(Object.entries(entries).filter(([name]) => !gone.has(name)));
}
