import { RequestError } from "../api/request-error";
import { type InstanceRecord, isFinal, type RuntimeStatus } from "../model/instance-record";
import type { OrchestrationRun } from "../model/orchestration-run";
import { EMPTY_STREAM, endOf, type StreamState } from "../model/progress";
import type { Run } from "../model/run";
import type { Hub } from "../store/hub";
import { partitionOf } from "../store/keys";
import { existing } from "./refusals";
import { consistently } from "./statuses";

/** Between reads it pauses for a share of the time that the stream has been silent. */
const PAUSE = { share: 0.25, shortestMs: 100, longestMs: 2000 };
/** How long it trusts this process's worker to announce each commit before it reads anyway. */
const TRUST_MS = 10_000;

export interface StreamView {
  readonly stream: StreamState;
  /** Present once the status shows the end. The stream is then whole. */
  readonly end?: RuntimeStatus;
}

/** Follows one run's stream for all its watchers in this process: by ear if it runs here, and otherwise by polling. */
export class StreamFeed {
  readonly instanceId: string;
  readonly runId: string;
  /** Each is called when there may be something new. */
  readonly watchers = new Set<() => void>();
  private view: StreamView = { stream: EMPTY_STREAM };
  private looking: Promise<void> | undefined;
  private lookedAt = -Infinity;
  private grewAt: number;
  /** Until then, a nursery in any process may have the run. */
  private hasHistory = false;
  private readonly rewinds: number;

  constructor(
    private readonly hub: Hub,
    record: InstanceRecord,
    private readonly readRecord: () => Promise<InstanceRecord | undefined>,
  ) {
    this.instanceId = record.instanceId;
    this.runId = record.runId;
    this.rewinds = record.rewinds;
    this.grewAt = hub.system.clock.elapsed();
  }

  private get hasEnded(): boolean {
    return this.view.end !== undefined;
  }

  /** A watcher that hears nothing asks again after this long. */
  get pauseMs(): number {
    return Math.min(this.msUntilLook, PAUSE.longestMs);
  }

  /** Whether it will do for a new watcher, who must not be told of an end that a rewind has undone. */
  follows({ runId, rewinds }: InstanceRecord): boolean {
    return runId === this.runId && rewinds === this.rewinds && !this.hasEnded;
  }

  /** Reads storage only if that is due. */
  async current(): Promise<StreamView> {
    if (!this.hasEnded && this.msUntilLook <= 0)
      this.looking ??= this.look().finally(() => (this.looking = undefined));
    await this.looking;
    return this.view;
  }

  /** Takes a commit of this process's worker. */
  hear(run: Run): void {
    if (run.runId !== this.runId) this.doubt();
    else if (run.kind === "orchestration" && !this.hasEnded) this.note(run);
  }

  /** Has the next `current` read storage. */
  doubt(): void {
    this.lookedAt = -Infinity;
    for (const wake of this.watchers) wake();
  }

  private get msUntilLook(): number {
    const { ownedHere, settings, system } = this.hub;
    const silentMs = this.lookedAt - this.grewAt;
    const runsHere = this.hasHistory && ownedHere.has(partitionOf(this.instanceId, settings.partitionCount));
    const pauseMs = runsHere
      ? TRUST_MS
      : Math.min(Math.max(silentMs * PAUSE.share, PAUSE.shortestMs), PAUSE.longestMs);
    return Math.max(this.lookedAt + pauseMs - system.clock.elapsed(), 0);
  }

  /** While the run is under way, this is one request. */
  private async look(): Promise<void> {
    this.lookedAt = this.hub.system.clock.elapsed();
    try {
      const run = await this.readRun();
      const end = run && !run.end ? undefined : await this.endAfter(run);
      if (end) this.view = { stream: this.view.stream, end };
    } catch (error) {
      this.lookedAt = -Infinity;
      throw error;
    }
  }

  /** It waits for the status, so that whoever has seen the stream end also finds the run finished. */
  private async endAfter(seen: OrchestrationRun | undefined): Promise<RuntimeStatus | undefined> {
    const record = await this.readRecord();
    if (seen && !this.isOwn(record)) return seen.status;
    const { status, rewinds } = this.own(record);
    if (!isFinal(status)) return undefined;
    if (seen?.rewinds === rewinds) return status;
    // It has ended since its ledger was read, or else has none, as when Microsoft's engine ran it.
    const run = await this.readRun();
    if (!run) this.own(await this.readRecord());
    return !run || run.end ? status : undefined;
  }

  private isOwn(record: InstanceRecord | undefined): boolean {
    return record?.runId === this.runId && !record.purging;
  }

  private own(found: InstanceRecord | undefined): InstanceRecord {
    const record = existing(this.instanceId, found);
    if (this.isOwn(record)) return record;
    const message = `Another run took the ID '${this.instanceId}' before this one's progress was read to its end.`;
    throw new RequestError("conflict", message);
  }

  private async readRun(): Promise<OrchestrationRun | undefined> {
    const { run } = (await consistently(() => this.hub.history.readHead(this.instanceId))).ledger;
    if (run?.kind !== "orchestration" || run.runId !== this.runId) return undefined;
    this.note(run);
    return run;
  }

  /** A slow read can be older than what has been heard meanwhile. */
  private note({ stream }: OrchestrationRun): void {
    this.hasHistory = true;
    if (!stream || endOf(stream.tail) <= endOf(this.view.stream.tail)) return;
    this.view = { stream };
    this.grewAt = this.hub.system.clock.elapsed();
    for (const wake of this.watchers) wake();
  }
}
