import { SortedList } from "../storage/memory/sorted-list";
import type { CancelTimer, Clock } from "../system/clock";

interface Timer {
  readonly dueAt: number;
  readonly rank: number;
  readonly order: number;
  readonly callback: () => void;
}

const DEFAULT_START = Date.UTC(2030, 0, 1);

/** A clock that moves only when it is told to. Timers fire by due time, then by rank, then in the order they were set. */
export class VirtualClock implements Clock {
  readonly #timers = new SortedList<Timer>(
    (a, b) => a.dueAt - b.dueAt || a.rank - b.rank || a.order - b.order,
  );
  readonly #startsAt: number;
  #elapsed = 0;
  #timersSet = 0;

  constructor(startsAt: number | Date = DEFAULT_START) {
    this.#startsAt = Number(startsAt);
  }

  get pendingTimers(): number {
    return this.#timers.size;
  }

  /** Infinity if there is none. */
  get msToNextTimer(): number {
    return (this.#timers.first()?.dueAt ?? Infinity) - this.#elapsed;
  }

  now(): number {
    return this.#startsAt + this.#elapsed;
  }

  elapsed(): number {
    return this.#elapsed;
  }

  after(delayMs: number, callback: () => void, rank = 0): CancelTimer {
    const dueAt = this.#elapsed + (delayMs > 0 ? Math.ceil(delayMs) : 0);
    const timer = { dueAt, rank, order: this.#timersSet++, callback };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Moves time to the next timer and fires it. */
  fireNextTimer(): void {
    const timer = this.#timers.first();
    if (timer === undefined || timer.dueAt === Infinity) {
      throw new Error(
        `The work is still pending after ${this.#elapsed} ms of virtual time, and no timer is left to fire. ` +
          "It is stuck, or waits for something outside the virtual clock.",
      );
    }
    this.#timers.delete(timer);
    this.#elapsed = timer.dueAt;
    timer.callback();
  }
}
