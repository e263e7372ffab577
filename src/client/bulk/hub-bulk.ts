import type {
  BulkAction,
  BulkPlan,
  BulkPlanOptions,
  BulkReport,
  BulkRunOptions,
  SelectedInstance,
} from "../../api/bulk";
import { checkInstanceId } from "../../api/ids";
import { claimTime } from "../../model/claims";
import type { InstanceFilter } from "../../model/instance-filter";
import type { InstanceRecord } from "../../model/instance-record";
import { StorageError } from "../../storage/errors";
import type { Hub } from "../../store/hub";
import { pLimit } from "../../system/concurrency";
import type { HubClient } from "../hub-client";
import { purgeFinished } from "../purge";
import { checkReason, isRefusal, ofRun } from "../refusals";
import { type Batch, nextMatches } from "./matches";
import { type Outcome, Tally } from "./tally";
import { BULK_ACTIONS, narrowedFor, type Target } from "./targets";

/** Few enough that live work keeps most of the account's throughput. */
const PARALLEL_RUNS = 8;
/** The run id of a selected instance that was not counted, and so is to be skipped. */
const NO_RUN = "none";

export interface BulkJob extends BulkRunOptions {
  readonly action: BulkAction;
  readonly target: Target;
  /** Runs that started or ended later are left alone. So a rewound run that fails again is not rewound again. */
  readonly asOf: number;
}

/** One action on many runs. It keeps nothing in storage, so a job that is cut short is simply run again. */
export class HubBulk {
  constructor(
    private readonly hub: Hub,
    private readonly client: HubClient,
  ) {}

  now(): number {
    return this.hub.system.clock.now();
  }

  async plan(action: BulkAction, given: Target, options: BulkPlanOptions = {}): Promise<BulkPlan> {
    const asOf = this.now();
    const { count, target } =
      "filter" in given
        ? { count: await this.countAll(action, given.filter, options), target: given }
        : await this.pin(action, given.selection, options);
    return { count, run: (runOptions) => this.run({ ...runOptions, action, target, asOf }) };
  }

  /** One page of the count. */
  async count(
    action: BulkAction,
    filter: InstanceFilter,
    from: string | undefined,
  ): Promise<{ count: number; continuation?: string }> {
    const narrowed = narrowedFor(action, filter);
    return narrowed ? this.client.listing.count(narrowed, from) : { count: 0 };
  }

  async run(job: BulkJob): Promise<BulkReport> {
    const tally = new Tally();
    let continuation: string | undefined;
    do continuation = await this.runBatch(job, tally, continuation);
    while (continuation !== undefined);
    return tally.report;
  }

  /** Acts on a selection, or on one page of a filter's matches. Gives the continuation, unless the job is over. */
  async runBatch(job: BulkJob, tally: Tally, from: string | undefined): Promise<string | undefined> {
    checkReason(job.reason);
    const mustStop = (): boolean => {
      if (job.signal?.aborted) tally.stopped ??= "It was aborted.";
      return tally.stopped !== undefined;
    };
    const batch = mustStop() ? undefined : await this.find(job, tally, from);
    if (!batch) return undefined;
    const doneBefore = tally.progress.done;
    const limit = pLimit(PARALLEL_RUNS);
    const acting = limit.map(batch.runs, async (selected) => {
      if (mustStop()) return;
      try {
        const outcome = await this.actOn(selected, job);
        if (outcome === "skipped" && batch.isLaterPass) return;
        tally.note(outcome);
      } catch (error) {
        tally.noteFailure(selected.instanceId, error);
      }
      job.onProgress?.(tally.progress);
    });
    await acting.finally(() => limit.clearQueue());
    return tally.stopped === undefined ? batch.next?.(tally.progress.done > doneBefore) : undefined;
  }

  private async countAll(
    action: BulkAction,
    filter: InstanceFilter,
    { signal, onProgress }: BulkPlanOptions,
  ): Promise<number> {
    let count = 0;
    let continuation: string | undefined;
    do {
      signal?.throwIfAborted();
      const page = await this.count(action, filter, continuation);
      count += page.count;
      continuation = page.continuation;
      onProgress?.(count);
    } while (continuation !== undefined);
    return count;
  }

  /** Counts a selection, and holds each of its ids to the run that has it now. */
  private async pin(
    action: BulkAction,
    given: readonly SelectedInstance[],
    { signal, onProgress }: BulkPlanOptions,
  ): Promise<{ count: number; target: Target }> {
    for (const { instanceId } of given) checkInstanceId(instanceId);
    let count = 0;
    const limit = pLimit(PARALLEL_RUNS);
    const pinning = limit.map(given, async (selected) => {
      signal?.throwIfAborted();
      const record = await this.applicableRun(action, selected);
      if (record) count++;
      onProgress?.(count);
      return { instanceId: selected.instanceId, runId: record?.runId ?? NO_RUN };
    });
    const selection = await pinning.finally(() => limit.clearQueue());
    return { count, target: { selection } };
  }

  private async find(
    { action, target }: BulkJob,
    tally: Tally,
    continuation: string | undefined,
  ): Promise<Batch | undefined> {
    if ("selection" in target) return { runs: target.selection };
    const sources = { listing: this.client.listing, clock: this.hub.system.clock };
    try {
      return await nextMatches(sources, action, target.filter, continuation);
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      tally.stopForStorage(error);
      return undefined;
    }
  }

  private async actOn(selected: SelectedInstance, job: BulkJob): Promise<Outcome> {
    const { action, reason, recursive, force, asOf } = job;
    checkInstanceId(selected.instanceId);
    // The row is read afresh, since a listing may be behind it.
    const record = await this.applicableRun(action, selected);
    if (!record || this.isLater(record, asOf)) return "skipped";
    // Not `client.purge`, which would terminate a run that has been rewound meanwhile. A changed row is judged again.
    if (action === "purge") return (await purgeFinished(this.hub, record)) ? "done" : this.actOn(record, job);
    if (action === "rewind" && (await this.isForParentToRewind(record, asOf))) return "leftToParent";
    try {
      await this.client[action](record.instanceId, reason, { runId: record.runId, recursive, force });
      return "done";
    } catch (error) {
      if (isRefusal(error, "notFound") || isRefusal(error, "finished")) return "skipped";
      if (isRefusal(error, "conflict") && !(await this.applicableRun(action, record))) return "skipped";
      throw error;
    }
  }

  private async applicableRun(
    action: BulkAction,
    { instanceId, runId }: SelectedInstance,
  ): Promise<InstanceRecord | undefined> {
    const record = ofRun(await this.hub.instances.get(instanceId), runId);
    if (!record || (record.purging && action !== "purge")) return undefined;
    return BULK_ACTIONS[action].statuses.includes(record.status) ? record : undefined;
  }

  /** `createdAt` is that of the latest `continueAsNew`. A run whose id has no time began before the hub left format 1. */
  private isLater({ runId, createdAt, completedAt }: InstanceRecord, asOf: number): boolean {
    const startedAt = claimTime(runId) ?? (this.hub.format.version === 1 ? createdAt : -Infinity);
    return Math.max(startedAt, completedAt ?? -Infinity) > asOf;
  }

  /** A parent that is rewound after its child would find that no longer failed, and run it again from the start. */
  private async isForParentToRewind({ parent: link }: InstanceRecord, asOf: number): Promise<boolean> {
    const parent = link && (await this.hub.instances.get(link.instanceId));
    if (!parent || parent.executionId !== link.executionId) return false;
    return parent.status === "Failed" || (parent.rewinds > 0 && parent.updatedAt >= asOf);
  }
}
