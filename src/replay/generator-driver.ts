import { invariant } from "../api/invariant";
import type { Wait } from "../model/paused";
import type { Driver, DriverHost } from "./driver";
import { CONSTRAINT_VIOLATION, failuresWithin, TaskNode } from "./tasks/task-node";

/** Drives a generator from one yield to the next. */
export class GeneratorDriver implements Driver {
  readonly #generator: Generator;
  #yielded: TaskNode | undefined;
  /** Yielded, but not to begin until the backlog has an event at hand for each wait. */
  #paused: TaskNode | undefined;
  #isWaiting = false;
  #isStopped = false;

  /** Runs the code to its first yield. */
  constructor(
    private readonly host: DriverHost,
    returned: unknown,
  ) {
    this.#generator = checkGenerator(returned);
    this.#resume();
  }

  get waitsFor(): Wait | undefined {
    return this.#paused && "pages";
  }

  get awaited(): TaskNode[] {
    return this.#yielded ? [this.#yielded] : [];
  }

  proceed(): void {
    const { tracker, spinGuard } = this.host.scheduler;
    while (this.#yielded && !this.#isStopped && !tracker.fault) {
      const task = this.#yielded;
      this.#setWaiting(task, task.state === "pending");
      if (task.state === "pending") return spinGuard.noteWait();
      this.#setWaiting(task, false);
      spinGuard.noteYield(task);
      if (tracker.fault) return;
      this.#isStopped = this.host.mustStopAt(task);
      if (this.#isStopped) return;
      this.#resume(task);
    }
  }

  unpause(): void {
    const task = this.#paused;
    invariant(task, "only code that has paused for its backlog is unpaused");
    this.#paused = undefined;
    this.#attempt(() => this.#awaitOrPause(task));
    this.proceed();
  }

  interject(work: () => void): void {
    work();
    this.proceed();
  }

  retryFailures(): void {
    const task = this.#yielded;
    invariant(task && this.#isStopped, "only code that a cut has stopped is started again");
    for (const failed of failuresWithin(task)) failed.reset();
    this.#isStopped = false;
    this.#await(task);
    this.proceed();
  }

  /** Runs the code to its next yield, with the outcome of the last. */
  #resume(settled?: TaskNode): void {
    const { host } = this;
    this.#yielded = undefined;
    let next: IteratorResult<unknown>;
    try {
      next =
        settled?.state === "failed"
          ? this.#generator.throw(settled.value)
          : this.#generator.next(settled?.value);
    } catch (error) {
      return host.threw(error);
    }
    if (host.exit || host.scheduler.tracker.fault) return;
    if (next.done) host.returned(next.value);
    else this.#attempt(() => this.#awaitOrPause(checkTask(next.value)));
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.#yielded = undefined;
      this.host.misbehaved(error);
    }
  }

  #awaitOrPause(task: TaskNode): void {
    if (this.host.scheduler.events.backlog?.stockUp() === false) this.#paused = task;
    else this.#await(task);
  }

  #await(task: TaskNode): void {
    const { scheduler } = this.host;
    task.checkOwner(scheduler);
    this.#yielded = task;
    if (task.state !== "pending") return;
    this.#setWaiting(task, true);
    scheduler.agenda.run(() => task.start(scheduler));
  }

  #setWaiting(task: TaskNode, isWaiting: boolean): void {
    if (isWaiting !== this.#isWaiting && task.setAwaited(isWaiting, this.host.scheduler))
      this.#isWaiting = isWaiting;
  }
}

function checkGenerator(returned: unknown): Generator {
  const candidate: Partial<Generator & AsyncGenerator> = Object(returned);
  if (typeof candidate.next === "function" && !candidate[Symbol.asyncIterator]) return returned as Generator;
  throw new Error(
    `${CONSTRAINT_VIOLATION}: an orchestrator must be an async function or a generator function (function*), but not both.`,
  );
}

function checkTask(yielded: unknown): TaskNode {
  if (yielded instanceof TaskNode) return yielded;
  // Left unhandled, its rejection would end the process.
  if (yielded instanceof Promise) yielded.catch(() => {});
  const advice =
    yielded === undefined
      ? "signalEntity, continueAsNew and a lock's release act at once: call them without yield."
      : "Yield only tasks from context.df or a registered function; put a list in Task.all, and use yield* for a generator.";
  const kind = yielded instanceof Promise ? "Promise" : typeof yielded;
  throw new Error(`${CONSTRAINT_VIOLATION}: the orchestrator yielded a value of type ${kind}. ${advice}`);
}
