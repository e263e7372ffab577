import { isEntityInstanceId } from "../../model/entity-protocol";
import type { HistoryEvent, Payload } from "../../model/history";
import type { InstanceDraft, InstanceRecord } from "../../model/instance-record";
import type { Ledger, Run } from "../../model/ledger";
import { StorageError, tolerating } from "../../storage/errors";
import { unlessDamaged } from "../../store/damage";
import { emptyHead, type Head, type HistoryChange } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import { readUnlessLate } from "../../store/late-claims";
import { readInStep } from "./read-in-step";

/** `ExecutionStarted` follows the first `OrchestratorStarted`. */
const EVENTS_UP_TO_THE_START = 2;
const UPDATED_TIME_LAG_MS = 5000;
const SENDS_PER_ROUND = 256;

/** One instance's sentinel and Instances row as this worker last saw them, and its writes to both. */
export class StoredInstance {
  /** What the history would take in memory, which stands in for the size of the suspended code. */
  bytes = 0;

  /** The sentinel lists messages, whether or not they have been sent since. */
  private hasStoredOutbox: boolean;
  private unpublishedInput: { readonly executionId: string; readonly input: Payload } | undefined;

  private constructor(
    private readonly hub: Hub,
    private head: Head,
    public record: InstanceRecord | undefined,
  ) {
    this.hasStoredOutbox = head.ledger.outbox.length > 0;
  }

  /** Gives `known` itself if nobody has written the sentinel since. */
  static async read(hub: Hub, instanceId: string, known?: StoredInstance): Promise<StoredInstance> {
    const { head, record } = await readInStep(hub, instanceId);
    const instance = known && known.head.etag === head.etag ? known : new StoredInstance(hub, head, record);
    instance.record = record;
    return instance;
  }

  /** Reads nothing. If the id has a history after all, the first commit is refused. */
  static claimed(hub: Hub, claim: InstanceRecord): StoredInstance {
    return new StoredInstance(hub, emptyHead(claim.instanceId), claim);
  }

  get instanceId(): string {
    return this.head.instanceId;
  }

  get ledger(): Ledger {
    return this.head.ledger;
  }

  get hasHistory(): boolean {
    return this.head.etag !== undefined;
  }

  get length(): number {
    return this.head.length;
  }

  /** The run in the ledger, unless its id has been purged or given to another. */
  get currentRun(): Run | undefined {
    const { run } = this.ledger;
    if (isEntityInstanceId(this.instanceId)) return run;
    return this.record?.runId === run?.runId && !this.record?.purging ? run : undefined;
  }

  /** Whether the Instances row is out of date by more than a few seconds of `lastUpdatedTime`. */
  get hasNewsToPublish(): boolean {
    const { record, currentRun: run } = this;
    if (!record || !run) return true;
    return (
      record.status !== run.status ||
      record.executionId !== run.executionId ||
      record.customStatus !== run.customStatus ||
      String(record.waitingFor) !== String(this.waitingFor(run)) ||
      run.updatedAt - record.updatedAt >= UPDATED_TIME_LAG_MS
    );
  }

  async readEvents(): Promise<HistoryEvent[]> {
    const { events, bytes } = await this.hub.history.readEvents(this.head);
    this.bytes = bytes;
    return events;
  }

  async commit(change: HistoryChange): Promise<void> {
    this.ledger.commit++;
    const { head, bytes } = await this.hub.history.commit(this.head, change);
    this.head = head;
    this.hasStoredOutbox = this.ledger.outbox.length > 0;
    this.bytes = (change.restart ? 0 : this.bytes) + bytes;
    const start = change.events[EVENTS_UP_TO_THE_START - 1];
    if (start?.type === "ExecutionStarted") this.unpublishedInput = start;
  }

  /** A crash during or after this sends the messages again, and their receivers know them for duplicates. */
  async sendOutbox(): Promise<void> {
    const { outbox } = this.ledger;
    let sent = 0;
    try {
      for (; sent < outbox.length; sent += SENDS_PER_ROUND)
        await this.hub.queues.send(outbox.slice(sent, sent + SENDS_PER_ROUND));
      this.ledger.outbox = [];
    } catch (error) {
      // Without a note of how far it got, a wide fan-out on a throttled account might never get through.
      this.ledger.outbox = outbox.slice(sent);
      if (sent > 0)
        await tolerating(this.hub.history.commit(this.head, { events: [] }), "conflict", "notFound");
      throw error;
    }
  }

  /** Records that the outbox has gone, so that it is not sent again after its receivers have forgotten it. */
  async clearStoredOutbox(): Promise<void> {
    if (!this.hasStoredOutbox || this.ledger.outbox.length > 0) return;
    this.head = (await this.hub.history.commit(this.head, { events: [] })).head;
    this.hasStoredOutbox = false;
  }

  /**
   * For a worker that cannot run the instance. What a dead worker left in the outbox must go now, since by the
   * time that a suitable worker comes, the receivers may have forgotten a first copy.
   */
  async sendWhatWasLeft(): Promise<void> {
    await this.sendOutbox();
    await this.clearStoredOutbox();
  }

