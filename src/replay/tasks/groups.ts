import type { FanOutOptions, Settled } from "../../api/task";
import type { Scheduler } from "../scheduler";
import { CONSTRAINT_VIOLATION, TaskNode, type Watcher } from "./task-node";

export abstract class Group extends TaskNode implements Watcher {
  override readonly members: readonly TaskNode[];
  protected unsettled = 0;
  readonly #withEventWaits: readonly TaskNode[];
  readonly #concurrency: number;
  /** The members that count against the concurrency limit, if there is one. */
  #running: Set<TaskNode> | undefined;
  #launched = 0;
  #isPassingInterestOn = false;
  #outcome: TaskNode | undefined;

  constructor(method: string, members: unknown, options?: FanOutOptions) {
    super();
    this.members = checkMembers(method, members);
    this.#concurrency = checkConcurrency(options?.concurrency ?? Infinity);
    this.#withEventWaits = this.members.filter((member) => member.hasEventWaits);
    this.hasEventWaits = this.#withEventWaits.length > 0;
    this.isWork = this.members.every((member) => member.isWork);
  }

  override get outcome(): TaskNode | undefined {
    return this.#outcome;
  }

  /** Whether the members that have settled are enough to settle the group. */
  protected abstract get isDecided(): boolean;
  /** The member that stands for the group's outcome. */
  protected abstract get tellingMember(): TaskNode | undefined;
  protected abstract note(member: TaskNode): void;
  protected abstract settle(scheduler: Scheduler): void;
  abstract hearAsNewestGroup(member: TaskNode, scheduler: Scheduler): void;

  /** Members can settle before the group is yielded, so it watches them from its creation. */
  watchMembers(): this {
    this.unsettled = this.#launched = 0;
    this.#running = this.#concurrency < this.members.length ? new Set() : undefined;
    for (const member of this.members) {
      if (member.watch(this)) this.unsettled++;
      else if (member.state !== "pending") this.note(member);
    }
    return this;
  }

