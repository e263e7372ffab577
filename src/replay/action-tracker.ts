import type { EntityRequest } from "../model/entity-protocol";
import type { Action, Arrival, EventRaised, Failure, TaskOutcome } from "../model/history";
import { describeAction, summarise } from "./descriptions";
import type { Findings } from "./findings";
import { type Link, LinkedList } from "./linked-list";

export type Answer = TaskOutcome | EventRaised;

/** The code that waits for the answer to an action. */
export interface Waiter {
  action: Action;
  readonly onAnswer: (answer: Answer) => void;
  /** What the status calls it, if the action alone does not say. */
  readonly label?: () => string;
  /** For a later attempt, or a timer before one: the id of the attempt before it. */
  readonly retryOf?: number;
  /** For a request to an entity, the name of the response. */
  requestId?: string;
  link?: Link<Waiter>;
  /** Its work has been told to stop. `abandoned` if the code that told it has since been rewound. */
  cancellation?: "standing" | "abandoned";
}

const ANSWERS: Record<TaskOutcome["type"], Action["type"]> = {
  TaskCompleted: "TaskScheduled",
  TaskFailed: "TaskScheduled",
  SubOrchestrationInstanceCompleted: "SubOrchestrationInstanceCreated",
  SubOrchestrationInstanceFailed: "SubOrchestrationInstanceCreated",
  TimerFired: "TimerCreated",
};

