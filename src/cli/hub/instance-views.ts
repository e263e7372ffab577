import { fromJson } from "../../api/values";
import type { InstanceStatus } from "../../client/statuses";
import type { HistoryEvent } from "../../model/history";
import { table } from "../terminal";

const LONGEST_VALUE = 2000;
const LONGEST_DETAIL = 100;

export function isoTime(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

/** With the management API's field names. */
export function summaryJson(status: InstanceStatus): object {
  return {
    instanceId: status.instanceId,
    name: status.name,
    version: status.version ?? null,
    runtimeStatus: status.runtimeStatus,
    createdTime: isoTime(status.createdAt),
    lastUpdatedTime: isoTime(status.updatedAt),
    completedTime: isoTime(status.completedAt) ?? null,
    timeoutMs: status.timeoutMs ?? null,
    parentInstanceId: status.parentInstanceId ?? null,
    waitingFor: status.waitingFor,
    tags: status.tags ?? {},
    error: status.error ?? null,
    customStatus: fromJson(status.customStatus) ?? null,
  };
}

export function statusJson(status: InstanceStatus): object {
  return {
    ...summaryJson(status),
    input: fromJson(status.input) ?? null,
    output: fromJson(status.output) ?? null,
  };
}

export function statusLines(status: InstanceStatus): string[] {
  const rows = Object.entries({
    Instance: status.instanceId,
    Name: status.name,
    Version: status.version,
    Status: status.runtimeStatus,
    "Waiting for": status.waitingFor.join(", "),
    Tags: Object.entries(status.tags ?? {})
      .map((tag) => tag.join("="))
      .join(", "),
    Parent: status.parentInstanceId,
    Created: isoTime(status.createdAt),
    Updated: isoTime(status.updatedAt),
    Finished: isoTime(status.completedAt),
    Deadline: status.timeoutMs === undefined ? undefined : afterStart(status.timeoutMs),
    Input: status.input,
    "Custom status": status.customStatus,
    Output: status.output,
  });
  return table(rows.flatMap(([label, text]) => (text ? [[label, shorten(text, LONGEST_VALUE)]] : [])));
}

/** Leaves out the events that only frame an episode. */
export function historyLines(events: readonly HistoryEvent[]): string[] {
  const names = new Map<number, string>();
  const rows = [["TIME", "EVENT", "TASK", "DETAIL"]];
  for (const event of events) {
    if (event.type === "OrchestratorStarted" || event.type === "OrchestratorCompleted") continue;
    if ("id" in event && "name" in event) names.set(event.id, event.name);
    const id =
      "taskId" in event ? event.taskId : "id" in event && !("status" in event) ? event.id : undefined;
    const task = id === undefined ? "" : `#${id} ${names.get(id) ?? ""}`;
    rows.push([
      isoTime(event.timestamp) ?? "",
      event.type,
      task,
      shorten(detail(event) ?? "", LONGEST_DETAIL),
    ]);
  }
  return table(rows);
}

function detail(event: HistoryEvent): string | undefined {
  if ("status" in event) return `${event.status} ${event.result ?? ""}`;
  if ("fireAt" in event) return isoTime(event.fireAt);
  if (event.type === "CancelRequested" && event.timeoutMs !== undefined)
    return `Deadline, ${afterStart(event.timeoutMs)}`;
  if (event.type === "UpdateAnswered") return `${event.outcome} ${event.reason ?? ""}`;
  if ("reason" in event) return event.reason;
  if ("result" in event) return event.result;
  if (event.type === "EventRaised" || event.type === "UpdateReceived")
    return `${event.name} ${event.input ?? ""}`;
  if (event.type === "SubOrchestrationInstanceCreated" || event.type === "EventSent") return event.instanceId;
  return "input" in event ? event.input : undefined;
}

function afterStart(timeoutMs: number): string {
  return `${timeoutMs / 1000} s after its start`;
}

function shorten(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest)}… (${text.length} characters)` : text;
}
