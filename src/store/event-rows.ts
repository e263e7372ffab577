import {
  type ExecutionCompleted,
  type Failure,
  type HistoryEvent,
  MICROSOFT_FORMAT,
  type ParentLink,
  type TaskScheduled,
  type UpdateAnswered,
} from "../model/history";
import type { Columns } from "../storage/port";
import { jsonColumn, readJson, readNumber, readText, readTime } from "./columns";

// History events as the rows that Microsoft's engine and its tools read. Our own columns start with `Perdure`.

interface StoredInstance {
  readonly InstanceId: string;
  readonly ExecutionId: string;
}

export interface StoredParent {
  readonly Name: string;
  readonly OrchestrationInstance: StoredInstance;
  readonly TaskScheduleId: number;
  readonly Version: string | null;
}

export interface StoredFailure {
  readonly ErrorType: string;
  readonly ErrorMessage: string;
  readonly StackTrace?: string | null;
  readonly InnerFailure?: StoredFailure | null;
  readonly IsNonRetriable?: boolean;
  readonly Properties?: Failure["properties"] | null;
}

const UNPLAYED = new Set<HistoryEvent["type"]>(["OrchestratorStarted", "OrchestratorCompleted"]);

export function eventColumns(event: HistoryEvent, executionId: string, storeInputs: boolean): Columns {
  return {
    EventType: event.type,
    EventId: "id" in event ? event.id : -1,
    IsPlayed: !("id" in event) && !UNPLAYED.has(event.type),
    _Timestamp: new Date(event.timestamp),
    ExecutionId: executionId,
    ...detailColumns(event, storeInputs),
  };
}

function detailColumns(event: HistoryEvent, storeInputs: boolean): Columns {
  switch (event.type) {
    case "OrchestratorStarted":
      return { PerdureFormat: event.format === MICROSOFT_FORMAT ? undefined : (event.format ?? 1) };
    case "OrchestratorCompleted":
      return {};
    case "ExecutionStarted":
      return {
        Name: event.name,
        Version: event.version ?? "",
        Input: event.input,
        OrchestrationInstance: jsonColumn({ InstanceId: event.instanceId, ExecutionId: event.executionId }),
        ParentInstance: jsonColumn(event.parent && storedParent(event.parent)),
        PerdureSourceInstanceId: event.sourceInstanceId,
        PerdureParsed: event.parsed,
        FailureDetails: jsonColumn(storedFailure(event.refusal)),
      };
    case "ExecutionCompleted":
      return {
        ...(event.rewound && { EventType: "GenericEvent", PerdureEventType: event.type }),
        OrchestrationStatus: event.status,
        Result: event.result,
        FailureDetails: jsonColumn(storedFailure(event.failure)),
      };
    case "ExecutionTerminated":
      return { Input: event.reason };
    case "ExecutionSuspended":
    case "ExecutionResumed":
      return { Reason: event.reason };
    case "CancelRequested":
      return {
        EventType: "GenericEvent",
        PerdureEventType: event.type,
        Reason: event.reason,
        PerdureTimeoutMs: event.timeoutMs?.toString(),
      };
    case "GenericEvent":
      return { Data: event.data };
    case "TaskScheduled":
      return {
        Name: event.name,
        Version: "",
        Input: storeInputs ? event.input : undefined,
        PerdureAttempt: jsonColumn(event.attempt),
      };
    case "SubOrchestrationInstanceCreated":
      return {
        Name: event.name,
        Version: event.version ?? "",
        InstanceId: event.instanceId,
        Input: storeInputs ? event.input : undefined,
      };
    case "TimerCreated":
      return { FireAt: new Date(event.fireAt) };
    case "EventSent":
      return { InstanceId: event.instanceId, Name: event.name, Input: event.input };
    case "TaskCompleted":
    case "SubOrchestrationInstanceCompleted":
      return { TaskScheduledId: event.taskId, Result: event.result };
    case "TaskFailed":
    case "SubOrchestrationInstanceFailed":
      return {
        TaskScheduledId: event.taskId,
        Reason: event.reason,
        Details: event.details,
        FailureDetails: jsonColumn(storedFailure(event.failure)),
      };
    case "TimerFired":
      return { TimerId: event.taskId, FireAt: new Date(event.fireAt) };
    case "EventRaised":
      return {
        Name: event.name,
        Input: event.input,
        PerdureParsed: event.parsed,
        PerdureBacklogPosition: event.backlogPosition,
      };
    case "BacklogArrived":
      return { EventType: "GenericEvent", PerdureEventType: event.type, PerdureBacklogPosition: event.upTo };
    case "UpdateReceived":
    case "CallbackReceived":
      return {
        EventType: "GenericEvent",
        PerdureEventType: event.type,
        PerdureUpdateId: event.updateId,
        Name: event.name,
        Input: event.input,
        PerdureParsed: event.parsed,
      };
    case "UpdateAnswered":
      return {
        EventType: "GenericEvent",
        PerdureEventType: event.type,
        PerdureUpdateId: event.updateId,
        PerdureOutcome: event.outcome,
        Reason: event.reason,
      };
    case "CallbackCreated":
      return {
        EventType: "GenericEvent",
        PerdureEventType: event.type,
        Name: event.place,
        PerdureUrl: event.url,
      };
  }
}

