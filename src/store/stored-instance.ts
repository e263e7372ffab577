import { invariant } from "../api/invariant";
import { shownInRow } from "../model/cancelled-activities";
import type { HistoryEvent, Payload } from "../model/history";
import { entryOf } from "../model/index-entry";
import { type InstanceDraft, type InstanceRecord, isClaim, summaryOf } from "../model/instance-record";
import type { Ledger } from "../model/ledger";
import { hasEarlyMessages } from "../model/message-order";
import { withPermitWaits } from "../model/orchestration-run";
import type { Run } from "../model/run";
import { withoutAnchor } from "../step/anchors";
import type { Commit, Inbound, Instance } from "../step/step";
import { StorageError, tolerating } from "../storage/errors";
import { DamageError, unlessDamaged } from "./damage";
import type { Head } from "./history-store";
import type { Hub } from "./hub";
import { readUnlessLate } from "./late-claims";
import { OrderRows } from "./order-rows";
import type { Urgency } from "./run-index/run-index";

/** `ExecutionStarted` follows the first `OrchestratorStarted`. */
const EVENTS_UP_TO_THE_START = 2;
const UPDATED_TIME_LAG_MS = 5000;
const SENDS_PER_ROUND = 256;

/** One instance's sentinel and Instances row as this process last saw them, and its writes to both. */
export class StoredInstance<KindOfRun extends Run = Run> implements Instance<KindOfRun> {
  /** What the history would take in memory, which stands in for the size of the suspended code. */
  bytes = 0;
  record: InstanceRecord | undefined;
  /** The sentinel lists messages, whether or not they have been sent since. */
  private hasStoredOutbox: boolean;
  private readonly orderRows: OrderRows;
  /** The latest row that the index is known to show. */
  private indexed: Pick<InstanceRecord, "runId" | "revision"> | undefined;
  private unpublishedInput: { readonly executionId: string; readonly input: Payload } | undefined;

  constructor(
    protected readonly hub: Hub,
    /** Its ledger may be ahead of the stored one: without a sent outbox or a finished anchor, or with recalled marks. */
    protected head: Head,
    record?: InstanceRecord,
  ) {
    this.record = record;
    this.orderRows = new OrderRows(hub, head.instanceId);
    this.hasStoredOutbox = head.ledger.outbox.length > 0;
  }

  get instanceId(): string {
    return this.head.instanceId;
  }

  get ledger(): Ledger<KindOfRun> {
    return this.head.ledger as Ledger<KindOfRun>;
  }

  get run(): KindOfRun | undefined {
    return this.ledger.run;
  }

  get hasHistory(): boolean {
    return this.head.etag !== undefined;
  }

  get historyLength(): number {
    return this.head.length;
  }

  /** A ledger can show that the format has risen before this process has heard of it. */
  get hubFormat(): number {
    return Math.max(this.hub.format.version, this.head.ledger.needsFormat ?? 1);
  }

  /** Whether the Instances row is out of date by more than a few seconds of `lastUpdatedTime`. */
  get hasNewsToPublish(): boolean {
    const { record, run } = this;
    if (!record || !run) return true;
    return (
      record.status !== run.status ||
      record.executionId !== run.executionId ||
      record.customStatus !== run.customStatus ||
      JSON.stringify(record.tags) !== JSON.stringify(run.tags) ||
      this.hasUnpublishedCancellations ||
      String(record.waitingFor) !== String(this.waitingFor(run)) ||
      run.updatedAt - record.updatedAt >= UPDATED_TIME_LAG_MS
    );
  }

  get hasUnpublishedCancellations(): boolean {
    return JSON.stringify(this.record?.cancelled) !== JSON.stringify(shownInRow(this.run?.cancelled));
  }

  get isIndexed(): boolean {
    const { record, indexed } = this;
    return !entryOf(record) || (record?.runId === indexed?.runId && record?.revision === indexed?.revision);
  }

