import type { ExecutionStarted } from "../model/history";
import { ActionTracker } from "./action-tracker";
import { Agenda } from "./agenda";
import type { ExecutionOptions } from "./episode";
import { LogValve } from "./log";
import { Mailbox } from "./mailbox";
import type { Rules } from "./rules";
import { SpinGuard } from "./spin-guard";

/** What the tasks of one execution share. */
export class Scheduler {
  /** The latest episode's time. It never goes back. */
  now = -Infinity;
  /** How many tasks have settled. Each takes the next number, which tells later which came first. */
  settledCount = 0;
  mailbox = new Mailbox(false);
  readonly agenda = new Agenda();
  readonly tracker: ActionTracker;
  readonly spinGuard: SpinGuard;
  readonly logValve: LogValve;
  /** Set while replaying what Microsoft's engine recorded. */
  legacy: LegacyReplay | undefined;
  /** Throws in a critical section. Registered children are made without `df`, so they ask when they begin. */
  checkMayStartChild = (): void => {};
  #started: ExecutionStarted | undefined;

  constructor(
    readonly options: ExecutionOptions,
    public rules: Rules,
  ) {
    this.tracker = new ActionTracker(options.maxActions);
    this.spinGuard = new SpinGuard(this.tracker, rules);
    this.logValve = new LogValve(this.spinGuard);
  }

  get started(): ExecutionStarted {
    if (!this.#started) throw new Error("The execution has not started.");
    return this.#started;
  }

  set started(event: ExecutionStarted) {
    this.#started = event;
  }

  enterLegacy(): void {
    this.legacy = { unfinished: new Set(), hasReusedTask: false };
    this.mailbox = new Mailbox(true);
  }

  leaveLegacy(): void {
    const unfinished = this.legacy?.unfinished ?? [];
    this.legacy = undefined;
    const events = this.mailbox.takeAll();
    this.mailbox = new Mailbox(false);
    for (const event of events) this.mailbox.keep(event);
    for (const part of unfinished) this.agenda.run(() => part.leaveLegacy(this));
  }
}

export interface LegacyReplay {
  /** Those that may be further along under Perdure's rules than under those of `durable-functions` 3.6. */
  readonly unfinished: Set<{ leaveLegacy(scheduler: Scheduler): void }>;
  /** Microsoft's engine schedules a task again for each group it is in, leaving rows that match no call. */
  hasReusedTask: boolean;
}
