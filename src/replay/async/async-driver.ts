import { types } from "node:util";
import type { Wait } from "../../model/paused";
import type { Driver, DriverHost } from "../driver";
import { Scheduler } from "../scheduler";
import { CONSTRAINT_VIOLATION, failuresWithin, type TaskNode } from "../tasks/task-node";
import { type Await, Awaits } from "./awaits";
import { CleanUp } from "./clean-up";
import { combine, type TaskPromise } from "./combinators";
import type { Lineage } from "./lineage";
import { type Combinator, type Combine, lineageOf, type Player } from "./promise-hooks";
import { Turns } from "./turns";

export const NOT_DURABLE = {
  errorType: "NonDurableAwaitError",
  errorMessage:
    `${CONSTRAINT_VIOLATION}: the orchestrator awaited something that is not durable, such as fetch, setTimeout, ` +
    "a database call, Array.fromAsync, a promise made outside it, or one that no branch is left to settle. " +
    "Await only tasks, and promises that follow from them. Move other work into an activity, and use df.sleep to wait.",
};

const RETURNED_GENERATOR = `${CONSTRAINT_VIOLATION}: an async orchestrator returned a generator. A function that wraps a generator must not be async.`;

/** Gives async code one outcome a turn, and lets it run until it can go no further. Replay then has the same order. */
export class AsyncDriver implements Driver, Player {
  waitsFor: Wait | undefined;
  cleanUp: CleanUp | undefined;
  readonly scheduler: Scheduler;
  readonly #turns = new Turns(this);
  readonly #awaits: Awaits;
  #main: Lineage | undefined;
  /** Tells the host how the function ended. */
  #end: (() => void) | undefined;
  #rewinding: "stopped" | "retrying" | undefined;

  constructor(private readonly host: DriverHost) {
    this.scheduler = host.scheduler;
    this.#awaits = new Awaits(host.scheduler);
  }

