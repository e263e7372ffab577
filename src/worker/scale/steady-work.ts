import type { Clock } from "../../system/clock";
import { LINGER_MS } from "./wake-queue";

/** Work that ends sooner is over before the platform would scale in. */
const LASTING_MS = 10_000;
/** A busy pump notes work more often than this. */
const SHORTEST_PAUSE_MS = 1000;
/** A long activity needs no listening instance, as scale-in waits for it. */
const LONGEST_STANDSTILL_MS = 60_000;

/** Tells, from when this process has seen work, whether instances are worth keeping. */
export class SteadyWork {
  private firstAt = -Infinity;
  private lastAt = -Infinity;
  private progressAt = -Infinity;
  private hasResumed = false;

  constructor(
    private readonly clock: Clock,
    private readonly keepWarmMs: number,
  ) {}

  get isLasting(): boolean {
    const isMoving =
      this.clock.elapsed() - this.progressAt < Math.max(LONGEST_STANDSTILL_MS, this.keepWarmMs);
    return isMoving && !this.hasEnded && this.lastAt - this.firstAt >= LASTING_MS;
  }

  /** One stretch of work, however long, promises no other. Work that has come back after a pause does. */
  get isExpected(): boolean {
    // A host that is kept full delivers no wakes for new work, so the linger that they ask for is made up here.
    const waitMs = this.hasResumed ? this.keepWarmMs : Math.min(this.keepWarmMs, LINGER_MS);
    return this.isLasting && this.pauseMs < waitMs;
  }

  noteProgress(): void {
    this.progressAt = this.clock.elapsed();
    this.noteBusy();
  }

  noteBusy(): void {
    if (this.hasEnded) {
      this.firstAt = this.clock.elapsed();
      this.hasResumed = false;
    } else if (this.pauseMs >= SHORTEST_PAUSE_MS) {
      this.hasResumed = true;
    }
    this.lastAt = this.clock.elapsed();
  }

  private get pauseMs(): number {
    return this.clock.elapsed() - this.lastAt;
  }

  private get hasEnded(): boolean {
    return this.pauseMs >= Math.max(this.keepWarmMs, LINGER_MS);
  }
}
