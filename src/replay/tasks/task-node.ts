import { setImmediate } from "node:timers/promises";
import { CanceledError } from "../../api/errors";
import type { Task } from "../../api/task";
import { isLoserRunning, runningPlayer } from "../async/promise-hooks";
import { Scheduler } from "../scheduler";

export const CONSTRAINT_VIOLATION = "Durable Functions programming constraint violation";

const NO_TASKS: readonly TaskNode[] = [];

export interface Watcher {
  memberSettled(member: TaskNode, scheduler: Scheduler): void;
  /** Follows `memberSettled` under the rule `onlyNewestGroupHears`, for that group alone. */
  hearAsNewestGroup(member: TaskNode, scheduler: Scheduler): void;
}

/** A task as the executor sees it. It belongs to no execution until it is started. */
export abstract class TaskNode<T = unknown> implements Task<T> {
  state: "pending" | "completed" | "failed" = "pending";
  value: unknown;
  /** Its place among the execution's settled tasks. */
  settledAt = 0;
  /** The action whose answer failed this task. */
  failedId: number | undefined;
  /** The `settledAt` of the first `Task.any` that it won. */
  wonAt = Infinity;
  hasLostRace = false;
  /** Whether this is, or contains, a wait for an event. */
  hasEventWaits = false;
  /** Whether it finishes by being carried out, unlike a timer, an event or a lock, which the code only waits for. */
  isWork = false;
  /** What it fails with, once it has stopped. */
  cancellation: CanceledError | undefined;
  readonly members: readonly TaskNode[] = NO_TASKS;
  /** How many yields, awaits and pending groups are waiting for it. A wait that none is waiting for takes no event. */
  protected interest = 0;
  protected scheduler: Scheduler | undefined;
  readonly #madeIn = runningPlayer()?.scheduler ?? Scheduler.playing;
  #watchers: Set<Watcher> | undefined;
  #newestWatcher: Watcher | undefined;

  get isCompleted(): boolean {
    this.#catchUp();
    return this.state === "completed";
  }

  get isFaulted(): boolean {
    this.#catchUp();
    return this.state === "failed";
  }

  get isCanceled(): boolean {
    return this.cancellation !== undefined;
  }

  get result(): unknown {
    this.#catchUp();
    return this.value;
  }

  /** Whether its result is, or shows, a failure. */
  get containsFailure(): boolean {
    return this.state === "failed";
  }

  /** The members whose failures it contains. */
  get failedMembers(): readonly TaskNode[] {
    return [];
  }

  /** Once settled: itself or a task within it, if history settled that one. Tells new outcomes from repeats. */
  get outcome(): TaskNode | undefined {
    const wasRefused = this.state === "failed" && this.failedId === undefined;
    return wasRefused ? undefined : this;
  }

  /** Whether it has lost a `Task.any`, and may still win one. */
  get awaitsRematch(): boolean {
    return this.hasLostRace && this.wonAt === Infinity;
  }