  memberSettled(member: TaskNode, scheduler: Scheduler): void {
    if (this.state !== "pending") return;
    this.unsettled--;
    this.note(member);
    if (this.#running?.delete(member)) this.#launch(scheduler);
    this.#decide(scheduler);
  }

  override reset(): void {
    super.reset();
    this.watchMembers();
  }

  protected begin(scheduler: Scheduler): void {
    this.#launch(scheduler);
    scheduler.agenda.run(() => this.#decide(scheduler));
  }

  /** Its members are cancelled too, and it fails once the last of them has settled. */
  protected interrupt(scheduler: Scheduler): void {
    this.#decide(scheduler);
  }

  protected override beginAgain(scheduler: Scheduler): void {
    for (const member of this.members) scheduler.agenda.run(() => member.start(scheduler));
  }

  protected override interestChanged(scheduler: Scheduler): void {
    const isInterested = this.interest > 0 && this.state === "pending" && !this.isDecided;
    if (isInterested === this.#isPassingInterestOn) return;
    this.#isPassingInterestOn = isInterested;
    for (const member of this.#withEventWaits) {
      scheduler.agenda.run(() => member.addInterest(isInterested ? 1 : -1, scheduler));
    }
  }

  protected finish(scheduler: Scheduler): void {
    if (this.state !== "pending") return;
    for (const member of this.members) member.unwatch(this);
    this.interestChanged(scheduler);
    if (this.cancellation) return this.failAsCancelled(scheduler);
    this.settle(scheduler);
    this.#outcome = this.tellingMember?.outcome;
  }

  #decide(scheduler: Scheduler): void {
    if (this.state !== "pending" || !(this.cancellation ? this.unsettled === 0 : this.isDecided)) return;
    if (scheduler.rules.onlyNewestGroupHears) scheduler.dueAtTakeover.push(() => this.#decide(scheduler));
    else this.finish(scheduler);
  }

  #launch(scheduler: Scheduler): void {
    while ((this.#running?.size ?? 0) < this.#concurrency) {
      const member = this.members[this.#launched];
      if (!member) return;
      this.#launched++;
      if (member.state === "pending") this.#running?.add(member);
      scheduler.agenda.run(() => member.start(scheduler));
    }
  }
}

/**
 * The first member to settle wins, even if that was long ago, as with a deadline that several races share. But
 * a loop that races the same work again wants the next to finish, so work that has won is left out while other
 * work has only lost. That never makes the race depend on a timer or an event, which may not come.
 */
export class AnyTask extends Group {
  readonly #isRematch: boolean;
  readonly #isRematchOfWork: boolean;
  readonly #createdAt: number;
  #first: TaskNode | undefined;
  #firstYetToWin: TaskNode | undefined;
  #firstBesidesWorkThatWon: TaskNode | undefined;
  #winner: TaskNode | undefined;
  #winnerContainsFailure = false;

  constructor(
    members: unknown,
    private readonly creator: Scheduler,
  ) {
    super("any", members);
    this.#isRematch = this.members.some((member) => member.awaitsRematch);
    this.#isRematchOfWork = this.members.some((member) => member.awaitsRematch && member.isWork);
    this.#createdAt = creator.settledCount;
  }

  override get containsFailure(): boolean {
    return this.state !== "pending" && this.#winnerContainsFailure;
  }

  override get failedMembers(): readonly TaskNode[] {
    return this.#winner ? [this.#winner] : [];
  }

  protected get isDecided(): boolean {
    return this.#leader !== undefined;
  }

  protected get tellingMember(): TaskNode | undefined {
    return this.#winner;
  }

  get #leader(): TaskNode | undefined {
    const { rules, racesSkipAllWinners } = this.creator;
    if (racesSkipAllWinners && this.#isRematch) return this.#firstYetToWin;
    return rules.racesSkipWorkThatWon && this.#isRematchOfWork ? this.#firstBesidesWorkThatWon : this.#first;
  }

  /** `await` would unwrap the winner, and a comparison with each task would then quietly be false. */
  override checkAwaitable(): never {
    throw new Error(
      `${CONSTRAINT_VIOLATION}: Task.any gives a task, which await cannot pass on. Await Promise.race of the same ` +
        "tasks for the winner's result, and read isCompleted to tell which it was.",
    );
  }

  override reset(): void {
    this.#first = this.#firstYetToWin = this.#firstBesidesWorkThatWon = this.#winner = undefined;
    super.reset();
  }

  hearAsNewestGroup(member: TaskNode, scheduler: Scheduler): void {
    if (this.state === "pending") this.#winner = member;
    this.finish(scheduler);
  }

  protected note(member: TaskNode): void {
    this.#first = earlier(this.#first, member);
    const hasWon = this.#hasWonBefore(member);
    if (!hasWon) this.#firstYetToWin = earlier(this.#firstYetToWin, member);
    if (!hasWon || !member.isWork)
      this.#firstBesidesWorkThatWon = earlier(this.#firstBesidesWorkThatWon, member);
  }

  protected settle(scheduler: Scheduler): void {
    const winner = (this.#winner ??= this.#leader);
    this.#winnerContainsFailure = winner?.containsFailure ?? false;
    if (winner && this.#isRematch && this.#hasWonBefore(winner)) scheduler.spinGuard.hasRepeatedWinner = true;
    this.complete(winner, scheduler);
    for (const member of this.members) {
      if (member === winner) member.wonAt = Math.min(member.wonAt, this.settledAt);
      else member.hasLostRace = true;
    }
  }

  #hasWonBefore(member: TaskNode): boolean {
    return member.wonAt <= this.#createdAt;
  }
}

function earlier(known: TaskNode | undefined, other: TaskNode): TaskNode {
  return known && known.settledAt <= other.settledAt ? known : other;
}

export class AllSettledTask extends Group {
  #hasFailedMember = false;
  /** Kept once every member has settled: code may yield a wide group many times. */
  #failedMembers: readonly TaskNode[] | undefined;

  override get containsFailure(): boolean {
    return this.state !== "pending" && this.#hasFailedMember;
  }

  override get failedMembers(): readonly TaskNode[] {
    const failed = this.#failedMembers ?? this.members.filter((member) => member.containsFailure);
    if (this.isDecided) this.#failedMembers = failed;
    return failed;
  }

  protected get isDecided(): boolean {
    return this.unsettled === 0;
  }

  protected get tellingMember(): TaskNode | undefined {
    return this.members.at(-1);
  }

  override reset(): void {
    this.#hasFailedMember = false;
    this.#failedMembers = undefined;
    super.reset();
  }

  hearAsNewestGroup(_member: TaskNode, scheduler: Scheduler): void {
    if (this.isDecided) this.finish(scheduler);
  }

  protected note(member: TaskNode): void {
    this.#hasFailedMember ||= member.containsFailure;
  }

  protected settle(scheduler: Scheduler): void {
    const outcomes = this.members.map(({ state, value }): Settled<unknown> =>
      state === "failed" ? { status: "rejected", reason: value as Error } : { status: "fulfilled", value },
    );
    this.complete(outcomes, scheduler);
  }
}

export class AllTask extends AllSettledTask {
  #firstFailure: { readonly error: unknown; readonly settledAt: number } | undefined;

  override reset(): void {
    this.#firstFailure = undefined;
    super.reset();
  }

  /** 3.6 leaves at the first failure that it is told of, and never settles if it missed one. */
  override hearAsNewestGroup(member: TaskNode, scheduler: Scheduler): void {
    if (this.state === "completed") {
      // A wait within it has taken another event.
      this.settle(scheduler);
    } else if (member.state === "failed") {
      this.#firstFailure = { error: member.value, settledAt: member.settledAt };
      this.finish(scheduler);
    } else if (this.isDecided && !this.#firstFailure) {
      this.finish(scheduler);
    }
  }

  protected override note(member: TaskNode): void {
    super.note(member);
    if (member.state === "failed" && member.settledAt < (this.#firstFailure?.settledAt ?? Infinity)) {
      this.#firstFailure = { error: member.value, settledAt: member.settledAt };
    }
  }

  protected override settle(scheduler: Scheduler): void {
    if (this.#firstFailure) return this.fail(this.#firstFailure.error, scheduler);
    const results = this.members.map((member) => member.value);
    this.complete(results, scheduler);
  }
}

function checkMembers(method: string, list: unknown): TaskNode[] {
  if (!Array.isArray(list)) throw new TypeError(`Task.${method} needs an array of tasks.`);
  if (list.length === 0) throw new Error(`To use Task.${method}, you must specify at least one Task.`);
  return Array.from(list, (member: unknown, index) => {
    if (member instanceof TaskNode) return member;
    throw new TypeError(`Task.${method} needs an array of tasks, but item ${index} is ${typeof member}.`);
  });
}

function checkConcurrency(concurrency: number): number {
  if (concurrency === Infinity || (Number.isInteger(concurrency) && concurrency > 0)) return concurrency;
  throw new RangeError("concurrency must be a whole number greater than 0.");
}
