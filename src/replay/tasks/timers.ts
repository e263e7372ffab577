import type { TimerTask } from "../../api/task";
import type { Waiter } from "../action-tracker";
import type { Scheduler } from "../scheduler";
import { TaskNode } from "./task-node";

const DAY_MS = 24 * 60 * 60 * 1000;
/** A queue hides a message for 7 days at most. */
export const LONGEST_TIMER_MS = 6 * DAY_MS;
const HOP_MS = 3 * DAY_MS;
const LATEST_DATE = 8.64e15;

/** A wait of any length. A long one is a series of timers, each with an id of its own. */
export class Countdown {
  hops = 0;
  readonly #isLong: boolean;
  #isCancelled = false;
  #timer: Waiter;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly fireAt: number,
    private readonly onFired: (timerId: number) => void,
    private readonly purpose = "timer",
  ) {
    this.#isLong = fireAt - scheduler.now > LONGEST_TIMER_MS;
    this.#timer = this.#hop();
  }

  cancel(): void {
    this.#isCancelled = true;
    const { rules, dueAtTakeover, tracker } = this.scheduler;
    if (rules.cancelledTimersFire) dueAtTakeover.push(() => this.cancel());
    else tracker.cancelTimer(this.#timer);
  }

  #hop(): Waiter {
    const { tracker, now } = this.scheduler;
    const due = this.fireAt - now > LONGEST_TIMER_MS ? now + HOP_MS : this.fireAt;
    this.hops++;
    return tracker.ask({
      action: {
        type: "TimerCreated",
        timestamp: now,
        id: tracker.takeId(),
        fireAt: Math.max(Math.ceil(due), 0),
        ...(due < this.fireAt && { waitEndsAt: this.fireAt }),
      },
      label: () => `${this.purpose} due ${new Date(Math.min(this.fireAt, LATEST_DATE)).toISOString()}`,
      onAnswer: () => {
        if (!this.#isLong || this.scheduler.now >= this.fireAt) this.onFired(this.#timer.action.id);
        else if (!this.#isCancelled) this.#timer = this.#hop();
      },
    });
  }
}

export class Timer extends TaskNode<void> implements TimerTask {
  isCanceled = false;
  #countdown: Countdown | undefined;

  constructor(
    private readonly fireAt: number,
    private readonly isLong: boolean,
  ) {
    super();
  }

  override get awaitsRematch(): boolean {
    return !this.isCanceled && super.awaitsRematch;
  }

  cancel(): void {
    if (this.state !== "pending") throw new Error("Cannot cancel a completed task.");
    this.isCanceled = true;
    this.#countdown?.cancel();
  }

  protected begin(scheduler: Scheduler): void {
    const countdown = new Countdown(scheduler, this.fireAt, () => {
      // As in 3.6, a long timer has one empty result for each hop.
      this.complete(this.isLong ? Array.from({ length: countdown.hops }) : undefined, scheduler);
    });
    this.#countdown = countdown;
    if (this.isCanceled) countdown.cancel();
  }
}
