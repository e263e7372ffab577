import type { EntityRequest } from "../model/entity-protocol";
import type { Action, Arrival, EventRaised, Failure, TaskOutcome } from "../model/history";
import { describeAction, summarise } from "./descriptions";
import { type Link, LinkedList } from "./linked-list";

export type Answer = TaskOutcome | EventRaised;

/** An action that awaits its answer. */
export interface OpenAction {
  action: Action;
  readonly onAnswer: (answer: Answer) => void;
  /** What the status calls it, if the action alone does not say. */
  readonly label?: () => string;
  /** For a request to an entity, the name of the response. */
  requestId?: string;
  /** The answer is in history, but held back from the code. */
  answered?: boolean;
  link?: Link<OpenAction>;
}

const ANSWERS: Record<TaskOutcome["type"], Action["type"]> = {
  TaskCompleted: "TaskScheduled",
  TaskFailed: "TaskScheduled",
  SubOrchestrationInstanceCompleted: "SubOrchestrationInstanceCreated",
  SubOrchestrationInstanceFailed: "SubOrchestrationInstanceCreated",
  TimerFired: "TimerCreated",
};

/** Numbers the code's actions, and knows which await a row in history and which await an answer. */
export class ActionTracker {
  nextId = 0;
  /** Ids to use before `nextId`. A rewind sets them, so that work it keeps has the ids it had. */
  reservedIds: number[] = [];
  /** While set, collects the ids that are taken. */
  takenIds: number[] | undefined;
  cancelledTimers: number[] = [];
  /** Set when the execution cannot go on. The code cannot catch it. */
  fault: Failure | undefined;
  readonly unrecorded = new Map<number, Action>();
  readonly #open = new Map<number, OpenAction>();
  readonly #requests = new Map<string, OpenAction>();
  readonly #openByType: Record<Action["type"], LinkedList<OpenAction>> = {
    TaskScheduled: new LinkedList(),
    SubOrchestrationInstanceCreated: new LinkedList(),
    TimerCreated: new LinkedList(),
    EventSent: new LinkedList(),
  };

  constructor(private readonly maxActions: number) {}

  /** Whether an activity or sub-orchestration has yet to finish. */
  get hasOpenWork(): boolean {
    return this.#openByType.TaskScheduled.size + this.#openByType.SubOrchestrationInstanceCreated.size > 0;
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

  /** Issues an action that has no answer. */
  send(action: Action): void {
    this.unrecorded.set(action.id, action);
  }

  open(entry: OpenAction): OpenAction {
    this.send(entry.action);
    this.#open.set(entry.action.id, entry);
    if (entry.requestId !== undefined) this.#requests.set(entry.requestId, entry);
    entry.link = this.#openByType[entry.action.type].append(entry);
    return entry;
  }

  close(entry: OpenAction): void {
    if (!entry.link) return;
    this.#open.delete(entry.action.id);
    if (entry.requestId !== undefined) this.#requests.delete(entry.requestId);
    this.#openByType[entry.action.type].remove(entry.link);
    entry.link = undefined;
  }

  cancelTimer(entry: OpenAction): void {
    if (entry.link) this.cancelledTimers.push(entry.action.id);
    this.close(entry);
  }

  /** Issues an open timer again under a new id. */
  renewTimer(id: number, timestamp: number): void {
    const entry = this.#open.get(id);
    if (!entry) return;
    this.cancelTimer(entry);
    entry.action = { ...entry.action, id: this.takeId(), timestamp };
    entry.answered = false;
    this.open(entry);
  }

  openAction(id: number): Action | undefined {
    const entry = this.#open.get(id);
    return entry?.answered ? undefined : entry?.action;
  }

  /** The open action that `arrival` answers, if any. */
  find(arrival: Arrival): OpenAction | undefined {
    if (arrival.type === "EventRaised") return this.#requests.get(arrival.name);
    if (!("taskId" in arrival)) return undefined;
    const entry = this.#open.get(arrival.taskId);
    return entry?.action.type === ANSWERS[arrival.type] ? entry : undefined;
  }

  /** Matches a row with the action of the same id. Where the two may differ, what was really sent counts. */
  confirm(row: Action): boolean {
    const attempted = this.unrecorded.get(row.id);
    if (!attempted || !isSameAction(row, attempted)) return false;
    this.unrecorded.delete(row.id);
    const entry = this.#open.get(row.id);
    if (!entry || row.type === "TaskScheduled") return true;
    if (row.type === "SubOrchestrationInstanceCreated" && attempted.type === row.type) {
      entry.action = { ...attempted, instanceId: row.instanceId, version: row.version };
    } else {
      entry.action = row;
    }
    if (row.type === "EventSent" && entry.requestId !== undefined) {
      this.#requests.delete(entry.requestId);
      entry.requestId = (JSON.parse(row.input) as EntityRequest).id;
      this.#requests.set(entry.requestId, entry);
    }
    return true;
  }

  /** The actions that are not yet in history, which the caller now puts there. */
  flush(isWanted: (action: Action) => boolean): Action[] {
    const actions = [...this.unrecorded.values()].filter(isWanted).sort((a, b) => a.id - b.id);
    for (const { id } of actions) this.unrecorded.delete(id);
    return actions;
  }

  describeWork(): string[] {
    return [
      ...summarise(this.#openByType.TaskScheduled, "activities", describeOpen),
      ...summarise(this.#openByType.SubOrchestrationInstanceCreated, "sub-orchestrations", describeOpen),
    ];
  }

  describeWaits(): string[] {
    return [
      ...summarise(this.#openByType.EventSent, "entity calls", describeOpen),
      ...summarise(this.#openByType.TimerCreated, "timers", describeOpen),
    ];
  }
}

function isSameAction(row: Action, attempted: Action): boolean {
  if (row.type !== attempted.type) return false;
  // The usual case, without building any text.
  if (row.type === "TaskScheduled" && attempted.type === row.type && row.name === attempted.name) return true;
  return describeAction(row).toLowerCase() === describeAction(attempted).toLowerCase();
}

function describeOpen({ action, label }: OpenAction): string {
  return label?.() ?? describeAction(action);
}
