import { invariant, InvariantError } from "../api/invariant";
import { useVersionOrder } from "../api/versions";
import {
  type Action,
  type Arrival,
  type BacklogArrived,
  type ExecutionStarted,
  type Failure,
  type GenericEvent,
  type HistoryEvent,
  MICROSOFT_FORMAT,
  type Payload,
} from "../model/history";
import { type Eventually, Paused } from "../model/paused";
import { isUpdate } from "../model/updates";
import type { ActionTracker, Answer, Waiter } from "./action-tracker";
import { BacklogEvents, isFromBacklog } from "./backlog-events";
import type { Ending, Episode, Execution, ExecutionOptions } from "./episode";
import type { Deliverable, Rewinding, Status } from "./execution-state";
import { describeFailure } from "./failures";
import { inspect, type Inspection } from "./findings";
import { confirmRow } from "./mismatch";
import { Orchestrator } from "./orchestrator";
import { type Replay, type Rescuable, RescuedExecution } from "./rescue";
import { Rewinds } from "./rewind";
import { type Rules, rulesOf } from "./rules";
import { Scheduler } from "./scheduler";
import { isEntityResponse } from "./tasks/entity-requests";
import type { TaskNode } from "./tasks/task-node";
import { Updates } from "./updates/updates";

/** Replays `history` through the code, and leaves the execution ready for its next episode. */
export function restoreExecution(
  code: (df: object) => unknown,
  history: readonly HistoryEvent[],
  options: ExecutionOptions,
): Eventually<Execution> {
  // The rules are those of the first episode, recorded or about to be. Microsoft's apply only from the first row.
  const first = history.find((event) => event.type === "OrchestratorStarted");
  const format = (first ?? options).format ?? 1;
  const rules = rulesOf(first === history[0] ? format : Math.max(format, 1));
  const replay: Replay = (events, skipWinnersFrom) =>
    new ReplayedExecution(code, events, options, rules, skipWinnersFrom).replayAll(events);
  return RescuedExecution.restore(replay, history, options.backlog);
}

/** Recorded and new arrivals take the same path, which is why replay and live execution agree. */
class ReplayedExecution implements Rescuable {
  replayFailure: Failure | undefined;
  spinningEpisode: number | undefined;
  readonly #scheduler: Scheduler;
  readonly #tracker: ActionTracker;
  readonly #rewinds: Rewinds;
  #orchestrator: Orchestrator | undefined;
  /** How many episodes have ended. */
  #episodes = 0;
  #status: Status = "running";
  #rewinding: Rewinding | undefined;
  /** Arrivals that the code cannot be given yet, in order. */
  #deferred: Deliverable[] = [];
  /** What comes before the next arrival, last first. It waits here while the code is paused. */
  readonly #due: (() => void)[] = [];
  /** The ids of the requests whose responses look like events. */
  #unmarkedRequestIds: Set<string> | undefined;

