import type { Action, GenericEvent, HistoryEvent } from "../model/history";
import type { ActionTracker } from "./action-tracker";
import { withCauses } from "./failures";
import { failuresWithin, type TaskNode } from "./tasks/task-node";

// A rewind changes no row. It appends a marker naming the cut: the yield at which the code saw the fatal
// failure. Replay runs as it first did up to the cut, and stops the code there. What the code went on to do,
// such as compensation, is abandoned. At the marker, the failed tasks of that yield start again under new ids.
// In async code the cut is at an await, and stops every branch.

export interface Cut {
  /** The action that failed, and which of the yields that showed its failure, from 1. */
  readonly failedId: number;
  readonly showing: number;
  /** The first id that no action before the marker has. */
  readonly nextId: number;
  /** Tasks from before the cut ran on after it: an action's id, and the ids that its answer led to. */
  readonly followUps: readonly FollowUp[];
  /** Timers that the abandoned code cancelled. */
  readonly cancelledTimers: readonly number[];
  /** Activities and sub-orchestrations that it cancelled. Those that then failed start again. */
  readonly cancelledWork?: readonly number[];
  /** Every failed action of that yield. Replay needs neither this nor what follows. */
  readonly failedIds?: readonly number[];
  /** The first id taken after the code first saw any of those failures, which may be at an earlier yield. */
  readonly firstIdAfter?: number;
  /** The follow-ups from then until the cut. */
  readonly earlierFollowUps?: readonly FollowUp[];
}

/** A cut that the code has reached. It stays there until `marker`. */
export interface Stop {
  readonly marker: GenericEvent;
  readonly cut: Cut;
  readonly followUps: ReadonlyMap<number, readonly number[]>;
}

/** What a rewind does to the actions in a history. */
export interface RewindReach {
  /** The failed ones that start again. */
  readonly retried: ReadonlySet<number>;
  /** Whether the code asked for this one knowing of a failure that the rewind takes back. */
  readonly isAbandoned: (id: number) => boolean;
}

type FollowUp = readonly [cause: number, ids: readonly number[]];

/** Without a cut, no task's failure was to blame, and the code simply runs on. */
interface Marker {
  readonly rewind: { readonly reason?: string; readonly cut?: Cut };
}

export function readMarker({ data }: Pick<GenericEvent, "data">): Marker["rewind"] | undefined {
  return data?.startsWith('{"rewind":{') ? (JSON.parse(data) as Marker).rewind : undefined;
}

/** `plan` comes from `Execution.planRewind`. */
export function reachOf(plan: string): RewindReach {
  const {
    failedIds = [],
    firstIdAfter = Infinity,
    earlierFollowUps = [],
    followUps = [],
  } = readMarker({ data: plan })?.cut ?? {};
  const kept = new Set<number>();
  const isAbandoned = (id: number): boolean => id >= firstIdAfter && !kept.has(id);
  for (const [cause, ids] of [...earlierFollowUps, ...followUps])
    if (!isAbandoned(cause)) for (const id of ids) kept.add(id);
  return { retried: new Set(failedIds), isAbandoned };
}

/** One time that the code was shown a failure, and how far things had got by then. */
interface Showing {
  readonly failedId: number;
  readonly showing: number;
  /** Its keys are all the failed actions of that yield. */
  readonly shown: ReadonlyMap<number, number>;
  readonly nextId: number;
  readonly followUpCount: number;
  readonly cancelledCount: number;
  readonly failureCount: number;
  /** Present if the code is async. */
  readonly awaitCount: number | undefined;
}

/** The rewinds in one history and, if it ends in failure, what planning another needs to know. */
export class Rewinds {
  /** Those that replay has yet to reach. */
  readonly #markers = new Map<GenericEvent, Cut | undefined>();
  readonly #timesShown = new Map<number, number>();
  readonly #isFailed: boolean = false;
  readonly #nextRecordedId: number = 0;
  readonly #followUps: FollowUp[] = [];
  readonly #cancelled: Action[] = [];
  /** The actions that have failed, in order. */
  readonly #failures: number[] = [];
  readonly #showings = new WeakMap<object, Showing>();
  /** By failed action, in the order shown. */
  readonly #firstShowings = new Map<number, Showing>();
  #lastThrown: Showing | undefined;
  #lastKept: Showing | undefined;

  constructor(
    history: readonly HistoryEvent[],
    private readonly tracker: ActionTracker,
  ) {
    for (const event of history) {
      if (event.type === "ExecutionCompleted") this.#isFailed = event.status === "Failed";
      else if ("id" in event) this.#nextRecordedId = Math.max(this.#nextRecordedId, event.id + 1);
      const marker = event.type === "GenericEvent" && readMarker(event);
      if (!marker) continue;
      this.#markers.set(event, marker.cut);
      this.#isFailed = false;
    }
  }