  /** Brings the Instances row up to date, never back. A crash before this leaves it to the anchor. */
  async publish(): Promise<void> {
    for (let run = this.currentRun; run && this.isRecordBehind(run); run = this.currentRun) {
      const write = this.hub.instances.write(await this.summary(run), this.record);
      this.record =
        (await tolerating(write, "conflict", "notFound")) ??
        (await readUnlessLate(this.hub, this.instanceId));
      if (!this.record && !isEntityInstanceId(this.instanceId)) await this.restoreRowIfLost(run);
      if (this.record?.runId === run.runId) this.hub.events.emit("published", this.record);
    }
    this.unpublishedInput = undefined;
  }

  /** Fails with `conflict` unless the run that was just begun still holds its id. */
  async confirmClaim(): Promise<void> {
    const { run, outbox } = this.ledger;
    if (!run) return;
    if (run.end && outbox.length > 0) this.record = await readUnlessLate(this.hub, this.instanceId);
    else await this.publish();
    await this.reconcileWithRow();
    if (!this.currentRun) throw new StorageError("conflict", "The id has been given to another run.");
  }

  /** Fails with `conflict` if the Instances row is from commits that this worker has not seen. */
  async checkNotOvertaken(): Promise<void> {
    const { record, ledger, head } = this;
    if (!record || (record.runId === ledger.run?.runId && record.commit <= ledger.commit)) return;
    if ((await this.hub.history.readHead(this.instanceId)).etag === head.etag) return;
    throw new StorageError("conflict", "Another worker has run the instance.");
  }

  /** Restores a row that was lost, or removes a history that a slow worker began after its run had been purged. */
  async reconcileWithRow(): Promise<void> {
    const { record, ledger } = this;
    if (!ledger.run || this.currentRun) return;
    if (!record && (await this.restoreRowIfLost(ledger.run))) return;
    // A run that really came before the row's has a lower generation.
    const mayBePredecessor =
      ledger.commit > 1 || ledger.run.generation < (record?.generation ?? 0) || record?.inherited;
    if (record && !record.purging && mayBePredecessor) return;
    // A crash here leaves rows for the next load of the instance to erase.
    await this.hub.history.erase(this.head);
    throw new StorageError("conflict", "The instance has been purged.");
  }

  /** A purge erases the history before the row, so only a slow worker's first commit can outlive both. */
  private async hasLostItsRow(run: Run): Promise<boolean> {
    const { history, notes, names } = this.hub;
    const tableLostAt = async (): Promise<number> =>
      (await notes.get("lostResource", names.instancesTable))?.foundAt ?? -Infinity;
    const wasConfirmed = this.ledger.commit > 1 || run.createdAt < (await tableLostAt());
    return wasConfirmed && (await history.readHead(this.instanceId)).etag === this.head.etag;
  }

  private async restoreRowIfLost(run: Run): Promise<boolean> {
    if (!(await this.hasLostItsRow(run))) return false;
    const { instances, system } = this.hub;
    system.logger.warn("The status of an instance was deleted, and is written again", {
      instanceId: this.instanceId,
    });
    // A final row permits a purge. A crash before it leaves the message that led here.
    await this.sendOutbox();
    this.record = await instances.write(await this.summary(run), undefined);
    return true;
  }

  private isRecordBehind(run: Run): boolean {
    return !this.record || (this.record.rewinds <= run.rewinds && this.record.commit < this.ledger.commit);
  }

  private async summary(run: Run): Promise<InstanceDraft> {
    return {
      instanceId: this.instanceId,
      runId: run.runId,
      executionId: run.executionId,
      generation: run.generation,
      rewinds: run.rewinds,
      commit: this.ledger.commit,
      name: run.name,
      version: run.version,
      app: run.app,
      status: run.status,
      input: await this.input(run),
      output: run.output,
      customStatus: run.customStatus,
      waitingFor: this.waitingFor(run),
      parent: run.parent,
      sourceInstanceId: run.sourceInstanceId,
      traceParent: run.traceParent,
      createdAt: run.createdAt,
      updatedAt: run.updatedAt,
      completedAt: run.end?.at,
      startAt: run.startAt,
    };
  }

  private waitingFor({ waitingFor, end }: Run): readonly string[] {
    const awaitsPredecessor = this.ledger.order.early.length > 0 && !end;
    return awaitsPredecessor ? [...waitingFor, "a message sent before one that has arrived"] : waitingFor;
  }

  private async input({ executionId, opening }: Run): Promise<Payload> {
    if (this.record?.executionId === executionId) return this.record.input;
    if (opening) return opening.input;
    if (this.unpublishedInput?.executionId === executionId) return this.unpublishedInput.input;
    const start = await unlessDamaged(this.hub.history.readEvents(this.head, 0, EVENTS_UP_TO_THE_START));
    return start?.events.find((event) => event.type === "ExecutionStarted")?.input;
  }
}