/** Numbers the code's actions, and finds the code that waits for each. Whether a task is open is for `OpenTasks` to say. */
export class ActionTracker {
  nextId = 0;
  /** Ids to use before `nextId`. A rewind sets them, so that work it keeps has the ids it had. */
  reservedIds: number[] = [];
  /** While set, collects the ids that are taken. */
  takenIds: number[] | undefined;
  /** The timers, activities and sub-orchestrations that the code has cancelled in this episode. */
  readonly cancelled: Action[] = [];
  /** Set when the execution cannot go on. The code cannot catch it. */
  fault: Failure | undefined;
  /** The actions that have no row in history yet. */
  readonly unrecorded = new Map<number, Action>();
  #cancelledWorkCount = 0;
  readonly #byId = new Map<number, Waiter>();
  readonly #byRequestId = new Map<string, Waiter>();
  readonly #byType: Record<Action["type"], LinkedList<Waiter>> = {
    TaskScheduled: new LinkedList(),
    SubOrchestrationInstanceCreated: new LinkedList(),
    TimerCreated: new LinkedList(),
    EventSent: new LinkedList(),
  };

  constructor(
    private readonly maxActions: number,
    readonly findings?: Findings,
  ) {}

  /** How many activities and sub-orchestrations have yet to finish. */
  get openWorkCount(): number {
    return this.#byType.TaskScheduled.size + this.#byType.SubOrchestrationInstanceCreated.size;
  }

  /** Whether any of those has not been cancelled. */
  get awaitsWork(): boolean {
    return this.openWorkCount > this.#cancelledWorkCount;
  }

  get isPastLimit(): boolean {
    return this.nextId > this.maxActions;
  }

  takeId(): number {
    const id = this.reservedIds.pop() ?? this.nextId++;
    this.takenIds?.push(id);
    if (id < this.maxActions) return id;
    const errorMessage =
      `The orchestration went past its limit of ${this.maxActions} actions (maxOrchestrationActions). ` +
      "Use continueAsNew or sub-orchestrations to keep its history short.";
    this.fault = { errorType: "TooManyActionsError", errorMessage };
    throw new Error(errorMessage);
  }

  /** Leaves the ids below `id` unused, since history has rows with them. */
  skipTo(id: number): void {
    this.nextId = Math.max(this.nextId, id);
  }

  /** Issues an action that has no answer. */
  send(action: Action): void {
    this.unrecorded.set(action.id, action);
  }

  /** Issues an action, and waits for its answer. */
  ask(waiter: Waiter): Waiter {
    this.send(waiter.action);
    if (waiter.retryOf !== undefined) this.findings?.retryOf.set(waiter.action.id, waiter.retryOf);
    this.#byId.set(waiter.action.id, waiter);
    if (waiter.requestId !== undefined) this.#byRequestId.set(waiter.requestId, waiter);
    waiter.link = this.#byType[waiter.action.type].append(waiter);
    return waiter;
  }

  stopWaiting(waiter: Waiter): void {
    if (!waiter.link) return;
    this.#byId.delete(waiter.action.id);
    if (waiter.requestId !== undefined) this.#byRequestId.delete(waiter.requestId);
    this.#byType[waiter.action.type].remove(waiter.link);
    waiter.link = undefined;
    if (waiter.cancellation === "standing") this.#cancelledWorkCount--;
  }

  cancelTimer(waiter: Waiter): void {
    if (waiter.link) this.#noteCancelled(waiter.action);
    this.stopWaiting(waiter);
  }

  /** Gives false if the action has a row, and so may have begun. */
  withdraw(waiter: Waiter): boolean {
    if (!this.unrecorded.delete(waiter.action.id)) return false;
    this.stopWaiting(waiter);
    return true;
  }

  /** Has an activity or sub-orchestration told to stop. Its answer says that it has. */
  cancelWork(waiter: Waiter): void {
    waiter.cancellation = "standing";
    this.#cancelledWorkCount++;
    this.#noteCancelled(waiter.action);
  }

  #noteCancelled(action: Action): void {
    this.cancelled.push(action);
    this.findings?.cancelled.add(action.id);
  }

  noteAbandonedCancellation(id: number): void {
    const waiter = this.#byId.get(id);
    if (waiter) waiter.cancellation ??= "abandoned";
  }

  /** Issues a timer that is still awaited again under a new id. */
  renewTimer(id: number, timestamp: number): void {
    const waiter = this.#byId.get(id);
    if (!waiter) return;
    this.cancelTimer(waiter);
    waiter.action = { ...waiter.action, id: this.takeId(), timestamp };
    this.ask(waiter);
  }

  awaitedAction(id: number): Action | undefined {
    return this.#byId.get(id)?.action;
  }

  waiterFor(arrival: Arrival): Waiter | undefined {
    if (arrival.type === "EventRaised") return this.#byRequestId.get(arrival.name);
    if (!("taskId" in arrival)) return undefined;
    const waiter = this.#byId.get(arrival.taskId);
    return waiter?.action.type === ANSWERS[arrival.type] ? waiter : undefined;
  }

  /** Matches a row with the action of the same id. Where the two may differ, what was really sent counts. */
  confirm(row: Action): boolean {
    const attempted = this.unrecorded.get(row.id);
    if (!attempted || !isSameAction(row, attempted)) return false;
    this.unrecorded.delete(row.id);
    const waiter = this.#byId.get(row.id);
    if (!waiter || row.type === "TaskScheduled") return true;
    if (row.type === "SubOrchestrationInstanceCreated" && attempted.type === row.type) {
      waiter.action = { ...attempted, instanceId: row.instanceId, version: row.version };
    } else {
      waiter.action = row;
    }
    if (row.type === "EventSent" && waiter.requestId !== undefined) {
      this.#byRequestId.delete(waiter.requestId);
      waiter.requestId = (JSON.parse(row.input) as EntityRequest).id;
      this.#byRequestId.set(waiter.requestId, waiter);
    }
    return true;
  }

  /** The actions that are not yet in history, or just one of them. The caller now puts them there. */
  flush(onlyId?: number): Action[] {
    const actions = [...this.unrecorded.values()]
      .filter(({ id }) => onlyId === undefined || id === onlyId)
      .sort((a, b) => a.id - b.id);
    for (const { id } of actions) this.unrecorded.delete(id);
    return actions;
  }

  flushCancelled(): { cancelledTimers: number[]; cancelledWork?: Action[] } {
    const cancelled = this.cancelled.splice(0);
    const cancelledTimers = cancelled.flatMap(({ type, id }) => (type === "TimerCreated" ? id : []));
    const cancelledWork = cancelled.filter(({ type }) => type !== "TimerCreated");
    return cancelledWork.length > 0 ? { cancelledTimers, cancelledWork } : { cancelledTimers };
  }

  describeWork(): string[] {
    return [
      ...summarise(this.#byType.TaskScheduled, "activities", describeWaiter),
      ...summarise(this.#byType.SubOrchestrationInstanceCreated, "sub-orchestrations", describeWaiter),
    ];
  }

  describeWaits(): string[] {
    return [
      ...summarise(this.#byType.EventSent, "entity calls", describeWaiter),
      ...summarise(this.#byType.TimerCreated, "timers", describeWaiter),
    ];
  }
}

function isSameAction(row: Action, attempted: Action): boolean {
  if (row.type !== attempted.type) return false;
  // The usual case, without building any text.
  if (row.type === "TaskScheduled" && attempted.type === row.type && row.name === attempted.name) return true;
  return describeAction(row).toLowerCase() === describeAction(attempted).toLowerCase();
}

function describeWaiter({ action, label, cancellation }: Waiter): string {
  if (cancellation === "standing") return `the cancelled ${describeAction(action)} to stop`;
  return label?.() ?? describeAction(action);
}
