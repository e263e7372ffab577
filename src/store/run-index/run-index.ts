import { entryOf, isSameEntry, type RunName } from "../../model/index-entry";
import type { InstanceRecord } from "../../model/instance-record";
import { creatingIfMissing, isFault, tolerating } from "../../storage/errors";
import type { Table } from "../../storage/port";
import { errorText, STORAGE_LOG } from "../../system/logger";
import type { System } from "../../system/system";
import { Chores, type Reminder } from "./chores";
import { changesOfRun, type Manifest, manifestKey, readManifest } from "./manifest";
import { type IndexRow, readRange } from "./read-range";
import { allShards, type IndexRange, shardOf } from "./sections";
import { GATHERING_MS, ShardWriter } from "./shard-writer";

/** How long an entry may wait for others to share its write. Most runs are over before a `lazily` is. */
export const WAITS_MS = { now: 0, soon: GATHERING_MS, lazily: 800 } as const;
const ATTEMPTS = 5;

export type Urgency = keyof typeof WAITS_MS;

export interface RunIndexParts {
  readonly table: Table;
  readonly system: System;
  readonly partitionCount: number;
  readonly readRecord: (instanceId: string) => Promise<InstanceRecord | undefined>;
  readonly writesAtOnce?: boolean;
}

/** Lists orchestrations by time, status and tag. It follows the Instances table, by the rules in docs/architecture.md. */
export class RunIndex {
  readonly table: Table;
  readonly chores: Chores;
  private readonly shards: readonly string[];
  private readonly writers: ReadonlyMap<string, ShardWriter>;
  private readonly rechecks = new Set<Promise<void>>();

  constructor(private readonly parts: RunIndexParts) {
    const { table, system, partitionCount } = parts;
    this.table = table;
    this.shards = allShards(partitionCount);
    this.chores = new Chores(table, this.shards, system);
    this.writers = new Map(this.shards.map((shard) => [shard, new ShardWriter(table, shard, system.clock)]));
  }

  read(range: IndexRange, expected: number): AsyncGenerator<IndexRow> {
    return readRange(this.table, this.shards, range, expected);
  }

  /** Resolves once the index shows this row or a later one, and gives whether it shows this one. */
  async store(record: InstanceRecord, urgency: Urgency, { isNew = false } = {}): Promise<boolean> {
    const entry = entryOf(record);
    if (!entry) return true;
    const offer = { entry, revision: record.revision ?? 0, isNew };
    const manifest = await this.writerOf(record).store(
      offer,
      this.parts.writesAtOnce ? 0 : WAITS_MS[urgency],
    );
    return isSameEntry(manifest.entry, entry);
  }

  /** For a row that something else covers, should this fail or the process end. */
  note(record: InstanceRecord, urgency: Urgency, options?: { isNew: boolean }): void {
    this.store(record, urgency, options).catch(this.report);
  }

  /** I2. Makes a change to a run's row that no anchor covers. The index follows a moment later, unless this `waits`. */
  async guard<Result>(run: RunName, change: () => Promise<Result>, { waits = false } = {}): Promise<Result> {
    const reminder = await creatingIfMissing(this.table, () => this.chores.remind(this.shardOf(run), run));
    try {
      const result = await change();
      const rechecking = this.tryRecheck(run, reminder);
      if (waits) await rechecking;
      return result;
    } catch (error) {
      // Only a write that was refused cannot land later.
      void this.tryRecheck(run, isFault(error, "conflict") ? reminder : undefined);
      throw error;
    }
  }

  /** Makes the index agree with the run's row, whatever it says now, and deletes the reminder. */
  async recheck(run: RunName, reminder?: Reminder): Promise<void> {
    const [shard, key] = [this.shardOf(run), manifestKey(run)];
    for (let attempt = 1; ; attempt++) {
      // In this order, so that the entry of a row that is newer still fails the write below.
      const manifest = await readManifest(this.table, shard, key);
      const record = await tolerating(this.parts.readRecord(run.instanceId), "notFound");
      const content = this.contentFor(run, record?.runId === run.runId ? record : undefined, manifest);
      const changes = [
        ...(content ? changesOfRun(key, manifest, content) : []),
        // The sweep may have deleted it, so a later try leaves it to the sweep.
        ...(reminder && attempt === 1 ? [{ kind: "delete", rowKey: reminder.rowKey } as const] : []),
      ];
      try {
        // A crash before this leaves the reminder.
        if (changes.length > 0)
          await creatingIfMissing(this.table, () => this.table.transact(shard, changes));
        return this.writerOf(run).forget(key);
      } catch (error) {
        if (!isFault(error, "conflict", "notFound") || attempt === ATTEMPTS) throw error;
      }
    }
  }

  /** Never rejects. */
  tryRecheck(run: RunName, reminder?: Reminder): Promise<void> {
    const rechecking = this.recheck(run, reminder).catch(this.report);
    this.rechecks.add(rechecking);
    return rechecking.then(() => void this.rechecks.delete(rechecking));
  }

  /** Resolves once all that this process has to tell the index has been tried. Never rejects. */
  async flush(): Promise<void> {
    await Promise.all([...this.rechecks, ...Array.from(this.writers.values(), (writer) => writer.flush())]);
  }

  /** For when the table may have been deleted. */
  forgetManifests(): void {
    for (const writer of this.writers.values()) writer.forget();
  }

  /** Undefined if the manifest is right. */
  private contentFor(
    run: RunName,
    record: InstanceRecord | undefined,
    manifest: Manifest | undefined,
  ): Omit<Manifest, "etag"> | undefined {
    const [entry, revision] = [entryOf(record), record?.revision ?? 0];
    if (manifest && isSameEntry(manifest.entry, entry) && (!entry || manifest.revision === revision))
      return undefined;
    return entry ? { entry, revision } : { revision, removalKey: this.chores.removalKey(run) };
  }

  private shardOf({ instanceId }: RunName): string {
    return shardOf(instanceId, this.parts.partitionCount);
  }

  private writerOf(run: RunName): ShardWriter {
    return this.writers.get(this.shardOf(run)) as ShardWriter;
  }

  private readonly report = (error: unknown): void =>
    this.parts.system.logger.debug(
      "The index could not be written",
      { error: errorText(error) },
      STORAGE_LOG,
    );
}