  /** Reads both rows, and says whether another writer has been at the sentinel. */
  async read(): Promise<"unchanged" | "changed"> {
    const { head, record } = await this.readTogether();
    this.record = record;
    if (head.etag === this.head.etag) return "unchanged";
    this.head = head;
    this.orderRows.reset();
    this.hasStoredOutbox = head.ledger.outbox.length > 0;
    this.bytes = 0;
    this.unpublishedInput = undefined;
    return "changed";
  }

  /** Reads what a step must know to tell whether these are new. */
  async readFor(inbound: readonly Inbound[]): Promise<void> {
    if (this.hubFormat === 1) return;
    const ledger = await this.orderRows.recall(this.head, inbound);
    this.head = { ...this.head, ledger };
  }

  /** Fails with `conflict` if another writer has been at the sentinel. */
  checkUnchanged(): Promise<void> {
    return this.orderRows.checkUnchanged(this.head);
  }

  async readEvents(): Promise<HistoryEvent[]> {
    const { events, bytes } = await this.hub.history.readEvents(this.head);
    this.bytes = bytes;
    return events;
  }

  /** The one door through which an instance changes. When it fails, the commit may still have landed. */
  async commit(decided: Commit): Promise<void> {
    const commit = this.hubFormat === 1 ? decided : await this.orderRows.moveOut(this.ledger, decided);
    const { ledger, restart, events } = commit;
    const { head, bytes } = await this.hub.history.commit({ ...this.head, ledger }, commit);
    this.head = head;
    this.orderRows.reset();
    this.hasStoredOutbox = ledger.outbox.length > 0;
    this.bytes = (restart ? 0 : this.bytes) + bytes;
    const start = events[EVENTS_UP_TO_THE_START - 1];
    if (start?.type === "ExecutionStarted") this.unpublishedInput = start;
  }

  /** For after the id's first commit, which nothing fences. Fails with `conflict` if it must not be acted on. */
  async confirmFirstCommit(): Promise<void> {}

  /** A crash during or after this sends the messages again, and their receivers know them for duplicates. */
  async sendOutbox(): Promise<void> {
    const { ledger } = this;
    let sent = 0;
    try {
      for (; sent < ledger.outbox.length; sent += SENDS_PER_ROUND)
        await this.hub.queues.send(ledger.outbox.slice(sent, sent + SENDS_PER_ROUND));
    } catch (error) {
      // Without a note of how far it got, a wide fan-out on a throttled account might never get through.
      const rest = { ...ledger, outbox: ledger.outbox.slice(sent) };
      if (sent > 0) await tolerating(this.commit({ ledger: rest, events: [] }), "conflict", "notFound");
      throw error;
    }
    if (sent > 0) this.head = { ...this.head, ledger: { ...ledger, outbox: [] } };
  }

  /** Records that the outbox has gone, so that it is not sent again after its receivers have forgotten it. */
  async clearStoredOutbox(): Promise<void> {
    const { ledger } = this;
    if (this.hasStoredOutbox && ledger.outbox.length === 0) await this.commit({ ledger, events: [] });
  }

  /** It costs no write: the stored ledger keeps the anchor until the next commit. */
  forgetAnchor(anchorId: string): void {
    this.head = { ...this.head, ledger: withoutAnchor(this.ledger, anchorId) };
  }

  /** A5: brings the Instances row up to date, never back. A crash before this leaves it to the anchor. */
  async publish(): Promise<void> {
    for (let { run } = this; run && this.isRecordBehind(run); run = this.run) {
      // Only the write's conflict is cured by another try. One while reading means that the history was replaced.
      const write = this.hub.instances.publish(await this.summary(run), this.record);
      this.record =
        (await tolerating(write, "conflict", "notFound")) ??
        (await readUnlessLate(this.hub, this.instanceId));
      if (!this.record) await this.restoreRowIfLost(run);
      if (this.record?.runId === run.runId) this.hub.events.emit("published", this.record);
    }
    this.unpublishedInput = undefined;
  }

