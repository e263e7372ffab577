import { byDottedNumbers, byLeadingNumbers, withVersionOrder } from "../api/version-order";
import type {
  Action,
  Arrival,
  ExecutionStarted,
  Failure,
  GenericEvent,
  HistoryEvent,
  Payload,
} from "../model/history";
import type { ActionTracker, Answer, OpenAction } from "./action-tracker";
import { describeAction, quote, summarise } from "./descriptions";
import type { Ending, Episode, Execution, ExecutionOptions } from "./episode";
import { describeFailure } from "./failures";
import { Orchestrator } from "./orchestrator";
import { type Replay, type Rescuable, RescuedExecution } from "./rescue";
import { type Cut, Rewinds } from "./rewind";
import { formatOf, type Rules, rulesOf } from "./rules";
import { Scheduler } from "./scheduler";
import { isEntityResponse } from "./tasks/entity-requests";
import type { TaskNode } from "./tasks/task-node";

export const NON_DETERMINISM = "NonDeterministicOrchestrationError";

/** Replays `history` through the code, and leaves the execution ready for its next episode. */
export function restoreExecution(
  code: (df: object) => unknown,
  history: readonly HistoryEvent[],
  options: ExecutionOptions,
): Execution {
  const rules = rulesOf(formatOf(history, options));
  const replay: Replay = (events, skipWinnersFrom) =>
    new ReplayedExecution(code, events, options, rules, skipWinnersFrom);
  return new RescuedExecution(replay, history);
}

/** The stretch of history between a rewind's cut and its marker. */
interface Abandonment {
  readonly marker: GenericEvent;
  readonly cut: Cut;
  readonly followUps: ReadonlyMap<number, readonly number[]>;
  isOver: boolean;
}

/** Recorded and new arrivals take the same path, which is why replay and live execution agree. */
class ReplayedExecution implements Rescuable {
  readonly replayFailure: Failure | undefined;
  readonly #scheduler: Scheduler;
  readonly #tracker: ActionTracker;
  readonly #rewinds: Rewinds;
  #orchestrator: Orchestrator | undefined;
  /** How many episodes have ended. */
  #episodes = 0;
  #spinningEpisode: number | undefined;
  #isReplaying = true;
  #isSuspended = false;
  /** The ending is in history. Only a rewind lifts this. */
  #hasEnded = false;
  /** Arrivals kept from the code while it is suspended, has ended, or is taking its locks back. */
  #held: (Answer | ExecutionStarted)[] = [];
  #abandonment: Abandonment | undefined;
  #lockAfterRewind: OpenAction | undefined;
  /** Request ids in Microsoft's form, which nothing else tells from the names of external events. */
  #legacyRequestIds: Set<string> | undefined;

  constructor(
    private readonly code: (df: object) => unknown,
    history: readonly HistoryEvent[],
    options: ExecutionOptions,
    rules: Rules,
    private readonly skipWinnersFrom: number | undefined,
  ) {
    this.#scheduler = new Scheduler(options, rules);
    this.#tracker = this.#scheduler.tracker;
    this.#rewinds = new Rewinds(history, this.#tracker);
    if (history[0]?.type === "OrchestratorStarted" && history[0].legacy) this.#scheduler.enterLegacy();
    history.forEach((event, position) => {
      // A marker with nothing after it opens the episode that `advance` finishes.
      if (event.type === "GenericEvent" && position === history.length - 1) this.#stopReplaying();
      this.#guard(() => this.#replay(event, position));
    });
    this.replayFailure = this.#tracker.fault;
  }

  get spinningEpisode(): number | undefined {
    return this.#spinningEpisode;
  }

  advance(now: number, arrivals: readonly Arrival[]): Episode {
    this.#stopReplaying();
    this.#guard(() => this.#beginEpisode(now, false));
    for (const arrival of arrivals) this.#guard(() => this.#receive(arrival));
    this.#guard(() => this.#scheduler.logValve.endEpisode());
    return this.#endEpisode();
  }

  openAction(id: number): Action | undefined {
    const action = this.#tracker.openAction(id);
    // After a mismatch, an action that no row confirmed is not the one that was scheduled.
    return this.#tracker.fault && this.#tracker.unrecorded.has(id) ? undefined : action;
  }

  planRewind(reason: string | undefined): string {
    const exit = this.#tracker.fault ? undefined : this.#orchestrator?.exit;
    return this.#rewinds.plan(reason, exit?.kind === "failed" ? exit.uncaught : undefined);
  }

