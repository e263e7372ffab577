import { isFault, StorageError } from "../storage/errors";
import type { Page } from "../storage/port";
import type { Hub } from "../store/hub";
import type { NoteKinds } from "../store/notes";
import { pLimit } from "../system/concurrency";
import { errorText } from "../system/logger";

/** Few enough that live work keeps most of the account's throughput. */
const PARALLEL_ITEMS = 8;
const SAVE_INTERVAL_MS = 10_000;
/** So many in a row mean that the fault is not the items' own. */
const MOST_FAILURES = 20;

type Cursor = NoteKinds["cursor"];

/** Work on each row that a query finds, which may be done twice and by several processes. */
export interface ScanJob<Item> {
  /** Names the stored cursor. */
  readonly name: string;
  /** One scan ends after about this many items, and the next goes on from there. */
  readonly mostItems?: number;
  read(continuation: string | undefined): Promise<Page<Item>>;
  /** Rises from each item to the next. */
  keyOf(item: Item): string;
  handle(item: Item): Promise<unknown>;
}

/** Takes a job through its table from where the last scan left off, whichever process made that. */
export class Scan<Item> {
  private cursor: Cursor = {};
  private saved: Cursor = {};
  private savedAt = 0;
  private itemsRead = 0;
  private failuresInARow = 0;
  private failure: Error | undefined;

  constructor(
    private readonly hub: Hub,
    private readonly job: ScanJob<Item>,
    private readonly signal: AbortSignal,
  ) {}

  /** An item that fails holds up no other, and is tried again by the next pass. The first failure is thrown last. */
  async run(): Promise<void> {
    this.cursor = this.saved = (await this.hub.notes.get("cursor", this.job.name)) ?? {};
    this.savedAt = this.hub.system.clock.elapsed();
    try {
      if (!isAtTheTop(this.cursor)) await this.resume();
      if (this.mayReadOn) await this.toTheEnd();
    } finally {
      await this.save();
    }
    if (this.failure) throw this.failure;
  }

  private get mustStop(): boolean {
    return this.signal.aborted || this.failuresInARow >= MOST_FAILURES;
  }

  private get mayReadOn(): boolean {
    return !this.mustStop && this.itemsRead < (this.job.mostItems ?? Infinity);
  }

  private async resume(): Promise<void> {
    try {
      await this.toTheEnd();
    } catch (error) {
      if (!isFault(error, "invalid")) throw error;
      // The token is another service's, if the hub has been copied.
      this.cursor = {};
    }
  }

  private async toTheEnd(): Promise<void> {
    do {
      const { items, continuation } = await this.job.read(this.cursor.continuation);
      this.itemsRead += items.length;
      if (!(await this.handleAll(items))) return;
      this.cursor = { continuation };
      if (this.hub.system.clock.elapsed() - this.savedAt >= SAVE_INTERVAL_MS) await this.save();
    } while (!isAtTheTop(this.cursor) && this.mayReadOn);
  }

  /** Gives false if it had to stop early. */
  private async handleAll(items: readonly Item[]): Promise<boolean> {
    const { job } = this;
    const { continuation, after } = this.cursor;
    const left = items.filter((item) => after === undefined || job.keyOf(item) > after);
    let begun = 0;
    await pLimit(PARALLEL_ITEMS).map(left, async (item, index) => {
      // The first few go in any case, or a page that takes all of the time to read would never be passed.
      if (index > begun || (index >= PARALLEL_ITEMS && this.mustStop)) return;
      begun++;
      this.cursor = { continuation, after: job.keyOf(item) };
      try {
        await job.handle(item);
        this.failuresInARow = 0;
      } catch (cause) {
        this.failuresInARow++;
        const message = `At ${JSON.stringify(job.keyOf(item))}: ${errorText(cause)}`;
        this.failure ??=
          cause instanceof StorageError
            ? new StorageError(cause.fault, message)
            : new Error(message, { cause });
      }
    });
    return begun === left.length;
  }

  /** A crash before this makes the next scan repeat what was done since the last save. */
  private async save(): Promise<void> {
    const { cursor, saved, hub, job } = this;
    if (cursor.continuation === saved.continuation && cursor.after === saved.after) return;
    await hub.notes.set("cursor", job.name, cursor);
    this.saved = cursor;
    this.savedAt = hub.system.clock.elapsed();
  }
}

function isAtTheTop({ continuation, after }: Cursor): boolean {
  return continuation === undefined && after === undefined;
}