  get awaited(): TaskNode[] {
    return Array.from(this.#awaits.open, ({ task }) => task);
  }

  /** Calls the handler. If that turns out not to be async, gives what it returned, and has nothing more to do. */
  start(handler: () => unknown): { readonly returned: unknown } | undefined {
    let returned: unknown;
    try {
      this.#turns.open(() => {
        returned = handler();
        if (isThenable(returned)) this.#follow(returned);
      });
    } finally {
      if (isThenable(returned)) this.waitsFor = this.#turns.finish();
      else this.#turns.close();
    }
    return this.waitsFor ? undefined : { returned };
  }

  proceed(): void {
    const { tracker, events } = this.scheduler;
    const awaits = this.#awaits;
    while (!this.waitsFor && this.#rewinding !== "stopped" && !tracker.fault) {
      if (this.#end && !this.host.cancellation) this.#finish(this.#end);
      if (this.host.exit) awaits.closeAll();
      const { nextToBegin, nextReady } = awaits;
      if (nextToBegin && events.backlog?.stockUp() === false) this.waitsFor = "pages";
      else if (nextToBegin) awaits.begin(nextToBegin);
      else if (nextReady) this.#answer(nextReady);
      else if (!awaits.letOneListen() && !this.#moveCleanUpOn() && !this.#resumeLosers()) return this.#rest();
    }
  }

  /** A resting wait is not cancelled itself. It may even have its outcome, which must not take its branch any further. */
  hearOfCancellation(error: Error): void {
    this.cleanUp = new CleanUp(this.#main, this.#turns.count);
    for (const wait of this.#awaits.wakeLosers()) wait.cancellation = error;
  }

  unpause(): void {
    this.waitsFor = undefined;
    this.proceed();
  }

  /** In a turn, since it may settle a promise of the code's own. */
  interject(work: () => void): void {
    this.#giveTurn(undefined, work);
  }

  /** Other branches may have failed by now, unseen by the code. Their tasks start again too, until `endRewind`. */
  retryFailures(): void {
    this.#rewinding = "retrying";
    this.proceed();
  }

  endRewind(): void {
    if (this.#rewinding === "retrying") this.#rewinding = undefined;
  }

  awaitTask(task: TaskNode): Promise<unknown> {
    return this.#await(task).promise;
  }

  combine(name: Combinator, members: Iterable<unknown>, native: Combine): Promise<unknown> {
    const code = {
      turns: this.#turns,
      awaits: this.#awaits,
      host: this.host,
      cleanUp: this.cleanUp,
      await: this.#await,
      strayed: this.#strayed,
    };
    return combine(code, name, members, native);
  }

  readonly #await = (task: TaskNode): TaskPromise => {
    let wait: Await | undefined;
    // For code that is over it never settles, or that would go on to its clean-up.
    const promise = new Promise((resolve, reject) => {
      if (this.#mayAwait(task)) wait = this.#awaits.add(task, { resolve, reject });
    });
    const lineage = lineageOf(promise);
    if (lineage) wait?.attach(lineage);
    return { promise, wait };
  };

  #mayAwait(task: TaskNode): boolean {
    if (!this.#checkTurn() || this.host.exit || this.scheduler.tracker.fault) return false;
    try {
      task.checkAwaitable(this.scheduler);
      return true;
    } catch (error) {
      this.host.misbehaved(error);
      return false;
    }
  }

  #follow(returned: PromiseLike<unknown>): void {
    this.scheduler.checkTurn = this.#checkTurn;
    if (returned instanceof Promise) this.#main = lineageOf(returned);
    const end = (how: () => void): void => {
      if (this.#checkTurn()) this.#end = how;
    };
    Promise.resolve(returned).then(
      (result) => end(() => this.#return(result)),
      (error: unknown) => end(() => this.host.threw(error)),
    );
  }

  /** A generator that an async wrapper returns would never run, and the instance would complete with `{}`. */
  #return(result: unknown): void {
    if (types.isGeneratorObject(result)) this.host.misbehaved(new Error(RETURNED_GENERATOR));
    else this.host.returned(result);
  }

  #finish(end: () => void): void {
    this.#end = undefined;
    end();
  }

  #answer(wait: Await): void {
    const { task, promise } = wait;
    const { spinGuard, tracker } = this.scheduler;
    if (wait.cancellation) return this.#giveTurn(wait, () => promise.reject(wait.cancellation));
    // An earlier retry may have started this task again already.
    const mustRetry =
      task.state === "pending" ||
      (this.#rewinding === "retrying" && failuresWithin(task).some(({ failedId }) => failedId !== undefined));
    if (mustRetry) return this.#awaits.retry(wait);
    spinGuard.noteAwait(task);
    if (tracker.fault) return;
    if (this.host.mustStopAt(task, this.#awaits.count)) {
      this.#rewinding = "stopped";
      return;
    }
    this.#giveTurn(wait, () =>
      task.state === "failed" ? promise.reject(task.value) : promise.resolve(task.value),
    );
  }

  #giveTurn(wait: Await | undefined, settle: () => void): void {
    wait?.end();
    this.#turns.open(settle);
    this.waitsFor = this.#turns.finish();
  }

  /** For cancelled code that is at rest, which ends once every branch has cleaned up. False if it must wait. */
  #moveCleanUpOn(): boolean {
    const { cancellation, exit } = this.host;
    if (exit || !this.cleanUp || this.cleanUp.needsAnyOf(this.#awaits)) return false;
    const rejectWait = this.cleanUp.takeUnreached();
    if (rejectWait) this.#giveTurn(undefined, () => rejectWait(cancellation?.error));
    else if (this.#end) this.#finish(this.#end);
    else return false;
    return true;
  }

  /** Code that awaits no task may be waiting for a resting branch by way of a promise of its own, as in a mutex. */
  #resumeLosers(): boolean {
    return !this.host.exit && this.#awaits.open.size === 0 && this.#awaits.wakeLosers().length > 0;
  }

  #rest(): void {
    if (this.host.exit) return;
    if (this.#awaits.open.size > 0) this.scheduler.spinGuard.noteWait();
    else this.#strayed();
  }

  /** Only something that is not durable can wake the code between its turns. */
  readonly #checkTurn = (): boolean => {
    if (this.#turns.isOpen || Scheduler.playing === this.scheduler) return true;
    this.#strayed();
    return false;
  };

  readonly #strayed = (): void => {
    if (!this.host.exit) this.scheduler.failStray(NOT_DURABLE);
  };
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
