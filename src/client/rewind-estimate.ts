import type { EntityRequest, EntityResponse } from "../model/entity-protocol";
import type { Action, HistoryEvent, TimerCreated } from "../model/history";
import { readMarker, type RewindReach } from "../replay/rewind";

/** One attempt at an activity, a sub-orchestration or an entity operation. Episodes count from 1. */
export interface Attempt {
  readonly action: Exclude<Action, TimerCreated>;
  /** The episode in which the code asked for it. For an activity's retry, that is the first attempt's. */
  readonly askedIn: number;
  /** A signal is done once it is sent. */
  outcome: "open" | "done" | "failed";
  settledIn: number;
  /** An activity's retry or a rewind has taken its place, so the code has not seen its failure. */
  isSuperseded?: boolean;
}

/**
 * For a client without the code. History does not say at which yield the code saw a failure, nor whether it got over
 * it, so this assumes the worst: all that was asked for since the first failure was in answer to it.
 */
export function estimateReach(history: readonly HistoryEvent[]): RewindReach {
  const reader = new AttemptReader(history);
  const attempts = [...reader.attempts.values()];
  const failures = attempts.filter(({ outcome, isSuperseded }) => outcome === "failed" && !isSuperseded);
  // Any timer may have been an event's timeout, which is a failure too.
  const episodes = [...failures.map(({ settledIn }) => settledIn), ...reader.firedIn.values()];
  const failedIn = episodes.reduce((a, b) => Math.min(a, b), Infinity);
  const ids = (some: readonly Attempt[]): Set<number> => new Set(some.map(({ action }) => action.id));
  const later = ids(attempts.filter(({ askedIn }) => askedIn >= failedIn));
  return {
    retried: ids(failures.filter(({ askedIn }) => askedIn < failedIn)),
    isAbandoned: (id) => later.has(id),
  };
}

/** In the order in which they were made. Timers and locks are left out, since they leave nothing behind. */
export function attemptsIn(history: readonly HistoryEvent[]): Attempt[] {
  return [...new AttemptReader(history).attempts.values()];
}

class AttemptReader {
  readonly attempts = new Map<number, Attempt>();
  /** The episode of each timer that fired, by its id. Those of retry policies are left out where that shows. */
  readonly firedIn = new Map<number, number>();
  private episode = 0;
  private justFired: number[] = [];
  private lastFailedIn = 0;
  /** A policy sets a timer of no length after its last attempt. */
  private readonly givingUp = new Set<number>();
  private readonly byRequestId = new Map<string, Attempt>();
  /** By the id of an activity's first attempt. */
  private readonly latest = new Map<number, Attempt>();

  constructor(history: readonly HistoryEvent[]) {
    for (const event of history) this.read(event);
  }

  private read(event: HistoryEvent): void {
    switch (event.type) {
      case "OrchestratorStarted":
        this.episode++;
        this.justFired = [];
        return;
      case "TimerCreated":
        if (this.lastFailedIn === this.episode && event.fireAt <= event.timestamp)
          this.givingUp.add(event.id);
        return;
      case "TimerFired":
        if (this.givingUp.has(event.taskId)) return;
        this.firedIn.set(event.taskId, this.episode);
        this.justFired.push(event.taskId);
        return;
      case "TaskScheduled":
      case "SubOrchestrationInstanceCreated":
      case "EventSent":
        return this.add(event);
      case "TaskCompleted":
      case "SubOrchestrationInstanceCompleted":
        return this.settle(this.attempts.get(event.taskId), "done");
      case "TaskFailed":
      case "SubOrchestrationInstanceFailed":
        return this.settle(this.attempts.get(event.taskId), "failed");
      case "EventRaised": {
        const call = this.byRequestId.get(event.name);
        const response = call && (JSON.parse(event.input ?? "null") as EntityResponse | null);
        return this.settle(call, response?.failure || response?.exceptionType ? "failed" : "done");
      }
      case "GenericEvent": {
        const cut = readMarker(event)?.cut;
        for (const id of cut ? (cut.failedIds ?? [cut.failedId]) : []) {
          supersede(this.attempts.get(id));
          this.firedIn.delete(id);
        }
        return;
      }
      default:
        return;
    }
  }

  private add(action: Attempt["action"]): void {
    const request = action.type === "EventSent" ? (JSON.parse(action.input) as EntityRequest) : undefined;
    if (request && (action.name !== "op" || request.lockset)) return;
    const firstId = (action.type === "TaskScheduled" ? action.attempt?.firstId : undefined) ?? action.id;
    const previous = this.latest.get(firstId);
    if (previous && !previous.isSuperseded) this.firedIn.delete(this.justFired.pop() ?? -1);
    supersede(previous);
    const askedIn = previous?.askedIn ?? this.episode;
    const attempt: Attempt = { action, askedIn, outcome: "open", settledIn: Infinity };
    this.attempts.set(action.id, attempt);
    this.latest.set(firstId, attempt);
    if (request?.signal) this.settle(attempt, "done");
    else if (request) this.byRequestId.set(request.id, attempt);
  }

  private settle(attempt: Attempt | undefined, outcome: "done" | "failed"): void {
    if (outcome === "failed") this.lastFailedIn = this.episode;
    if (attempt) Object.assign(attempt, { outcome, settledIn: this.episode });
  }
}

function supersede(attempt: Attempt | undefined): void {
  if (attempt) attempt.isSuperseded = true;
}
