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
    private readonly retryOf?: number,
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
      retryOf: this.retryOf,
      label: () => `${this.purpose} due ${new Date(Math.min(this.fireAt, LATEST_DATE)).toISOString()}`,
      onAnswer: () => {
        if (!this.#isLong || this.scheduler.now >= this.fireAt) this.onFired(this.#timer.action.id);
        else if (!this.#isCancelled) this.#timer = this.#hop();
      },
    });
  }
}

/** `df.sleep`. */
export class Sleep extends TaskNode<void> {
  protected countdown: Countdown | undefined;

  constructor(private readonly fireAt: number) {
    super();
  }

  protected override get runsUnawaited(): boolean {
    return false;
  }

  protected begin(scheduler: Scheduler): void {
    this.countdown = new Countdown(scheduler, this.fireAt, () => this.fired(scheduler));
  }

  protected fired(scheduler: Scheduler): void {
    this.complete(undefined, scheduler);
  }

  protected interrupt(scheduler: Scheduler): void {
    this.countdown?.cancel();
    this.failAsCancelled(scheduler);
  }
}

/** `df.createTimer`, as it is in durable-functions: its own `cancel` leaves it pending for ever. */
export class Timer extends Sleep implements TimerTask {
  #isSilenced = false;

  constructor(
    fireAt: number,
    private readonly isLong: boolean,
  ) {
    super(fireAt);
  }

  override get isCanceled(): boolean {
    return this.#isSilenced || super.isCanceled;
  }

  override get awaitsRematch(): boolean {
    return !this.isCanceled && super.awaitsRematch;
  }

  override cancel(): void {
    this.scheduler?.checkMayChange();
    // A `finally` block may cancel it after the instance's cancellation has.
    if (this.cancellation || this.scheduler?.checkTurn() === false) return;
    if (this.state !== "pending") throw new Error("Cannot cancel a completed task.");
    this.#isSilenced = true;
    this.countdown?.cancel();
  }

  protected override begin(scheduler: Scheduler): void {
    super.begin(scheduler);
    if (this.#isSilenced) this.countdown?.cancel();
  }

  /** As in 3.6, a long timer has one empty result for each hop. */
  protected override fired(scheduler: Scheduler): void {
    this.complete(this.isLong ? Array.from({ length: this.countdown?.hops ?? 0 }) : undefined, scheduler);
  }
}
