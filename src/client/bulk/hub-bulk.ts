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
import type { Page } from "../../storage/port";
import type { Hub } from "../../store/hub";
import { pLimit } from "../../system/concurrency";
import type { HubClient } from "../hub-client";
import { type InstanceQuery, needsIndex } from "../hub-listing";
import { purgeFinished } from "../purge";
import { checkReason, isRefusal, ofRun } from "../refusals";
import { type Outcome, Tally } from "./tally";
import { BULK_ACTIONS, narrowedFor, type Target } from "./targets";

export const BATCH_SIZE = 100;
/** Few enough that live work keeps most of the account's throughput. */
const PARALLEL_RUNS = 8;
/** The run id of a selected instance that was not counted, and so is to be skipped. */
const NO_RUN = "none";

export interface BulkJob extends BulkRunOptions {
  readonly action: BulkAction;
  readonly target: Target;
  /** Runs that started or ended later are left alone. So a rewound run that fails again is not rewound again. */
  readonly asOf: number;
  /** It stops before it would act on more runs. An older run can come to match a filter after the count. */
  readonly most?: number;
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
    return { count, run: (runOptions) => this.run({ ...runOptions, action, target, asOf, most: count }) };
  }

  /** One page of the count. */
  async count(
    action: BulkAction,
    filter: InstanceFilter,
    from: string | undefined,
  ): Promise<{ count: number; continuation?: string }> {
    const query = queryFor(action, filter);
    return query ? this.client.listing.count(query, from) : { count: 0 };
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
    const limit = pLimit(PARALLEL_RUNS);
    const acting = limit.map(batch.items, async (selected) => {
      if (mustStop()) return;
      try {
        const record = await this.runToActOn(selected, job);
        if (!record) tally.note("skipped");
        else if (tally.mayBegin(job.most)) tally.note(await this.actOn(record, job));
      } catch (error) {
        tally.noteFailure(selected.instanceId, error);
      }
      job.onProgress?.(tally.progress);
    });
    await acting.finally(() => limit.clearQueue());
    return tally.stopped === undefined ? batch.continuation : undefined;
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
  ): Promise<Page<SelectedInstance> | undefined> {
    if ("selection" in target) return { items: [...target.selection] };
    const query = queryFor(action, target.filter);
    const page = { input: false, output: false, pageSize: BATCH_SIZE, continuation };
    try {
      return query && (await this.client.listing.query({ ...query, ...page }));
    } catch (error) {
      if (!(error instanceof StorageError)) throw error;
      tally.stopForStorage(error);
      return undefined;
    }
  }

  /** The row is read afresh, since a listing may be behind it. */
  private async runToActOn(selected: SelectedInstance, job: BulkJob): Promise<InstanceRecord | undefined> {
    checkInstanceId(selected.instanceId);
    const record = await this.applicableRun(job.action, selected);
    return record && !this.isLater(record, job.asOf) ? record : undefined;
  }

  private async actOn(record: InstanceRecord, job: BulkJob): Promise<Outcome> {
    const { action, reason, recursive, force, asOf } = job;
    if (action === "purge") return this.purge(record, job);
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

  /** Not `client.purge`, which would terminate a run that has been rewound meanwhile. A changed row is judged again. */
  private async purge(record: InstanceRecord, job: BulkJob): Promise<Outcome> {
    if (await purgeFinished(this.hub, record)) return "done";
    const latest = await this.runToActOn(record, job);
    return latest ? this.purge(latest, job) : "skipped";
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

function queryFor(action: BulkAction, filter: InstanceFilter): InstanceQuery | undefined {
  const narrowed = narrowedFor(action, filter);
  if (action !== "purge") return narrowed && { ...narrowed, order: "any" };
  // Where it can, a purge reads the table, which already shows a run that its caller has just seen end.
  return narrowed && { ...narrowed, order: needsIndex(filter) ? "any" : "id", withHalfPurged: true };
}