  /** A row that cannot be read fails this execution, and nothing else. */
  #guard(work: () => void): void {
    const { rules, spinGuard } = this.#scheduler;
    try {
      withVersionOrder(rules.wholeVersionsAreNumbers ? byLeadingNumbers : byDottedNumbers, work);
    } catch (error) {
      this.#tracker.fault ??= describeFailure(error);
    }
    if (spinGuard.needsRescue) this.#spinningEpisode ??= this.#episodes;
  }

  #stopReplaying(): void {
    this.#isReplaying = false;
    if (this.#orchestrator) this.#orchestrator.df.isReplaying = false;
  }

  #replay(event: HistoryEvent, position: number): void {
    switch (event.type) {
      case "OrchestratorStarted":
        return this.#beginEpisode(event.timestamp, event.legacy ?? false);
      case "OrchestratorCompleted":
        this.#episodes++;
        this.#scheduler.logValve.endEpisode();
        return this.#rewinds.noteCancelled(this.#tracker.cancelledTimers.splice(0));
      case "ExecutionCompleted":
        return this.#markEnded();
      case "TaskScheduled":
      case "SubOrchestrationInstanceCreated":
      case "TimerCreated":
      case "EventSent":
        return this.#confirm(event, position);
      default:
        return this.#receive(event);
    }
  }

  #beginEpisode(now: number, isLegacy: boolean): void {
    const scheduler = this.#scheduler;
    scheduler.now = Math.max(scheduler.now, now);
    scheduler.spinGuard.beginEpisode();
    if (this.#episodes === this.skipWinnersFrom)
      scheduler.rules = { ...scheduler.rules, winnersLeftOut: "all" };
    const df = this.#orchestrator?.df;
    if (df && now > df.currentUtcDateTime.valueOf()) df.currentUtcDateTime = new Date(now);
    if (!scheduler.legacy || isLegacy || this.#tracker.fault) return;
    scheduler.leaveLegacy();
    this.#orchestrator?.proceed();
  }

  #confirm(row: Action, position: number): void {
    const tracker = this.#tracker;
    const { legacy } = this.#scheduler;
    if (legacy && row.type === "EventSent")
      (this.#legacyRequestIds ??= new Set()).add(JSON.parse(row.input).id);
    if (tracker.fault) return;
    const attempted = tracker.unrecorded.get(row.id);
    if (attempted && tracker.confirm(row)) return this.#compare(attempted, position);
    if (!attempted && this.#abandonment) return;
    if (!attempted && legacy?.hasReusedTask) {
      legacy.unfinished.add({ leaveLegacy: () => (tracker.nextId = Math.max(tracker.nextId, row.id + 1)) });
      return;
    }
    const errorMessage =
      `The orchestrator's code no longer matches its history at action ${row.id} (history row ${position}): ` +
      `the history has ${describeAction(row)}, but the code ${this.#describeAttempt(attempted)}. ` +
      "Either the code changed while the instance was running, or it is not deterministic. " +
      "Put the old path back, behind context.df.version if need be, then rewind the instance.";
    tracker.fault = { errorType: NON_DETERMINISM, errorMessage };
  }

  #compare(replayed: Action, position: number): void {
    const { options, started } = this.#scheduler;
    const difference = options.compareCall?.(replayed, started);
    if (difference === undefined) return;
    const errorMessage = `The orchestrator is not deterministic at action ${replayed.id} (history row ${position}): ${difference}`;
    this.#tracker.fault = { errorType: NON_DETERMINISM, errorMessage };
  }

  #describeAttempt(attempted: Action | undefined): string {
    if (attempted) return `asked for ${describeAction(attempted)}`;
    const exit = this.#orchestrator?.exit;
    if (exit?.kind === "failed") return `threw ${exit.failure.errorType}: ${exit.failure.errorMessage}`;
    return exit ? "had ended" : `was waiting for ${this.#waitingFor().join(", ")}`;
  }

  #receive(arrival: Arrival): void {
    switch (arrival.type) {
      case "ExecutionTerminated":
        return;
      case "ExecutionSuspended":
        this.#isSuspended = true;
        return;
      case "ExecutionResumed":
        this.#isSuspended = false;
        return this.#releaseHeld();
      case "GenericEvent":
        if (this.#rewinds.pass(arrival)) this.#rewind(arrival);
        return;
      default:
        return this.#deliver(arrival as Answer | ExecutionStarted);
    }
  }

  #deliver(arrival: Answer | ExecutionStarted): void {
    const entry = this.#tracker.find(arrival);
    const isGrant = entry !== undefined && entry === this.#lockAfterRewind;
    // Microsoft's engine held back the actions of a suspended instance, but showed its code every arrival.
    const isSuspended = this.#isSuspended && !this.#scheduler.legacy;
    if (this.#tracker.fault || this.#hasEnded || isSuspended || (this.#lockAfterRewind && !isGrant)) {
      if (entry) entry.answered = true;
      this.#held.push(arrival);
    } else if (arrival.type === "ExecutionStarted") {
      this.#start(arrival);
    } else if (entry) {
      this.#answer(entry, arrival);
      if (isGrant) this.#runOnAfterRewind();
      else this.#orchestrator?.proceed();
    } else if (arrival.type === "EventRaised") {
      if (isEntityResponse(arrival.name) || this.#legacyRequestIds?.has(arrival.name)) return;
      const { agenda, mailbox } = this.#scheduler;
      if (this.#orchestrator?.exit) mailbox.keep(arrival);
      else agenda.run(() => mailbox.deliver(arrival));
      this.#orchestrator?.proceed();
    }
  }

  #releaseHeld(): void {
    for (const arrival of this.#held.splice(0)) this.#deliver(arrival);
  }

  #start(event: ExecutionStarted): void {
    if (this.#orchestrator) return;
    this.#scheduler.started = event;
    this.#orchestrator = new Orchestrator(this.#scheduler, (task) => this.#abandonFrom(task));
    this.#orchestrator.df.isReplaying = this.#isReplaying;
    this.#orchestrator.start(this.code);
  }

  #answer(entry: OpenAction, answer: Answer): void {
    const tracker = this.#tracker;
    const { id } = entry.action;
    tracker.close(entry);
    tracker.unrecorded.delete(id);
    // Once the code has ended nothing is retried or polled, except that Microsoft's engine went on doing so.
    if (this.#orchestrator?.exit && !this.#scheduler.legacy) return;
    const keptIds = this.#abandonment?.followUps.get(id);
    if (keptIds) tracker.reservedIds = keptIds.toReversed();
    this.#rewinds.follow(id, () => this.#scheduler.agenda.run(() => entry.onAnswer(answer)));
    if (keptIds) tracker.reservedIds = [];
  }

  #abandonFrom(task: TaskNode): boolean {
    const found = this.#rewinds.cutAt(task);
    if (!found) return false;
    this.#abandonment = { ...found, followUps: new Map(found.cut.followUps), isOver: false };
    this.#tracker.nextId = Math.max(this.#tracker.nextId, found.cut.nextId);
    return true;
  }

  #rewind(marker: GenericEvent): void {
    this.#hasEnded = false;
    if (this.#tracker.fault) return;
    if (this.#abandonment?.marker === marker) this.#abandonment.isOver = true;
    // A marker within a later rewind's abandoned stretch only lets arrivals through.
    if (this.#abandonment?.isOver === false) return this.#releaseHeld();
    const orchestrator = this.#orchestrator;
    if (!orchestrator?.exit)
      this.#lockAfterRewind = orchestrator?.entities.requestLocksAgain() ?? this.#lockAfterRewind;
    if (!this.#lockAfterRewind) this.#runOnAfterRewind();
  }

  #runOnAfterRewind(): void {
    const abandonment = this.#abandonment;
    this.#lockAfterRewind = this.#abandonment = undefined;
    for (const id of abandonment?.cut.cancelledTimers ?? [])
      this.#tracker.renewTimer(id, this.#scheduler.now);
    if (abandonment) this.#orchestrator?.retryStoppedYield();
    else this.#orchestrator?.proceed();
    this.#releaseHeld();
  }

  #markEnded(): void {
    this.#hasEnded = true;
    this.#isSuspended = false;
  }

  #endEpisode(): Episode {
    this.#episodes++;
    const tracker = this.#tracker;
    const exit = this.#orchestrator?.exit;
    let customStatus: Payload;
    try {
      // A replay that broke off would put an earlier status in place of the stored one.
      if (!this.replayFailure) customStatus = this.#orchestrator?.customStatus();
    } catch (error) {
      if (exit?.kind !== "failed") tracker.fault ??= describeFailure(error);
    }
    const cancelledTimers = tracker.cancelledTimers.splice(0);
    const idle: Episode = { actions: [], cancelledTimers, customStatus, waitingFor: [] };
    if (this.#hasEnded) return idle;
    if (tracker.fault) {
      this.#markEnded();
      return { ...idle, ending: { kind: "failed", failure: tracker.fault } };
    }
    if (this.#isSuspended) return { ...idle, waitingFor: ["resume"] };
    const lock = this.#lockAfterRewind;
    const actions = tracker.flush((action) => !lock || action.id === lock.action.id);
    const ending = this.#ending();
    if (!ending) return { actions, cancelledTimers, customStatus, waitingFor: this.#waitingFor() };
    this.#markEnded();
    return { ...idle, actions, ending };
  }

  #ending(): Ending | undefined {
    const exit = this.#orchestrator?.exit;
    if (exit?.kind === "failed") return { kind: "failed", failure: exit.failure };
    if (!exit || this.#tracker.hasOpenWork) return undefined;
    return exit.kind === "completed" ? exit : { ...exit, carriedEvents: this.#scheduler.mailbox.takeAll() };
  }

  #waitingFor(): string[] {
    const work = this.#tracker.describeWork();
    if (!this.#orchestrator || this.#orchestrator.exit) return work;
    const { listeners } = this.#scheduler.mailbox;
    const events = summarise(listeners, "events", ({ eventName }) => `event ${quote(eventName)}`);
    const waits = [...events, ...work, ...this.#tracker.describeWaits()];
    return waits.length > 0 ? waits : ["a cancelled timer, which never fires"];
  }
}
