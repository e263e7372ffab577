const MARKS = {
  ExecutionSuspended: "Suspended",
  ExecutionResumed: "Resumed",
  ExecutionTerminated: "Asked to terminate",
  GenericEvent: "Rewound",
};
const CANCELED_STEP = /^The (activity|sub-orchestration) was canceled/;

/**
 * Turns a history into steps as its events arrive. A step has a `kind`, a `name`, a `state`, the event that
 * `opened` it and, once it has ended, the one that `closed` it. Events gain their `position` in the history.
 */
export class Steps {
  list = [];
  eventCount = 0;
  #awaitedTasks = new Map();
  #awaitedReplies = new Map();
  #awaitedUpdates = new Map();

  constructor(executionId, events = []) {
    this.executionId = executionId;
    this.add(events);
  }

  add(events) {
    for (const event of events) this.#take({ ...event, position: this.eventCount++ });
  }

  #take(event) {
    switch (event.type) {
      case "ExecutionStarted":
        return this.#mark("Start", event.name, event);
      case "ExecutionCompleted":
        return this.#mark("End", event.status, event, event.status);
      case "TaskScheduled":
        return this.#awaitedTasks.set(event.id, this.#open(...activityLabel(event), event));
      case "SubOrchestrationInstanceCreated":
        return this.#awaitedTasks.set(event.id, this.#open("Child", event.name, event));
      case "TimerCreated":
        return this.#awaitedTasks.set(event.id, this.#open("Timer", "", event));
      case "TaskCompleted":
      case "SubOrchestrationInstanceCompleted":
      case "TimerFired":
        return close(this.#awaitedTasks.get(event.taskId), event, "Completed");
      case "TaskFailed":
      case "SubOrchestrationInstanceFailed":
        return close(this.#awaitedTasks.get(event.taskId), event, wasCanceled(event) ? "Canceled" : "Failed");
      case "CancelRequested":
        return this.#takeCancellation(event);
      case "EventSent":
        return this.#takeEntityMessage(event);
      case "EventRaised": {
        const call = this.#awaitedReplies.get(event.name);
        if (!call) return this.#mark("Event", event.name, event);
        return close(call, event, entityMessage(event).exceptionType ? "Failed" : "Completed");
      }
      case "UpdateReceived":
        return this.#awaitedUpdates.set(event.updateId, this.#open("Update", event.name, event));
      case "CallbackReceived":
        return this.#awaitedUpdates.set(event.updateId, this.#open("Callback", "", event));
      case "UpdateAnswered":
        return close(
          this.#awaitedUpdates.get(event.updateId),
          event,
          event.outcome === "applied" ? "Completed" : "Failed",
        );
      default:
        return MARKS[event.type] && this.#mark("Control", MARKS[event.type], event);
    }
  }

  /** Activities and children report that they have stopped. Waits end with no event of their own. */
  #takeCancellation(event) {
    const { type, timestamp } = event;
    for (const step of this.list)
      if (isWait(step) && !step.closed) close(step, { type, timestamp }, "Canceled");
    return this.#mark(
      "Control",
      event.timeoutMs === undefined ? "Asked to cancel" : "Deadline passed",
      event,
    );
  }

  #takeEntityMessage(event) {
    const { id, op, signal, lockset } = entityMessage(event);
    if (event.name === "release") return this.#mark("Unlock", event.instanceId, event);
    const name = `${event.instanceId} ${op ?? ""}`;
    if (signal) return this.#mark("Signal", name, event);
    return this.#awaitedReplies.set(id, this.#open(lockset ? "Lock" : "Entity", name, event));
  }

  #open(kind, name, opened) {
    const step = { kind, name, opened, state: "Running", number: this.list.length + 1 };
    this.list.push(step);
    return step;
  }

  /** A step that takes no time. */
  #mark(kind, name, event, state = "Recorded") {
    return close(this.#open(kind, name, event), event, state);
  }
}

function close(step, closed, state) {
  return step && Object.assign(step, { closed, state });
}

function isWait({ kind }) {
  return kind === "Timer" || kind === "Lock";
}

/** The message counts too, since libraries such as axios have a `CanceledError` of their own. */
function wasCanceled({ failure }) {
  for (let cause = failure; cause; cause = cause.innerFailure) {
    if (cause.errorType === "CanceledError" && CANCELED_STEP.test(cause.errorMessage)) return true;
  }
  return false;
}

function activityLabel({ name }) {
  return name === "BuiltIn::HttpActivity" ? ["HTTP", "Request"] : ["Activity", name];
}

/** A request to an entity, or its reply. */
export function entityMessage({ input }) {
  try {
    return JSON.parse(input) ?? {};
  } catch {
    return {};
  }
}

/** A step left open by an instance that has finished is no longer running. */
export function stateOf(step, isLive) {
  if (step.closed) return step.state;
  if (!isLive) return "Abandoned";
  return isWait(step) ? "Waiting" : "Running";
}