export function readEvent(columns: Columns): HistoryEvent {
  const type = columns.PerdureEventType ?? columns.EventType;
  const timestamp = readTime(columns._Timestamp) ?? 0;
  const id = readNumber(columns.EventId) ?? -1;
  const name = readText(columns.Name) ?? "";
  const version = readText(columns.Version) || undefined;
  const input = readText(columns.Input);
  const instanceId = readText(columns.InstanceId) ?? "";
  const taskId = readNumber(columns.TaskScheduledId ?? columns.TimerId) ?? -1;
  const fireAt = readTime(columns.FireAt) ?? 0;
  const result = readText(columns.Result);
  const reason = readText(columns.Reason);
  const failure = readFailure(readJson(columns.FailureDetails));
  const parsed = readText(columns.PerdureParsed);
  switch (type) {
    case "OrchestratorStarted": {
      const format = readNumber(columns.PerdureFormat) ?? MICROSOFT_FORMAT;
      return format === 1 ? { type, timestamp } : { type, timestamp, format };
    }
    case "OrchestratorCompleted":
      return { type, timestamp };
    case "ExecutionStarted":
      return {
        type,
        timestamp,
        instanceId: readJson<StoredInstance>(columns.OrchestrationInstance)?.InstanceId ?? "",
        executionId: readText(columns.ExecutionId) ?? "",
        name,
        version,
        input,
        parent: readParent(readJson(columns.ParentInstance)),
        sourceInstanceId: readText(columns.PerdureSourceInstanceId),
        ...(parsed && { parsed }),
        ...(failure && { refusal: failure }),
      };
    case "ExecutionCompleted": {
      const status = columns.OrchestrationStatus as ExecutionCompleted["status"];
      return { type, timestamp, id, status, result, failure };
    }
    case "ExecutionTerminated":
      return { type, timestamp, reason: input };
    case "ExecutionSuspended":
    case "ExecutionResumed":
      return { type, timestamp, reason };
    case "CancelRequested":
      return { type, timestamp, reason, timeoutMs: Number(columns.PerdureTimeoutMs) || undefined };
    case "TaskScheduled":
      return {
        type,
        timestamp,
        id,
        name,
        input,
        attempt: readJson<TaskScheduled["attempt"]>(columns.PerdureAttempt),
      };
    case "SubOrchestrationInstanceCreated":
      return { type, timestamp, id, name, version, instanceId, input };
    case "TimerCreated":
      return { type, timestamp, id, fireAt };
    case "EventSent":
      return { type, timestamp, id, instanceId, name, input: input ?? "null" };
    case "TaskCompleted":
    case "SubOrchestrationInstanceCompleted":
      return { type, timestamp, taskId, result };
    case "TaskFailed":
    case "SubOrchestrationInstanceFailed":
      return { type, timestamp, taskId, reason: reason ?? "", details: readText(columns.Details), failure };
    case "TimerFired":
      return { type, timestamp, taskId, fireAt };
    case "EventRaised": {
      const backlogPosition = readNumber(columns.PerdureBacklogPosition);
      return {
        type,
        timestamp,
        name,
        input,
        ...(parsed && { parsed }),
        ...(backlogPosition !== undefined && { backlogPosition }),
      };
    }
    case "BacklogArrived":
      return { type, timestamp, upTo: readNumber(columns.PerdureBacklogPosition) ?? 0 };
    case "UpdateReceived":
    case "CallbackReceived": {
      const updateId = readText(columns.PerdureUpdateId) ?? "";
      return { type, timestamp, updateId, name, input, ...(parsed && { parsed }) };
    }
    case "UpdateAnswered": {
      const outcome = columns.PerdureOutcome as UpdateAnswered["outcome"];
      return { type, timestamp, updateId: readText(columns.PerdureUpdateId) ?? "", outcome, reason };
    }
    case "CallbackCreated":
      return { type, timestamp, place: name, url: readText(columns.PerdureUrl) ?? "" };
    default:
      return { type: "GenericEvent", timestamp, data: readText(columns.Data) };
  }
}

export function bytesInMemory(columns: Columns): number {
  let bytes = 100;
  for (const value of Object.values(columns)) if (typeof value === "string") bytes += value.length;
  return bytes;
}

function storedParent(parent: ParentLink): StoredParent {
  return {
    Name: parent.name,
    OrchestrationInstance: { InstanceId: parent.instanceId, ExecutionId: parent.executionId },
    TaskScheduleId: parent.taskId,
    Version: parent.version ?? "",
  };
}

export function readParent(stored: StoredParent | null | undefined): ParentLink | undefined {
  if (!stored) return undefined;
  return {
    instanceId: stored.OrchestrationInstance.InstanceId,
    executionId: stored.OrchestrationInstance.ExecutionId,
    taskId: stored.TaskScheduleId,
    name: stored.Name,
    version: stored.Version || undefined,
  };
}

function storedFailure(failure: Failure | undefined): StoredFailure | undefined {
  if (!failure) return undefined;
  return {
    ErrorType: failure.errorType,
    ErrorMessage: failure.errorMessage,
    StackTrace: failure.stackTrace,
    InnerFailure: storedFailure(failure.innerFailure),
    IsNonRetriable: failure.isNonRetriable,
    Properties: failure.properties,
  };
}

export function readFailure(stored: StoredFailure | null | undefined): Failure | undefined {
  if (!stored?.ErrorType) return undefined;
  return {
    errorType: stored.ErrorType,
    errorMessage: stored.ErrorMessage,
    stackTrace: stored.StackTrace ?? undefined,
    isNonRetriable: stored.IsNonRetriable,
    properties: stored.Properties ?? undefined,
    innerFailure: readFailure(stored.InnerFailure),
  };
}