  *[Symbol.iterator](): Iterator<Task, T, T> {
    return yield this;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- this is how async code waits for a task
  then<Value = T, Other = never>(
    onResult?: ((result: T) => Value | PromiseLike<Value>) | null,
    onError?: ((error: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<Value | Other> {
    const outcome = runningPlayer()?.awaitTask(this) ?? refuseAwait(this.#madeIn);
    return (outcome as Promise<T>).then(onResult, onError);
  }

  catch<Other = never>(
    onError?: ((error: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<T | Other> {
    return this.then(undefined, onError);
  }

  finally(onEnd?: (() => void) | null): Promise<T> {
    return this.then().finally(onEnd);
  }

  cancel(): void {
    this.#madeIn?.checkMayChange();
    if (this.scheduler?.checkTurn() !== false) cancelTasks([this], new CanceledError("The task"));
  }

  /** Follows the setting of `cancellation`. A task that has not begun fails when it does. */
  stop(): void {
    const { scheduler } = this;
    scheduler?.agenda.run(() => this.state === "pending" && this.interrupt(scheduler));
  }

  toJSON(): object {
    return {
      isCompleted: this.state === "completed",
      isFaulted: this.state === "failed",
      result: this.value,
    };
  }

  start(scheduler: Scheduler): void {
    this.checkOwner(scheduler);
    if (!this.scheduler) {
      this.scheduler = scheduler;
      if (this.cancellation && this.members.length === 0) return this.failAsCancelled(scheduler);
      if (this.runsUnawaited) scheduler.underWay.add(this);
      this.begin(scheduler);
    } else if (scheduler.rules.reusedTasksBeginAgain) {
      this.beginAgain(scheduler);
    }
  }

  checkOwner(scheduler: Scheduler): void {
    if (this.scheduler && this.scheduler !== scheduler) {
      throw new Error(
        `${CONSTRAINT_VIOLATION}: a task was used by two runs. Create tasks inside the orchestrator function.`,
      );
    }
  }

  checkAwaitable(scheduler: Scheduler): void {
    this.checkOwner(scheduler);
  }

  /** Gives false if that makes no difference to it. */
  setAwaited(isAwaited: boolean, scheduler: Scheduler): boolean {
    if (!this.hasEventWaits || scheduler.rules.waitsTakeUnwantedEvents) return false;
    scheduler.agenda.run(() => this.addInterest(isAwaited ? 1 : -1, scheduler));
    return true;
  }

  addInterest(change: 1 | -1, scheduler: Scheduler): void {
    this.interest += change;
    this.interestChanged(scheduler);
  }

  /** False if there is nothing to wait for: the task has settled, or is already being watched by `watcher`. */
  watch(watcher: Watcher): boolean {
    if (this.state === "pending" || this.scheduler?.rules.onlyNewestGroupHears) this.#newestWatcher = watcher;
    if (this.state !== "pending" || this.#watchers?.has(watcher)) return false;
    (this.#watchers ??= new Set()).add(watcher);
    return true;
  }

  unwatch(watcher: Watcher): void {
    this.#watchers?.delete(watcher);
  }

  /** Makes a settled task as it was before it started, for a rewind. Members are reset before their groups. */
  reset(): void {
    this.state = "pending";
    this.value = this.failedId = this.scheduler = undefined;
    this.wonAt = Infinity;
  }

  /** Whether it goes on having effects when the code has stopped waiting for it. */
  protected get runsUnawaited(): boolean {
    return true;
  }

  protected abstract begin(scheduler: Scheduler): void;

  /** Stops a cancelled task that has begun. It fails, now or when its work has stopped. */
  protected abstract interrupt(scheduler: Scheduler): void;

  protected failAsCancelled(scheduler: Scheduler): void {
    this.fail(this.cancellation, scheduler);
  }

  protected beginAgain(scheduler: Scheduler): void {
    scheduler.hasReusedTask = true;
  }

  protected interestChanged(_scheduler: Scheduler): void {}

  protected complete(value: unknown, scheduler: Scheduler): void {
    this.#settle("completed", value, scheduler);
  }

  protected fail(error: unknown, scheduler: Scheduler, failedId?: number): void {
    this.failedId = failedId;
    this.#settle("failed", error, scheduler);
  }

  #settle(state: "completed" | "failed", value: unknown, scheduler: Scheduler): void {
    this.state = state;
    this.value = value;
    this.settledAt = ++scheduler.settledCount;
    const { agenda, rules, underWay } = scheduler;
    underWay.delete(this);
    for (const watcher of this.#watchers ?? []) agenda.run(() => watcher.memberSettled(this, scheduler));
    this.#watchers = undefined;
    const newest = this.#newestWatcher;
    if (rules.onlyNewestGroupHears) agenda.run(() => newest?.hearAsNewestGroup(this, scheduler));
    else this.#newestWatcher = undefined;
  }

  /** Reading the state of a wait that lost a race lets it take an event that has arrived since, unless the reader lost too. */
  #catchUp(): void {
    const { scheduler } = this;
    if (!this.hasEventWaits || this.state !== "pending") return;
    if (!scheduler || scheduler.rules.waitsTakeUnwantedEvents || isLoserRunning()) return;
    // Replay does not run `validate`, and a condition may be reading its own task.
    if (scheduler.mayOnlyRead) return;
    scheduler.agenda.run(() => this.addInterest(1, scheduler));
    scheduler.agenda.run(() => this.addInterest(-1, scheduler));
  }
}

/**
 * All are marked before any is stopped, or a group would start its next member in the place of one that has ended.
 * An instance's error also replaces that of a task which is stopping already, or code that awaits it would never hear.
 */
export function cancelTasks(tasks: readonly TaskNode[], error: CanceledError, isOfInstance = false): void {
  const reached = new Set(tasks);
  const marked: TaskNode[] = [];
  const replaced = new Set<CanceledError>();
  for (const task of reached) {
    if (task.cancellation && !isOfInstance) continue;
    // A race that is over still has its losers.
    for (const member of task.members) reached.add(member);
    if (task.state !== "pending") continue;
    if (task.cancellation) replaced.add(task.cancellation);
    else marked.push(task);
    task.cancellation = error;
  }
  for (const { lateResults } of replaced) for (const late of lateResults) error.lateResults.push(late);
  for (const task of marked) task.stop();
}

async function refuseAwait(madeIn: Scheduler | undefined): Promise<never> {
  if (madeIn) {
    const errorMessage = `${CONSTRAINT_VIOLATION}: a generator must yield its tasks, and not await them or call then.`;
    if (madeIn.checkTurn()) madeIn.failStray({ errorType: "Error", errorMessage });
    // Its instance has failed. A rejection that nothing handles would end the process too.
    return new Promise(() => {});
  }
  // Not at once, or code that catches the error and tries again would never let the event loop turn.
  await setImmediate();
  throw new Error(
    `${CONSTRAINT_VIOLATION}: a task was awaited outside an async orchestrator, or after something that is not ` +
      "durable. To run an orchestration from other code, use client.startNew.",
  );
}

/** `task` and every task within it that contains a failure, members before their groups. */
export function failuresWithin(task: TaskNode): TaskNode[] {
  const found: TaskNode[] = [];
  const seen = new Set<TaskNode>();
  const stack = [{ task, isExpanded: false }];
  for (let visit = stack.pop(); visit; visit = stack.pop()) {
    if (visit.isExpanded) {
      found.push(visit.task);
    } else if (visit.task.containsFailure && !seen.has(visit.task)) {
      seen.add(visit.task);
      stack.push({ task: visit.task, isExpanded: true });
      for (const member of visit.task.failedMembers) stack.push({ task: member, isExpanded: false });
    }
  }
  return found;
}