  /** Whether `event` is a marker. Its cut applies no longer. */
  pass(event: GenericEvent): boolean {
    const isMarker = this.#markers.delete(event);
    // A later failure of the same await must not take the cut back to before this rewind's retries.
    if (isMarker) this.#lastKept = undefined;
    return isMarker;
  }

  /** Called before the code is given a settled task. If the code must stop here, says until which marker. */
  stopAt(task: TaskNode, awaitCount?: number): Stop | undefined {
    if (!task.containsFailure || (this.#markers.size === 0 && !this.#isFailed)) return undefined;
    const shown = new Map<number, number>();
    for (const { failedId, value } of failuresWithin(task)) {
      if (failedId === undefined) continue;
      const showing = (this.#timesShown.get(failedId) ?? 0) + 1;
      this.#timesShown.set(failedId, showing);
      shown.set(failedId, showing);
      if (this.#isFailed) this.#noteShowing(value, { failedId, showing, shown, awaitCount });
    }
    // The latest marker wins: it was planned with the earlier ones in effect.
    for (const [marker, cut] of [...this.#markers].reverse()) {
      if (cut && shown.get(cut.failedId) === cut.showing)
        return { marker, cut, followUps: new Map(cut.followUps) };
    }
    if (task.state === "failed") this.#lastThrown = this.#showings.get(Object(task.value));
    return undefined;
  }

  /** Runs what follows from an answer, and notes the ids that this takes. */
  follow(cause: number, work: () => void): void {
    if (!this.#isFailed) return work();
    const ids: number[] = (this.tracker.takenIds = []);
    work();
    this.tracker.takenIds = undefined;
    if (ids.length > 0) this.#followUps.push([cause, ids]);
  }

  noteCancelled(actions: readonly Action[]): void {
    if (this.#isFailed) for (const action of actions) this.#cancelled.push(action);
  }

  noteFailure(id: number): void {
    if (this.#isFailed) this.#failures.push(id);
  }

  /** `uncaught` holds what the code threw, if that is how it ends. */
  plan(reason: string | undefined, uncaught: { readonly error: unknown } | undefined): string {
    if (!this.#isFailed) throw new Error("Only an execution restored from a failed history can be rewound.");
    const blamed = uncaught && (this.#showingOf(uncaught.error) ?? this.#lastThrown);
    return JSON.stringify({ rewind: { reason, cut: blamed && this.#cutAt(blamed) } } satisfies Marker);
  }

  #cutAt(blamed: Showing): Cut | undefined {
    const first = [...this.#firstShowings.values()].find(({ failedId }) => blamed.shown.has(failedId));
    if (!first) return undefined;
    const cancelled = this.#cancelled.slice(blamed.cancelledCount).filter(({ id }) => id < blamed.nextId);
    const cancelledWork = cancelled.flatMap(({ type, id }) => (type === "TimerCreated" ? [] : id));
    const otherBranches = blamed.awaitCount === undefined ? [] : this.#failures.slice(blamed.failureCount);
    return {
      failedId: blamed.failedId,
      showing: blamed.showing,
      nextId: Math.max(this.tracker.nextId, this.#nextRecordedId),
      followUps: this.#followUps.slice(blamed.followUpCount),
      cancelledTimers: cancelled.flatMap(({ type, id }) => (type === "TimerCreated" ? id : [])),
      ...(cancelledWork.length > 0 && { cancelledWork }),
      failedIds: [...blamed.shown.keys(), ...otherBranches.filter((id) => id < blamed.nextId)],
      firstIdAfter: first.nextId,
      earlierFollowUps: this.#followUps.slice(first.followUpCount, blamed.followUpCount),
    };
  }

  #noteShowing(error: unknown, which: Pick<Showing, "failedId" | "showing" | "shown" | "awaitCount">): void {
    const { nextId, cancelled } = this.tracker;
    const showing = {
      ...which,
      nextId,
      followUpCount: this.#followUps.length,
      cancelledCount: this.#cancelled.length + cancelled.length,
      failureCount: this.#failures.length,
    };
    if (which.showing === 1) this.#firstShowings.set(which.failedId, showing);
    // Of yields with no action between them the first is best: it may hold other failures as well.
    if (this.#showings.get(Object(error))?.nextId === nextId) return;
    // So is the first of the failures that async code took in without awaiting anything new, as in `allSettled`.
    if (which.awaitCount === undefined || which.awaitCount !== this.#lastKept?.awaitCount)
      this.#lastKept = showing;
    this.#showings.set(Object(error), this.#lastKept);
  }

  #showingOf(uncaught: unknown): Showing | undefined {
    const shown = withCauses(uncaught).find((error) => this.#showings.has(error));
    return shown && this.#showings.get(shown);
  }
}
