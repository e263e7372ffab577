import { MAX_RECEIVE_COUNT } from "../storage/limits";
import type { HubAccess } from "../store/hub";
import { pLimit } from "../system/concurrency";
import type { WakeQueue, WakeReason } from "./wake-queue";

type ParkedReason = "scale" | "keep";

/** Few, since only the host knows for sure how many fill it. */
const MOST_WAKES_TO_FILL = 4;
const SENDS_AT_ONCE = 16;
/** Keeps one round short. The next one sends the rest. */
const MOST_WAKES_PER_ROUND = 512;

/**
 * Steers the platform's scaler. That wants one instance for every `batchSize + newBatchThreshold` wakes, those in
 * progress included, but none at all unless a wake is visible. And a host takes visible wakes until it runs more
 * than `newBatchThreshold`. So pumps fill their hosts by parking wakes, whose invocations then do not return,
 * and one of them tops the queue up.
 */
export class Vote {
  private readonly parked: Record<ParkedReason, (() => void)[]> = { scale: [], keep: [] };
  private readonly wakesPerInstance: number;

  constructor(
    private readonly hub: HubAccess,
    private readonly wakes: WakeQueue,
  ) {
    const { batchSize, newBatchThreshold } = hub.settings.hostQueues;
    this.wakesPerInstance = batchSize + newBatchThreshold;
  }

  hasParked(reason: ParkedReason): boolean {
    return this.parked[reason].length > 0;
  }

  /** Resolves when the wake's invocation may return. A worker that `isAlone` is sent no more than fill its host. */
  park(reason: WakeReason, isAlone: boolean): Promise<void> {
    // The run's carrier makes one more. Any beyond that would leave no room under the vote for a visible wake.
    const isNeeded = isAlone || this.parked.keep.length < this.hub.settings.hostQueues.newBatchThreshold;
    if (reason !== "scale" && !(reason === "keep" && isNeeded)) return Promise.resolve();
    return new Promise((resolve) => this.parked[reason].push(resolve));
  }

  release(reason: ParkedReason): void {
    for (const release of this.parked[reason].splice(0)) release();
  }

  async askForWorkers(running: number, wanted: number): Promise<void> {
    // Growing by steps stops a burst of quick work from starting instances that would find nothing left.
    const target = Math.min(wanted, 2 * running + 2);
    const missing = target * this.wakesPerInstance - (await this.wakes.queue.length());
    if (missing <= 0) return;
    this.hub.system.logger.info("Asking for more instances", { running, target });
    await this.send("scale", missing);
  }

  /**
   * Fills this host a little at a time until a wake stays visible, which is the least that keeps an instance. Gives
   * how many more than that are visible, or undefined if the wakes that others hide leave no room.
   */
  async keepOne(): Promise<number | undefined> {
    const { queue } = this.wakes;
    const visible = (await queue.peek(MAX_RECEIVE_COUNT)).length;
    if (visible > 0) return visible - 1;
    const missing = Math.max(this.hub.settings.hostQueues.newBatchThreshold - this.parked.keep.length, 0) + 1;
    // A sender's wake must fit in too.
    if ((await queue.length()) + missing >= this.wakesPerInstance) return undefined;
    await this.send("keep", Math.min(missing, MOST_WAKES_TO_FILL));
    return 0;
  }

  /** Has the scaler go on wanting `count` instances, which are two or more. */
  async keepWorkers(count: number): Promise<void> {
    const { queue } = this.wakes;
    const [length, visible] = await Promise.all([queue.length(), queue.peek(1)]);
    // What dead or draining instances hide can make up the length, with nothing visible.
    const needsOneMore = visible.length === 0 && length < count * this.wakesPerInstance;
    await this.send("keep", Math.max(this.lengthToKeep(count) - length, needsOneMore ? 1 : 0));
  }

  /** Full hosts take no wakes, so those for new work would pile up and raise the vote. */
  async countSurplus(count: number): Promise<number> {
    const { queue } = this.wakes;
    const excess = (await queue.length()) - this.lengthToKeep(count);
    return excess > 0 ? Math.min(excess, (await queue.peek(MAX_RECEIVE_COUNT)).length - 1) : 0;
  }

  /** Leaves room for the wakes that senders add. */
  private lengthToKeep(count: number): number {
    return count * this.wakesPerInstance - Math.floor(this.hub.settings.hostQueues.batchSize / 2);
  }

  private async send(reason: WakeReason, count: number): Promise<void> {
    const reasons = Array.from({ length: Math.min(count, MOST_WAKES_PER_ROUND) }, () => reason);
    await pLimit(SENDS_AT_ONCE).map(reasons, (each) => this.wakes.send(each));
  }
}
