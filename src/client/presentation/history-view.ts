import { fromJson } from "../../api/values";
import type {
  Failure,
  HistoryEvent,
  Payload,
  SubOrchestrationCreated,
  TaskCompleted,
  TaskFailed,
  TaskScheduled,
} from "../../model/history";
import type { HubClient } from "../hub-client";
import type { InstanceStatus } from "../statuses";

export interface HistoryViewOptions {
  readonly showInput: boolean;
  readonly showHistoryOutput: boolean;
}

type Fields = Record<string, unknown>;
type Call = TaskScheduled | SubOrchestrationCreated;

/** The history as Durable Functions shows it. Undefined for an instance that has not started. */
export async function readHistoryView(
  client: HubClient,
  status: InstanceStatus,
  options: HistoryViewOptions,
): Promise<Fields[] | undefined> {
  // What is stored under a Pending instance's id belongs to an earlier run.
  if (status.runtimeStatus === "Pending") return undefined;
  const history = await client.history(status.instanceId);
  return history && historyView(history.events, options);
}

const UNSHOWN = new Set<HistoryEvent["type"]>([
  "OrchestratorStarted",
  "OrchestratorCompleted",
  "BacklogArrived",
]);

/** Leaves out the bounds of episodes, and folds each settled call into its outcome. */
function historyView(events: readonly HistoryEvent[], options: HistoryViewOptions): Fields[] {
  const calls = new Map(events.filter(isCall).map((call) => [call.id, call]));
  const settled = new Set(events.filter(isOutcome).map((outcome) => outcome.taskId));
  const isShown = (event: HistoryEvent): boolean =>
    isCall(event) ? !settled.has(event.id) : !UNSHOWN.has(event.type);
  return events.filter(isShown).map((event) => ({
    EventType: event.type,
    ...eventFields(event, options),
    ...(isOutcome(event) && callFields(calls.get(event.taskId), options)),
    Timestamp: isoTime(event.timestamp),
  }));
}

function eventFields(event: HistoryEvent, options: HistoryViewOptions): Fields {
  switch (event.type) {
    case "ExecutionStarted":
      return { FunctionName: event.name, ...inputField(event.input, options) };
    case "ExecutionCompleted": {
      const result = event.status === "Completed" ? event.result : JSON.stringify(event.result);
      return {
        OrchestrationStatus: event.status,
        ...resultField(result, options),
        FailureDetails: failureDetails(event.failure),
      };
    }
    case "TaskScheduled":
    case "EventRaised":
      return { Name: event.name, ...inputField(event.input, options) };
    case "SubOrchestrationInstanceCreated":
    case "EventSent":
      return { Name: event.name, InstanceId: event.instanceId, ...inputField(event.input, options) };
    case "TaskCompleted":
    case "SubOrchestrationInstanceCompleted":
      return resultField(event.result, options);
    case "TaskFailed":
    case "SubOrchestrationInstanceFailed":
      return {
        Reason: event.reason,
        Details: event.details ?? null,
        FailureDetails: failureDetails(event.failure),
      };
    case "TimerCreated":
    case "TimerFired":
      return { FireAt: isoTime(event.fireAt) };
    case "ExecutionTerminated":
      return { Input: event.reason ?? null };
    case "CancelRequested":
      return {
        Reason: event.reason ?? null,
        ...(event.timeoutMs !== undefined && { TimeoutMs: event.timeoutMs }),
      };
    case "ExecutionSuspended":
    case "ExecutionResumed":
      return { Reason: event.reason ?? null };
    case "UpdateReceived":
      return { Name: event.name, UpdateId: event.updateId, ...inputField(event.input, options) };
    case "CallbackReceived":
      return { UpdateId: event.updateId, ...inputField(event.input, options) };
    case "UpdateAnswered":
      return { UpdateId: event.updateId, Outcome: event.outcome, Reason: event.reason ?? null };
    case "GenericEvent":
      return { Data: event.data ?? null };
    case "OrchestratorStarted":
    case "OrchestratorCompleted":
    case "BacklogArrived":
    case "CallbackCreated":
      return {};
  }
}

function callFields(call: Call | undefined, options: HistoryViewOptions): Fields {
  if (!call) return {};
  return {
    FunctionName: call.name,
    ...("instanceId" in call && { InstanceId: call.instanceId }),
    ScheduledTime: isoTime(call.timestamp),
    ...inputField(call.input, options),
  };
}

/** Inputs stay JSON text, while results are parsed. */
function inputField(input: Payload, { showInput }: HistoryViewOptions): Fields {
  return showInput ? { Input: input ?? null } : {};
}

function resultField(result: Payload, { showHistoryOutput }: HistoryViewOptions): Fields {
  return showHistoryOutput ? { Result: fromJson(result) ?? null } : {};
}

export function failureDetails(failure: Failure | undefined): Fields | null {
  if (!failure) return null;
  return {
    ErrorType: failure.errorType,
    ErrorMessage: failure.errorMessage,
    StackTrace: failure.stackTrace ?? null,
    InnerFailure: failureDetails(failure.innerFailure),
    IsNonRetriable: failure.isNonRetriable ?? false,
    ...(failure.properties && { Properties: failure.properties }),
  };
}

function isCall(event: HistoryEvent): event is Call {
  return event.type === "TaskScheduled" || event.type === "SubOrchestrationInstanceCreated";
}

function isOutcome(event: HistoryEvent): event is TaskCompleted | TaskFailed {
  return "taskId" in event && event.type !== "TimerFired";
}

function isoTime(time: number): string {
  return new Date(time).toISOString();
}
