import { byDottedNumbers, byLeadingNumbers, type VersionOrder } from "../api/versions";
import type { ExecutionStarted, Failure } from "../model/history";
import { ActionTracker } from "./action-tracker";
import { unmarked } from "./async/promise-hooks";
import type { BacklogEvents } from "./backlog-events";
import { Emitter } from "./emitter";
import type { ExecutionOptions } from "./episode";
import { ExternalEvents } from "./external-events";
import { Findings } from "./findings";
import { LogValve } from "./log";
import { type Rules, rulesOf } from "./rules";
import { SpinGuard } from "./spin-guard";
import type { TaskNode } from "./tasks/task-node";
import type { Aside } from "./updates/aside";
import type { Updates } from "./updates/updates";

/** What the tasks of one execution share. */
export class Scheduler {
  /** That of the execution which the engine is at work on. Its generator may be running, or its `shouldRetry`. */
  static playing: Scheduler | undefined;
  /** Set before the code first runs, and so before there is any task. */
  started!: ExecutionStarted;
  /** The latest episode's time. It never goes back. */
  now = -Infinity;
  /** False while the arrivals come from history. */
  isLive = false;
  episodesBegun = 0;
  rewindsPassed = 0;
  /** Set while a function runs that is not part of the main code. */
  aside: Aside | undefined;
  /** The update whose handler is running, and how many GUIDs and random numbers that has drawn. */
  handling: { readonly updateId: string; draws: number } | undefined;
  /** Undefined until the execution uses updates, callbacks or conditions. */
  updates: Updates | undefined;
  /** How many tasks have settled. Each takes the next number, which tells later which came first. */
  settledCount = 0;
  /** Set by a rescue. Races then leave out all past winners, while a loser has yet to win. */
  racesSkipAllWinners = false;
  /** A call has begun again, so history may have rows that match nothing. */
  hasReusedTask = false;
  /** Since the last live episode. Those of a replay are stored already, and to apply them again changes nothing. */
  tagChanges: Map<string, string | null> | undefined;
  events: ExternalEvents;
  readonly agenda = new Agenda();
  readonly emitter = new Emitter();
  readonly tracker: ActionTracker;
  readonly spinGuard: SpinGuard;
  readonly logValve: LogValve;
  /** What Microsoft's rules have left undone, and Perdure's will do. */
  readonly dueAtTakeover: (() => void)[] = [];
  /** Throws in a critical section. Registered children are made without `df`, so they ask when they begin. */
  checkMayStartChild = (): void => {};
  /** False, having failed the execution, if async code is running outside its turn. */
  checkTurn = (): boolean => true;
  /** The calls, lock requests and groups that have begun and not settled, whether or not the code waits for them. */
  readonly underWay = new Set<TaskNode>();

  constructor(
    readonly options: ExecutionOptions,
    public rules: Rules,
    backlog: BacklogEvents | undefined,
  ) {
    this.events = new ExternalEvents(rules.eventNamesMatchCase, backlog);
    this.tracker = new ActionTracker(options.maxActions, options.isInspection ? new Findings() : undefined);
    this.spinGuard = new SpinGuard(this.tracker, rules);
    this.logValve = new LogValve(this.spinGuard, options.isInspection);
  }

  get versionOrder(): VersionOrder {
    return this.rules.wholeVersionsAreNumbers ? byLeadingNumbers : byDottedNumbers;
  }

  get mayOnlyRead(): boolean {
    return this.aside !== undefined && this.aside !== "an update's handler";
  }

  takeTagChanges(): Scheduler["tagChanges"] {
    const { tagChanges } = this;
    this.tagChanges = undefined;
    return tagChanges;
  }

  checkMayChange(): void {
    if (this.mayOnlyRead) throw new Error(`This call changes the run, and ${this.aside} may only read.`);
  }

  /** Fails the execution. Between episodes the worker must be told, since the next may be far off. */
  failStray(failure: Failure): void {
    if (this.tracker.fault) return;
    this.tracker.fault = failure;
    if (Scheduler.playing !== this) unmarked(() => this.options.onStray?.(this.started, failure));
  }

  /** Goes from Microsoft's rules to those of format 1, whichever format the hub has. */
  takeOver(): void {
    this.rules = rulesOf(1);
    const kept = this.events.takeAll();
    this.events = new ExternalEvents(this.rules.eventNamesMatchCase, this.events.backlog);
    for (const event of kept) this.events.keep(event);
    for (const job of this.dueAtTakeover.splice(0)) this.agenda.run(job);
  }
}

/** Runs jobs in the order that recursion would, without the call stack: groups can nest to any depth. */
class Agenda {
  #spawned: (() => void)[] | undefined;

  /** Runs `job` now or, if called from another job, when that one returns. */
  run(job: () => void): void {
    if (this.#spawned) {
      this.#spawned.push(job);
      return;
    }
    const stack = [job];
    const spawned: (() => void)[] = (this.#spawned = []);
    try {
      for (let current = stack.pop(); current; current = stack.pop()) {
        current();
        for (let next = spawned.pop(); next; next = spawned.pop()) stack.push(next);
      }
    } finally {
      this.#spawned = undefined;
    }
  }
}
