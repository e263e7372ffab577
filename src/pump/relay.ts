import type { Clock } from "../system/clock";

/**
 * The invocation that a pump run lives in: its carrier. The host limits how long an invocation lasts, so a newer one
 * takes over when it can, and the run ends when none has. That is also how a drained instance comes to an end.
 */
export class Relay {
  private since: number;
  private releaseCarrier: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    /** For how long after its carrier began a run may take work. */
    private readonly takingMs: number,
  ) {
    this.since = clock.elapsed();
  }

  get isCarried(): boolean {
    return this.releaseCarrier !== undefined;
  }

  /** The host's pause between polls grows no faster than time passes, so a wake sent after this comes in time. */
  get legMs(): number {
    return this.takingMs / 3;
  }

  get hasRunItsLeg(): boolean {
    return this.clock.elapsed() - this.since >= this.legMs;
  }

  get wantsCarrier(): boolean {
    return !this.isCarried || this.hasRunItsLeg;
  }

  /** Nothing limits a run that no invocation carries. */
  get remainingMs(): number {
    return this.isCarried ? this.since + this.takingMs - this.clock.elapsed() : Infinity;
  }

  /** Resolves when the next invocation takes over. `since` is when this one began. */
  takeOver(since: number): Promise<void> {
    this.releaseCarrier?.();
    this.since = since;
    return new Promise((resolve) => (this.releaseCarrier = resolve));
  }
}
