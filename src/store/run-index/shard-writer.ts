import type { IndexEntry } from "../../model/index-entry";
import { isFault, StorageError } from "../../storage/errors";
import { MAX_TRANSACTION_ROWS } from "../../storage/limits";
import type { RowChange, Table } from "../../storage/port";
import type { CancelTimer, Clock } from "../../system/clock";
import { pLimit } from "../../system/concurrency";
import { growingCache } from "../../system/growing-cache";
import { changesOfRun, type Manifest, manifestKey, readManifest } from "./manifest";

/** An entry that is due within this time goes with one that is due now. */
export const GATHERING_MS = 200;
/** In characters, far enough below a transaction's 4 MiB for any encoding. */
const MOST_TEXT = 500_000;
const REMEMBERED_MANIFESTS = 2000;
const PARALLEL_READS = 16;
const ATTEMPTS = 8;

export interface Offer {
  readonly entry: IndexEntry;
  readonly revision: number;
  /** The run is unlikely to have a manifest, so it is worth writing one without looking. */
  readonly isNew: boolean;
}

interface Waiting {
  readonly key: string;
  offer: Offer;
  dueAt: number;
  readonly stored: Promise<Manifest>;
  readonly settle: (outcome: Manifest | Promise<never>) => void;
}

/** Stores the entries of many runs in one shard with few transactions. Of two for one run, the later revision stays. */
export class ShardWriter {
  private readonly waiting = new Map<string, Waiting>();
  private readonly manifests = growingCache<Manifest>(REMEMBERED_MANIFESTS);
  private writing: Waiting[] | undefined;
  private timer: { readonly dueAt: number; readonly cancel: CancelTimer } | undefined;

  constructor(
    private readonly table: Table,
    private readonly shard: string,
    private readonly clock: Clock,
  ) {}

  /** Gives the run's manifest, once that has this entry or a later one. */
  store(offer: Offer, withinMs: number): Promise<Manifest> {
    const key = manifestKey(offer.entry);
    const known = this.manifests.get(key);
    if (known && outranks(known, offer)) return Promise.resolve(known);
    const waiting = this.waiting.get(key) ?? this.add(key, offer);
    const isNew = waiting.offer.isNew || offer.isNew;
    if (offer.revision >= waiting.offer.revision) waiting.offer = { ...offer, isNew };
    waiting.dueAt = Math.min(waiting.dueAt, this.clock.elapsed() + withinMs);
    this.wakeAt(waiting.dueAt);
    return waiting.stored;
  }

  /** Tries at once to store all that waits. Never rejects. */
  async flush(): Promise<void> {
    const waiting = [...this.waiting.values()];
    for (const each of waiting) each.dueAt = this.clock.elapsed();
    if (waiting.length > 0) this.wakeAt(this.clock.elapsed());
    await Promise.allSettled([...waiting, ...(this.writing ?? [])].map(({ stored }) => stored));
  }

  /** One manifest, or all. */
  forget(key?: string): void {
    if (key === undefined) this.manifests.clear();
    else this.manifests.delete(key);
  }

  private add(key: string, offer: Offer): Waiting {
    let settle: Waiting["settle"] = () => {};
    const stored = new Promise<Manifest>((resolve) => (settle = resolve));
    const waiting = { key, offer, dueAt: Infinity, stored, settle };
    this.waiting.set(key, waiting);
    return waiting;
  }

  private wakeAt(dueAt: number): void {
    if (this.writing || dueAt >= (this.timer?.dueAt ?? Infinity)) return;
    this.timer?.cancel();
    this.timer = {
      dueAt,
      cancel: this.clock.after(dueAt - this.clock.elapsed(), () => void this.writeDue(dueAt)),
    };
  }

  private async writeDue(wokenFor: number): Promise<void> {
    const latest = Math.max(wokenFor, this.clock.elapsed()) + GATHERING_MS;
    const due = [...this.waiting.values()].filter(({ dueAt }) => dueAt <= latest);
    for (const { key } of due) this.waiting.delete(key);
    this.timer = undefined;
    this.writing = due;
    try {
      await this.writeAll(due);
    } catch (error) {
      const failure = Promise.reject<never>(error);
      for (const { settle } of due) settle(failure);
    }
    this.writing = undefined;
    this.wakeAt([...this.waiting.values()].reduce((first, { dueAt }) => Math.min(first, dueAt), Infinity));
  }

  private async writeAll(due: Waiting[]): Promise<void> {
    for (let left = due, attempt = 1; left.length > 0; attempt++) {
      if (attempt > ATTEMPTS) throw new StorageError("conflict", "Others keep changing the index.");
      const writes = await pLimit(PARALLEL_READS).map(left, (each) => this.prepare(each, attempt === 1));
      left = [];
      for (const batch of inTransactions(writes.flatMap((write) => write ?? [])))
        if (!(await this.write(batch))) left.push(...batch.map(({ waiting }) => waiting));
    }
  }

  private async prepare(waiting: Waiting, mayGuess: boolean): Promise<RunWrite | undefined> {
    const { key, offer } = waiting;
    const known = this.manifests.get(key);
    const manifest =
      mayGuess && (known || offer.isNew) ? known : await readManifest(this.table, this.shard, key);
    if (!manifest || !outranks(manifest, offer))
      return { waiting, changes: changesOfRun(key, manifest, offer) };
    this.done(waiting, manifest);
    return undefined;
  }

  /** Gives false if a manifest was not as expected. A crash before this leaves each run to what covers its row. */
  private async write(batch: readonly RunWrite[]): Promise<boolean> {
    try {
      const etags = await this.table.transact(
        this.shard,
        batch.flatMap(({ changes }) => changes),
      );
      for (const { waiting, changes } of batch) {
        const [etag = ""] = etags.splice(0, changes.length);
        this.done(waiting, { etag, entry: waiting.offer.entry, revision: waiting.offer.revision });
      }
      return true;
    } catch (error) {
      if (!isFault(error, "conflict", "notFound")) throw error;
      if (isFault(error, "notFound")) await this.table.create();
      return false;
    }
  }

  private done({ key, settle }: Waiting, manifest: Manifest): void {
    this.manifests.set(key, manifest);
    settle(manifest);
  }
}

interface RunWrite {
  readonly waiting: Waiting;
  readonly changes: readonly RowChange[];
}

/** A run that is gone stays gone. */
function outranks(manifest: Manifest, offer: Offer): boolean {
  return !manifest.entry || manifest.revision >= offer.revision;
}

function* inTransactions(writes: readonly RunWrite[]): Generator<RunWrite[]> {
  let [batch, rows, text]: [RunWrite[], number, number] = [[], 0, 0];
  for (const write of writes) {
    const { length } = write.changes;
    const ownText = length * JSON.stringify(write.waiting.offer.entry).length;
    if (batch.length > 0 && (rows + length > MAX_TRANSACTION_ROWS || text + ownText > MOST_TEXT)) {
      yield batch;
      [batch, rows, text] = [[], 0, 0];
    }
    batch.push(write);
    rows += length;
    text += ownText;
  }
  if (batch.length > 0) yield batch;
}
