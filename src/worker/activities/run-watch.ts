import { isCancelled } from "../../model/cancelled-activities";
import { type InstanceRecord, isClaim, isOverForGood } from "../../model/instance-record";
import type { WorkItem } from "../../model/messages";
import type { Hub } from "../../store/hub";
import { sleep } from "../../system/clock";
import { growingCache } from "../../system/growing-cache";
import { cancelled, terminated } from "./run-activity";

/** How stale the knowledge that a run still wants its activities may be. */
const STATUS_LIFE_MS = 2000;
const STATUS_CHECK_MS = 2000;

type OfRun = Pick<WorkItem, "instanceId" | "runId">;

interface Entry {
  readonly readAt: number;
  row: Promise<InstanceRecord | undefined>;
}

/** Follows the runs of activities that belong to no live chain, since another worker may end those runs or cancel the tasks. */
export class RunWatch {
  private readonly rows = growingCache<Entry>(1000);
  private readonly watched = new Map<AbortController, WorkItem>();

  constructor(private readonly hub: Hub) {}

  /**
   * Whether the item's run is over for good, has been purged, or has lost its id to another. A run completes only after
   * all that it has not cancelled.
   */
  async isCalledOff(item: OfRun): Promise<boolean> {
    const record = await this.entryOf(item).row;
    // A purge deletes the history first, so a row that is gone without it was lost, and will be written again.
    if (!record)
      return (await this.hub.history.readHeadToDelete(item.instanceId)).ledger.run?.runId !== item.runId;
    // Microsoft's engine changes what stands for the run id at each `continueAsNew`.
    return record.runId === item.runId ? isOverForGood(record.status) : !record.inherited;
  }

  /** Whether the code has cancelled the item. Unlike one that is called off, it still needs an outcome. */
  async isCancelled(item: WorkItem): Promise<boolean> {
    return isCancelled((await this.entryOf(item).row)?.cancelled, item);
  }

  /** Changes the run's row. The items of one run take turns, so that few of them write. */
  async change(item: WorkItem, write: (record: InstanceRecord) => Promise<InstanceRecord>): Promise<void> {
    const entry = this.entryOf(item);
    entry.row = entry.row.then((row) => (row?.runId === item.runId && !isClaim(row) ? write(row) : row));
    await entry.row;
  }

  /** Takes note of a row that this process has just written. */
  readonly hear = (record: InstanceRecord): void => {
    const known = this.rows.peek(record.runId);
    if (known) known.row = Promise.resolve(record);
    if (!record.cancelled) return;
    for (const [abort, item] of this.watched)
      if (isCancelled(record.cancelled, item)) abort.abort(cancelled());
  };

  /** Fires `abort` if the item is cancelled or called off before `running` settles. Never rejects. */
  async abortIfCalledOff(item: WorkItem, abort: AbortController, running: Promise<unknown>): Promise<void> {
    const finished = new AbortController();
    this.watched.set(abort, item);
    void running.then(() => {
      this.watched.delete(abort);
      finished.abort(null);
    });
    for (;;) {
      await sleep(this.hub.system.clock, STATUS_CHECK_MS, finished.signal);
      if (finished.signal.aborted) return;
      // If storage is away, the next look may get through.
      if (await this.isCancelled(item).catch(() => false)) return abort.abort(cancelled());
      if (await this.isCalledOff(item).catch(() => false)) return abort.abort(terminated());
    }
  }

  /** A wide fan-out reads its row once for many items. */
  private entryOf({ instanceId, runId }: OfRun): Entry {
    const readAt = this.hub.system.clock.elapsed();
    const known = this.rows.get(runId);
    if (known && readAt - known.readAt < STATUS_LIFE_MS) return known;
    const entry = { readAt, row: this.hub.instances.get(instanceId) };
    this.rows.set(runId, entry);
    return entry;
  }
}