  /** I1. Resolves once the index shows the row, whoever wrote it. A crash before that leaves it to the anchor. */
  async index(urgency: Urgency): Promise<void> {
    const { record } = this;
    if (!record || this.isIndexed) return;
    await this.hub.index.store(record, urgency);
    this.indexed = { runId: record.runId, revision: record.revision };
  }

  protected readHead(): Promise<Head> {
    return this.hub.history.readHead(this.instanceId);
  }

  /** Whether the row stands for a history that is not there. */
  protected lacksHistory(_record: InstanceRecord, head: Head): boolean {
    return head.etag === undefined;
  }

  /** An id that needs no claim has its row written by the next try. */
  protected async restoreRowIfLost(_run: Run): Promise<unknown> {
    return undefined;
  }

  protected async summary(run: Run): Promise<InstanceDraft> {
    const { instanceId, ledger } = this;
    invariant(!run.end || ledger.outbox.length === 0, "a final status comes after every owed message");
    const [input, waitingFor] = [await this.input(run), this.waitingFor(run)];
    return {
      instanceId,
      commit: ledger.commit,
      input,
      completedAt: run.end?.at,
      ...summaryOf(run),
      cancelled: shownInRow(run.cancelled),
      waitingFor,
    };
  }

  /**
   * No transaction joins the sentinel and the Instances row. Where they disagree, one may just be the older
   * reading, and a message would be dropped as unwanted or a live history taken for a purged one.
   * Fails with a `DamageError` if the row stands for a history that is not there.
   */
  private async readTogether(): Promise<{ head: Head; record: InstanceRecord | undefined }> {
    const { hub, instanceId } = this;
    const { history, instances, names } = hub;
    let [head, record] = await Promise.all([this.readHead(), readUnlessLate(hub, instanceId)]);
    while (!agree(head, record)) {
      if (head.ledger.run) record = await readUnlessLate(hub, instanceId);
      // A claim is ahead of the history by nature, and a commit under the sentinel's ETag will test the rest.
      if (!record || isClaim(record) || agree(head, record)) break;
      const latest = await history.readHead(instanceId);
      if (latest.etag === head.etag) break;
      head = latest;
    }
    const isWhole = !record || record.purging || record.inherited || !this.lacksHistory(record, head);
    if (isWhole) return { head, record };
    const isUnchanged =
      (await history.readHead(instanceId)).etag === head.etag &&
      (await instances.get(instanceId))?.etag === record?.etag;
    throw isUnchanged
      ? new DamageError(`The history of '${instanceId}' is missing from ${names.historyTable}.`)
      : new StorageError("conflict", "The instance changed while it was being read.");
  }

  private isRecordBehind(run: Run): boolean {
    return !this.record || (this.record.rewinds <= run.rewinds && this.record.commit < this.ledger.commit);
  }

  private waitingFor(run: Run): readonly string[] {
    const waitingFor = run.kind === "orchestration" ? withPermitWaits(run) : run.waitingFor;
    const awaitsPredecessor = hasEarlyMessages(this.ledger.order) && !run.end;
    return awaitsPredecessor ? [...waitingFor, "a message sent before one that has arrived"] : waitingFor;
  }

  private async input(run: Run): Promise<Payload> {
    if (this.record?.executionId === run.executionId) return this.record.input;
    if ("opening" in run && run.opening) return run.opening.input;
    if (this.unpublishedInput?.executionId === run.executionId) return this.unpublishedInput.input;
    const start = await unlessDamaged(this.hub.history.readEvents(this.head, 0, EVENTS_UP_TO_THE_START));
    return start?.events.find((event) => event.type === "ExecutionStarted")?.input;
  }
}

function agree({ ledger: { run } }: Head, record: InstanceRecord | undefined): boolean {
  return run?.runId === record?.runId && !(record && isClaim(record));
}
