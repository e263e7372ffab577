import { RequestError } from "../api/request-error";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import type { Hub } from "../store/hub";
import { partitionOf } from "../store/keys";
import { sleep } from "../system/clock";
import { growingCache } from "../system/growing-cache";
import type { StartRequest, WaitOptions } from "./hub-requests";
import type { Started } from "./starts";
import { UsualDurations } from "./usual-durations";

const SHORTEST_PAUSE_MS = 10;
/** A waiter pauses for this share of the time that the run has taken, and so learns of its end at most that late. */
const PAUSE_SHARE = 0.25;
/** While the run is in this process, a waiter wakes only to see whether it still is. */
const LISTENING_PAUSE_MS = 250;
const DEFAULT_INTERVAL_MS = 1000;
/** How long a waiter trusts this process's worker to announce the end before it reads the row anyway. */
const TRUST_MS = 10_000;

interface Waiter {
  /** This process's worker is about to commit the end of a run, and then to write its row. */
  ended(run: RunStage): void;
  published(record: InstanceRecord): void;
}

interface Start {
  readonly name: string;
  readonly at: number;
  readonly mayRunHere: boolean;
}

/** A run ends once, and once more for each rewind. */
type RunStage = Pick<InstanceRecord, "runId" | "rewinds">;

/** Waits for instances to end: by ear when they run in this process, and otherwise by polling. */
export class Endings {
  private readonly waiters = new Map<string, Set<Waiter>>();
  /** This client's starts of the instances that it has not known to end. */
  private readonly starts = growingCache<Start>(1000);
  private readonly durations = new UsualDurations();

  constructor(
    private readonly hub: Hub,
    private readonly read: (instanceId: string) => Promise<InstanceRecord>,
  ) {
    hub.events.on("ending", (instanceId, { runId, rewinds }) => {
      for (const waiter of this.waiters.get(instanceId) ?? []) waiter.ended({ runId, rewinds });
    });
    hub.events.on("published", (record) => {
      if (!isFinal(record.status)) return;
      this.starts.delete(record.instanceId);
      for (const waiter of this.waiters.get(record.instanceId) ?? []) waiter.published(record);
    });
  }

  async whileStarting(
    instanceId: string,
    { name, inPlace }: StartRequest,
    start: Promise<Started>,
  ): Promise<Started> {
    const mayRunHere = inPlace === true || this.runsHere(instanceId);
    this.starts.set(instanceId, { name, at: this.hub.system.clock.elapsed(), mayRunHere });
    try {
      const started = await start;
      // Its run may have ended long ago, and then no worker announces it.
      if (started.isRepeat) this.starts.delete(instanceId);
      return started;
    } catch (error) {
      this.starts.delete(instanceId);
      throw error;
    }
  }

  /** Gives the final row, or the row as it stands at the timeout or on abort. It keeps to the first run it sees. */
  async wait(
    instanceId: string,
    { timeoutMs, intervalMs = DEFAULT_INTERVAL_MS, signal, runId }: WaitOptions,
  ): Promise<InstanceRecord> {
    const { clock } = this.hub.system;
    const deadline = clock.elapsed() + timeoutMs;
    let pause = new AbortController();
    const interrupt = (): void => pause.abort(null);
    const start = this.starts.get(instanceId);
    const since = start?.at ?? clock.elapsed();
    let knownAt = start?.mayRunHere ? since : -Infinity;
    const sleepUntil = (time: number): Promise<void> =>
      sleep(clock, Math.min(Math.min(time, deadline) - clock.elapsed(), intervalMs), pause.signal);
    // The reply to a row's write can be slow, so an end that is announced now may be older than this wait, and have
    // been followed by a rewind or another run. It counts only if the run was still under way during the wait.
    let underWay: RunStage | undefined;
    let heard: InstanceRecord | undefined;
    const stopListening = this.listen(instanceId, {
      ended(run) {
        if ((runId ?? run.runId) === run.runId) underWay = run;
      },
      published(record) {
        if (record.runId === underWay?.runId && record.rewinds === underWay.rewinds) heard ??= record;
        else knownAt = -Infinity;
        interrupt();
      },
    });
    signal?.addEventListener("abort", interrupt);
    try {
      const firstLookAt =
        start && !this.runsHere(instanceId) ? since + this.durations.soonestMs(start.name) : since;
      const isLookingLate = firstLookAt <= clock.elapsed();
      if (!isLookingLate && !signal?.aborted) await sleepUntil(firstLookAt);
      for (let unfinishedAt: number | undefined; !heard;) {
        pause = new AbortController();
        const isLast = signal?.aborted === true || clock.elapsed() >= deadline;
        if (isLast || !this.runsHere(instanceId) || clock.elapsed() - knownAt >= TRUST_MS) {
          const lookedAt = (knownAt = clock.elapsed());
          const record = await this.read(instanceId);
          if (heard) break;
          if ((runId ??= record.runId) !== record.runId) throw replaced(instanceId);
          if (isFinal(record.status)) this.starts.delete(instanceId);
          if (start && isFinal(record.status) && (unfinishedAt !== undefined || !isLookingLate))
            this.durations.note(start.name, unfinishedAt, lookedAt - since);
          if (isLast || isFinal(record.status)) return record;
          underWay = record;
          unfinishedAt = lookedAt - since;
        }
        const shortestMs = this.runsHere(instanceId) ? LISTENING_PAUSE_MS : SHORTEST_PAUSE_MS;
        await sleepUntil(clock.elapsed() + Math.max((clock.elapsed() - since) * PAUSE_SHARE, shortestMs));
      }
      return heard;
    } finally {
      stopListening();
      signal?.removeEventListener("abort", interrupt);
    }
  }

  private listen(instanceId: string, waiter: Waiter): () => void {
    const waiters = this.waiters.get(instanceId) ?? new Set();
    this.waiters.set(instanceId, waiters.add(waiter));
    return () => {
      waiters.delete(waiter);
      if (waiters.size === 0) this.waiters.delete(instanceId);
    };
  }

  private runsHere(instanceId: string): boolean {
    const { ownedHere, starters, settings } = this.hub;
    if (ownedHere.has(partitionOf(instanceId, settings.partitionCount))) return true;
    return Array.from(starters).some((starter) => starter.runsInPlace?.(instanceId));
  }
}

function replaced(instanceId: string): RequestError {
  return new RequestError(
    "conflict",
    `Another run took the ID '${instanceId}' before this one's end was read.`,
  );
}
