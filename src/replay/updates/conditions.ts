import type { Scheduler } from "../scheduler";
import { TaskNode } from "../tasks/task-node";
import { Countdown } from "../tasks/timers";
import { runAside } from "./aside";

/** Branches that only wake each other would otherwise never let the episode end. */
const MOST_SETTLED_FOR_AN_ARRIVAL = 100_000;

/** `df.until`. Like a wait for an event, it listens only while the code wants it. */
export class Until extends TaskNode<boolean> {
  override hasEventWaits = true;
  #countdown: Countdown | undefined;
  #hasWaited = false;

  constructor(
    private readonly condition: () => unknown,
    private readonly timeoutMs: number | undefined,
    private readonly conditions: Conditions,
  ) {
    super();
  }

  /** One that holds at once is no news, so a loop around it counts as endless. */
  override get outcome(): TaskNode | undefined {
    return this.#hasWaited ? super.outcome : undefined;
  }

  /** Gives whether it has settled. */
  check(scheduler: Scheduler): boolean {
    try {
      if (!runAside(scheduler, "the condition of df.until", this.condition)) return false;
    } catch (error) {
      this.#stopWaiting();
      this.fail(error, scheduler);
      return true;
    }
    this.#finish(true, scheduler);
    return true;
  }

  protected override get runsUnawaited(): boolean {
    return false;
  }

  protected begin(scheduler: Scheduler): void {
    this.interestChanged(scheduler);
    if (this.state !== "pending") return;
    this.#hasWaited = true;
    if (this.timeoutMs === undefined) return;
    const expire = (): void => {
      // One that has lost a race has not been asked since.
      if (!this.check(scheduler)) this.#finish(false, scheduler);
    };
    this.#countdown = new Countdown(scheduler, scheduler.now + this.timeoutMs, expire, "timeout of df.until");
  }

  protected override interestChanged(scheduler: Scheduler): void {
    if (!this.scheduler || this.state !== "pending") return;
    const { waiting } = this.conditions;
    if (this.interest <= 0) waiting.delete(this);
    else if (!waiting.has(this) && !this.check(scheduler)) waiting.add(this);
  }

  protected interrupt(scheduler: Scheduler): void {
    this.#stopWaiting();
    this.failAsCancelled(scheduler);
  }

  #finish(isMet: boolean, scheduler: Scheduler): void {
    this.#stopWaiting();
    this.complete(isMet, scheduler);
  }

  #stopWaiting(): void {
    if (this.#hasWaited) this.conditions.noteSettled();
    this.conditions.waiting.delete(this);
    this.#countdown?.cancel();
  }
}

/** The conditions that the code waits for. They are asked whenever it has run and come to rest. */
export class Conditions {
  readonly waiting = new Set<Until>();
  #mayHaveChanged = true;
  #settledCount = 0;

  constructor(private readonly scheduler: Scheduler) {}

  get areDue(): boolean {
    return this.#mayHaveChanged && this.waiting.size > 0;
  }

  noteArrival(): void {
    this.#mayHaveChanged = true;
    this.#settledCount = 0;
  }

  /** One at a time, so that it still holds when its code goes on. False if none is met. */
  settleOne(): boolean {
    const { scheduler } = this;
    this.#mayHaveChanged = false;
    for (const until of this.waiting) {
      scheduler.agenda.run(() => (this.#mayHaveChanged = until.check(scheduler)));
      if (this.#mayHaveChanged) break;
    }
    return this.#mayHaveChanged;
  }

  /** For each that settles after it has waited, which the spin guard takes for progress. */
  noteSettled(): void {
    if (++this.#settledCount <= MOST_SETTLED_FOR_AN_ARRIVAL) return;
    const errorMessage =
      "The orchestrator is in a loop that never waits. Its branches keep meeting each other's conditions.";
    this.scheduler.tracker.fault ??= { errorType: "EndlessLoopError", errorMessage };
  }
}