  constructor(
    private readonly code: (df: object) => unknown,
    history: readonly HistoryEvent[],
    options: ExecutionOptions,
    rules: Rules,
    private readonly skipWinnersFrom: number | undefined,
  ) {
    this.#scheduler = new Scheduler(options, rules, BacklogEvents.of(history, options.backlog));
    this.#tracker = this.#scheduler.tracker;
    this.#rewinds = new Rewinds(history, this.#tracker);
    Updates.recall(this.#scheduler, history);
  }

  replayAll(history: readonly HistoryEvent[]): Eventually<this> {
    const replayRow = (event: HistoryEvent, position: number): void => {
      // A marker with nothing after it opens the episode that `advance` finishes.
      if (event.type === "GenericEvent" && position === history.length - 1) this.#stopReplaying();
      this.#replay(event, position);
    };
    return this.#play(history, replayRow, () => {
      this.replayFailure = this.#tracker.fault;
      return this;
    });
  }

  advance(now: number, arrivals: readonly Arrival[]): Eventually<Episode> {
    const { events, logValve } = this.#scheduler;
    const { backlog } = events;
    if (backlog) backlog.canPause = true;
    this.#stopReplaying();
    this.#guard(() => this.#beginEpisode(now));
    const receive = (arrival: Arrival): void => this.#receive(arrival);
    return this.#play(arrivals, receive, () => {
      this.#guard(() => logValve.endEpisode());
      const tagChanges = this.#scheduler.takeTagChanges();
      const ended = { ...(tagChanges && !this.replayFailure && { tagChanges }), ...this.#endEpisode() };
      const updates = this.#scheduler.updates?.flush();
      const episode = updates ? { updates, ...ended } : ended;
      const takenEvents = backlog?.flush();
      return takenEvents ? { takenEvents, ...episode } : episode;
    });
  }

  openAction(id: number): Action | undefined {
    const action = this.#tracker.awaitedAction(id);
    // After a mismatch, an action that no row confirmed is not the one that was scheduled.
    return this.#tracker.fault && this.#tracker.unrecorded.has(id) ? undefined : action;
  }

  planRewind(reason: string | undefined): string {
    const exit = this.#tracker.fault ? undefined : this.#orchestrator?.exit;
    return this.#rewinds.plan(reason, exit?.kind === "failed" ? exit.uncaught : undefined);
  }

  inspect(): Inspection {
    return inspect(this.#scheduler, this.#orchestrator?.exit);
  }

  /** Lets the code come to rest after each event. A pause is within an episode, and leaves no trace in it. */
  #play<Event, Result>(
    events: readonly Event[],
    take: (event: Event, position: number) => void,
    finish: () => Result,
  ): Eventually<Result> {
    let next = 0;
    const goOn = (): Eventually<Result> => {
      for (;;) {
        const driver = this.#orchestrator?.driver;
        if (driver?.waitsFor) {
          return new Paused(driver.waitsFor, () => {
            this.#guard(() => driver.unpause());
            return goOn();
          });
        }
        const due = this.#dueAtRest() ?? this.#due.pop();
        if (!due && next === events.length) return finish();
        this.#guard(due ?? (() => take(events[next] as Event, next++)));
      }
    };
    return goOn();
  }

  #dueAtRest(): (() => void) | undefined {
    const { updates } = this.#scheduler;
    if (!updates || this.#status !== "running" || this.#rewinding || this.#tracker.fault) return undefined;
    return this.#orchestrator?.isListening ? updates.next(this.#orchestrator) : undefined;
  }

  /** A row that cannot be read fails this execution, and nothing else. */
  #guard(work: () => void): void {
    const scheduler = this.#scheduler;
    const outerOrder = useVersionOrder(scheduler.versionOrder);
    Scheduler.playing = scheduler;
    try {
      work();
    } catch (error) {
      if (error instanceof InvariantError) throw error;
      this.#tracker.fault ??= describeFailure(error);
    } finally {
      Scheduler.playing = undefined;
      useVersionOrder(outerOrder);
    }
    if (scheduler.spinGuard.needsRescue) this.spinningEpisode ??= this.#episodes;
  }

  #stopReplaying(): void {
    this.#scheduler.isLive = true;
    if (this.#orchestrator) this.#orchestrator.df.isReplaying = false;
  }

  #replay(event: HistoryEvent, position: number): void {
    switch (event.type) {
      case "OrchestratorStarted":
        return this.#beginEpisode(event.timestamp, event.format);
      case "OrchestratorCompleted":
        this.#episodes++;
        this.#scheduler.logValve.endEpisode();
        if (this.#status === "running") this.#scheduler.emitter.forgetReplayed();
        return this.#rewinds.noteCancelled(this.#tracker.cancelled.splice(0));
      case "ExecutionCompleted":
        this.#status = "ended";
        return this.#scheduler.updates?.waiting.dropUnanswered();
      case "UpdateAnswered":
      case "CallbackCreated":
        return;
      case "TaskScheduled":
      case "SubOrchestrationInstanceCreated":
      case "TimerCreated":
      case "EventSent":
        return this.#confirm(event, position);
      default:
        if (!isFromBacklog(event)) this.#receive(event);
    }
  }

  #beginEpisode(now: number, format?: number): void {
    const scheduler = this.#scheduler;
    scheduler.now = Math.max(scheduler.now, now);
    scheduler.episodesBegun++;
    scheduler.spinGuard.beginEpisode();
    if (this.#episodes === this.skipWinnersFrom) scheduler.racesSkipAllWinners = true;
    const df = this.#orchestrator?.df;
    if (df && now > df.currentUtcDateTime.valueOf()) df.currentUtcDateTime = new Date(now);
    const isTakeover = scheduler.rules.format === MICROSOFT_FORMAT && format !== MICROSOFT_FORMAT;
    if (!isTakeover || this.#tracker.fault) return;
    scheduler.takeOver();
    this.#orchestrator?.proceed();
  }

  #confirm(row: Action, position: number): void {
    if (this.#scheduler.rules.responsesLookLikeEvents && row.type === "EventSent")
      (this.#unmarkedRequestIds ??= new Set()).add(JSON.parse(row.input).id);
    const isAbandoned = this.#rewinding?.stop !== undefined && !this.#tracker.unrecorded.has(row.id);
    if (this.#tracker.fault || isAbandoned) return;
    this.#tracker.fault = confirmRow(this.#scheduler, row, position, () => this.#describeState());
  }

  #waitingFor(): string[] {
    return this.#orchestrator?.waitingFor() ?? this.#tracker.describeWork();
  }

  #describeState(): string {
    const exit = this.#orchestrator?.exit;
    if (exit?.kind === "failed") return `threw ${exit.failure.errorType}: ${exit.failure.errorMessage}`;
    return exit ? "had ended" : `was waiting for ${this.#waitingFor().join(", ")}`;
  }

  #receive(arrival: Arrival): void {
    switch (arrival.type) {
      case "ExecutionTerminated":
        return;
      case "ExecutionSuspended":
        if (this.#status === "running") this.#status = "suspended";
        return;
      case "ExecutionResumed":
        if (this.#status === "suspended") this.#status = "running";
        return this.#deliverDeferred();
      case "GenericEvent":
        if (this.#rewinds.pass(arrival)) this.#passMarker(arrival);
        return;
      default:
        if (isUpdate(arrival) && !Updates.of(this.#scheduler).admit(arrival)) return;
        return this.#deliver(arrival as Deliverable);
    }
  }

  #deliver(arrival: Deliverable): void {
    const waiter = this.#tracker.waiterFor(arrival);
    if (this.#mustDefer(arrival, waiter)) {
      this.#deferred.push(arrival);
    } else if (isUpdate(arrival)) {
      Updates.of(this.#scheduler).deliver(arrival, this.#orchestrator?.exit !== undefined);
    } else if (arrival.type === "ExecutionStarted") {
      this.#start(arrival);
    } else if (arrival.type === "BacklogArrived") {
      this.#deliverBacklog(arrival);
    } else if (arrival.type === "CancelRequested") {
      this.#orchestrator?.cancel(arrival);
    } else if (waiter) {
      this.#answer(waiter, arrival);
      if (waiter === this.#rewinding?.lock) this.#finishRewind();
      else this.#orchestrator?.proceed();
    } else if (arrival.type === "EventRaised") {
      if (isEntityResponse(arrival.name) || this.#unmarkedRequestIds?.has(arrival.name)) return;
      const { agenda, events } = this.#scheduler;
      if (this.#orchestrator?.exit) events.keep(arrival);
      else agenda.run(() => events.deliver(arrival));
      this.#orchestrator?.proceed();
    }
    // An update may yet be left out of the history, so it counts only once it is applied.
    if (!isUpdate(arrival)) this.#scheduler.updates?.conditions.noteArrival();
  }

  /** One event at a time, with the code running on in between. */
  #deliverBacklog(arrival: BacklogArrived): void {
    const { agenda, events } = this.#scheduler;
    const name = events.backlog?.arrive(arrival.upTo);
    if (name === undefined) return;
    this.#due.push(() => this.#deliver(arrival));
    if (!this.#orchestrator?.exit) agenda.run(() => events.deliverFromBacklog(name));
    this.#orchestrator?.proceed();
  }

  #mustDefer(arrival: Deliverable, waiter: Waiter | undefined): boolean {
    if (this.#tracker.fault || this.#status === "ended") return true;
    if (this.#status === "suspended" && !this.#scheduler.rules.suspendedCodeRuns) return true;
    if (this.#rewinding?.stage === "abandoning") return arrival.type === "CancelRequested";
    return this.#rewinding?.stage === "relocking" && waiter !== this.#rewinding.lock;
  }

  #deliverDeferred(): void {
    for (const arrival of this.#deferred.splice(0).reverse()) this.#due.push(() => this.#deliver(arrival));
  }

  #start(event: ExecutionStarted): void {
    if (this.#orchestrator) return;
    this.#scheduler.started = event;
    this.#orchestrator = new Orchestrator(this.#scheduler, (task, awaitCount) =>
      this.#mustStopAt(task, awaitCount),
    );
    this.#orchestrator.df.isReplaying = !this.#scheduler.isLive;
    this.#orchestrator.start(this.code);
  }

  #answer(waiter: Waiter, answer: Answer): void {
    const { tracker, rules, agenda } = this.#scheduler;
    const { id } = waiter.action;
    tracker.stopWaiting(waiter);
    tracker.unrecorded.delete(id);
    if ("reason" in answer) this.#rewinds.noteFailure(id);
    if (this.#orchestrator?.exit && !rules.retriesOutliveCode) return;
    const keptIds = this.#rewinding?.stop?.followUps.get(id);
    if (keptIds) tracker.reservedIds = keptIds.toReversed();
    this.#rewinds.follow(id, () => agenda.run(() => waiter.onAnswer(answer)));
    if (keptIds) tracker.reservedIds = [];
  }

  /** Whether a rewind's cut is at this yield or await. */
  #mustStopAt(task: TaskNode, awaitCount: number | undefined): boolean {
    const stop = this.#rewinds.stopAt(task, awaitCount);
    if (!stop) return false;
    invariant(!this.#rewinding, "the code does not run while it is being rewound");
    this.#rewinding = { stage: "abandoning", stop };
    this.#tracker.skipTo(stop.cut.nextId);
    for (const id of stop.cut.cancelledWork ?? []) this.#tracker.noteAbandonedCancellation(id);
    return true;
  }

  #passMarker(marker: GenericEvent): void {
    this.#scheduler.rewindsPassed++;
    if (this.#scheduler.isLive) this.#scheduler.updates?.callbacks.restate();
    if (this.#status === "ended") this.#status = "running";
    if (this.#tracker.fault) return;
    const rewinding = this.#rewinding;
    // A marker within a later rewind's abandoned stretch only lets arrivals through.
    if (rewinding?.stage === "abandoning" && rewinding.stop.marker !== marker) return this.#deliverDeferred();
    const lock = this.#orchestrator?.requestLocksAgain() ?? rewinding?.lock;
    if (lock) this.#rewinding = { stage: "relocking", stop: rewinding?.stop, lock };
    else this.#finishRewind();
  }

  #finishRewind(): void {
    const stop = this.#rewinding?.stop;
    this.#rewinding = undefined;
    for (const id of stop?.cut.cancelledTimers ?? []) this.#tracker.renewTimer(id, this.#scheduler.now);
    const driver = this.#orchestrator?.driver;
    this.#due.push(() => driver?.endRewind?.());
    this.#deliverDeferred();
    if (stop) driver?.retryFailures();
    else this.#orchestrator?.proceed();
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
    tracker.fault ??= this.#scheduler.emitter.fault;
    const emitted = this.#scheduler.emitter.flush();
    const idle: Episode = { actions: [], emitted, customStatus, waitingFor: [], ...tracker.flushCancelled() };
    if (this.#status === "ended") return idle;
    if (this.#status === "suspended" && !tracker.fault) return { ...idle, waitingFor: ["resume"] };
    const actions = tracker.fault ? [] : tracker.flush(this.#rewinding?.lock?.action.id);
    const ending = this.#ending();
    if (exit && !ending) this.#scheduler.updates?.turnAway(exit.kind === "continued");
    if (!ending) return { ...idle, actions, waitingFor: this.#waitingFor() };
    this.#status = "ended";
    return { ...idle, actions, ending };
  }

  #ending(): Ending | undefined {
    if (this.#tracker.fault) return { kind: "failed", failure: this.#tracker.fault };
    const exit = this.#orchestrator?.exit;
    if (exit?.kind === "failed") return { kind: "failed", failure: exit.failure };
    if (!exit || this.#tracker.awaitsWork) return undefined;
    if (exit.kind !== "continued") return exit;
    // The next execution begins with its clean-up, so the cancelled work must have stopped.
    if (exit.carriedCancellation && this.#tracker.openWorkCount > 0) return undefined;
    const { events, updates } = this.#scheduler;
    const ending = {
      carriedEvents: updates?.carry(events.takeAllWithPositions()) ?? events.takeAll(),
      ...exit,
    };
    return events.backlog ? { backlogUse: events.backlog.use, ...ending } : ending;
  }
}
