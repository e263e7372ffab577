import type { EntityRequest, EntityResponse } from "../../../model/entity-protocol";
import type { CancelRequested, EventSent, Failure } from "../../../model/history";
import type { HistoryEventJson } from "../../json/history";

export type PlacedEvent = HistoryEventJson & { readonly position: number };

export type StepKind =
  | "Start"
  | "End"
  | "Control"
  | "Activity"
  | "HTTP"
  | "Child"
  | "Timer"
  | "Event"
  | "Update"
  | "Callback"
  | "Entity"
  | "Signal"
  | "Lock"
  | "Unlock";

export interface Step {
  /** From 1. */
  readonly number: number;
  readonly kind: StepKind;
  readonly name: string;
  readonly opened: PlacedEvent;
  /** The same as `opened` for a step that takes no time. */
  closed?: PlacedEvent;
  /** As history has it. */
  state: "Running" | "Recorded" | "Completed" | "Failed" | "Canceled" | "Terminated";
  failure?: Failure;
}

const MARKS: Partial<Record<PlacedEvent["type"], string>> = {
  ExecutionSuspended: "Suspended",
  ExecutionResumed: "Resumed",
  ExecutionTerminated: "Asked to terminate",
  GenericEvent: "Rewound",
};
const CANCELED_STEP = /^The (activity|sub-orchestration) was canceled/;

/** Turns one execution's history into steps as its events arrive. */
export class Steps {
  readonly list: Step[] = [];
  /** By the id of the action, which attempts, outcomes and children go by. */
  readonly actions = new Map<number, Step>();
  eventCount = 0;
  cancellation: CancelRequested | undefined;
  readonly #entityCalls = new Map<string, Step>();
  readonly #updates = new Map<string, Step>();

  constructor(readonly executionId: string) {}

  get callsEntities(): boolean {
    return this.#entityCalls.size > 0;
  }

  add(events: readonly HistoryEventJson[]): void {
    for (const event of events) this.#take({ ...event, position: this.eventCount++ });
  }

  #take(event: PlacedEvent): unknown {
    switch (event.type) {
      case "ExecutionStarted":
        return this.#mark("Start", event.name, event);
      case "ExecutionCompleted":
        return close(this.#open("End", event.status, event), event, event.status, event.failure);
      case "TaskScheduled": {
        const isHttp = event.name === "BuiltIn::HttpActivity";
        return this.actions.set(
          event.id,
          isHttp ? this.#open("HTTP", "Request", event) : this.#open("Activity", event.name, event),
        );
      }
      case "SubOrchestrationInstanceCreated":
        return this.actions.set(event.id, this.#open("Child", event.name, event));
      case "TimerCreated":
        return this.actions.set(event.id, this.#open("Timer", "", event));
      case "TaskCompleted":
      case "SubOrchestrationInstanceCompleted":
      case "TimerFired":
        return close(this.actions.get(event.taskId), event, "Completed");
      case "TaskFailed":
      case "SubOrchestrationInstanceFailed": {
        const failure = event.failure ?? { errorType: "Error", errorMessage: event.reason };
        return close(
          this.actions.get(event.taskId),
          event,
          isCancellation(failure) ? "Canceled" : "Failed",
          failure,
        );
      }
      case "CancelRequested":
        return this.#takeCancellation(event);
      case "EventSent":
        return this.#takeEntityMessage(event);
      case "EventRaised": {
        const call = this.#entityCalls.get(event.name);
        if (!call) return this.#mark("Event", event.name, event);
        const failure = failureOf(entityMessage(event.input));
        return close(call, event, failure ? "Failed" : "Completed", failure);
      }
      case "UpdateReceived":
        return this.#updates.set(event.updateId, this.#open("Update", event.name, event));
      case "CallbackReceived":
        return this.#updates.set(event.updateId, this.#open("Callback", "", event));
      case "UpdateAnswered": {
        const { updateId, outcome, reason = "It was not applied." } = event;
        if (outcome === "applied") return close(this.#updates.get(updateId), event, "Completed");
        return close(this.#updates.get(updateId), event, "Failed", {
          errorType: outcome,
          errorMessage: reason,
        });
      }
      default: {
        const mark = MARKS[event.type];
        return mark && this.#mark("Control", mark, event);
      }
    }
  }

  /** Activities and children report that they have stopped. Waits end with no event of their own. */
  #takeCancellation(event: PlacedEvent & CancelRequested): void {
    this.cancellation = event;
    for (const step of this.list) if (isWait(step) && !step.closed) close(step, event, "Canceled");
    this.#mark("Control", event.timeoutMs === undefined ? "Asked to cancel" : "Deadline passed", event);
  }

  #takeEntityMessage(event: PlacedEvent & EventSent): void {
    const { id = "", op, signal, lockset } = entityMessage(event.input);
    const name = lockset ? entitiesOf(event).join(", ") : `${event.instanceId} ${op ?? ""}`;
    if (event.name === "release") this.#mark("Unlock", event.instanceId, event);
    else if (signal) this.#mark("Signal", name, event);
    else this.#entityCalls.set(id, this.#open(lockset ? "Lock" : "Entity", name, event));
  }

  #open(kind: StepKind, name: string, opened: PlacedEvent): Step {
    const step: Step = { number: this.list.length + 1, kind, name, opened, state: "Running" };
    this.list.push(step);
    return step;
  }

  #mark(kind: StepKind, name: string, event: PlacedEvent): void {
    close(this.#open(kind, name, event), event, "Recorded");
  }
}

function close(step: Step | undefined, closed: PlacedEvent, state: Step["state"], failure?: Failure): void {
  if (step) Object.assign(step, { closed, state, failure });
}

export function isWait({ kind }: Step): boolean {
  return kind === "Timer" || kind === "Lock";
}

/** A failure, and then each of its causes. */
export function causesOf(failure: Failure | undefined): Failure[] {
  return failure ? [failure, ...causesOf(failure.innerFailure)] : [];
}

/** The message counts too, since libraries such as axios have a `CanceledError` of their own. */
function isCancellation(failure: Failure): boolean {
  return causesOf(failure).some(
    (cause) => cause.errorType === "CanceledError" && CANCELED_STEP.test(cause.errorMessage),
  );
}

/** A request to an entity, or its reply. */
export function entityMessage(json: string | undefined): Partial<EntityRequest & EntityResponse> {
  try {
    return (JSON.parse(json ?? "{}") as object | null) ?? {};
  } catch {
    return {};
  }
}

/** A request for locks is sent to the first entity, and is about them all. */
export function entitiesOf({ input, instanceId }: EventSent): string[] {
  return entityMessage(input).lockset?.map(({ name, key }) => `@${name}@${key}`) ?? [instanceId];
}

function failureOf({ exceptionType, failure, result = "" }: EntityResponse): Failure | undefined {
  return exceptionType ? (failure ?? { errorType: exceptionType, errorMessage: result }) : undefined;
}
