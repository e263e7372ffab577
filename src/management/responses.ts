import type { InstanceStatus } from "../client/statuses";
import { failureDetails } from "../client/presentation/history-view";
import type { Failure, Payload } from "../model/history";

export function jsonResponse(status: number, json: string, headers: Record<string, string> = {}): Response {
  return new Response(json, {
    status,
    headers: { ...headers, "Content-Type": "application/json; charset=utf-8" },
  });
}

export function emptyResponse(status: number): Response {
  return new Response(null, { status });
}

export interface StatusExtras {
  readonly showDetails?: boolean;
  readonly history?: unknown[];
  readonly failure?: Failure;
}

export function statusJson(
  status: InstanceStatus,
  { showDetails, history, failure }: StatusExtras = {},
): string {
  const { createdAt, updatedAt, completedAt, startAt, timeoutMs, parentInstanceId } = status;
  return objectJson({
    name: JSON.stringify(status.name),
    instanceId: JSON.stringify(status.instanceId),
    runtimeStatus: JSON.stringify(status.runtimeStatus),
    input: status.input ?? "null",
    customStatus: status.customStatus ?? "null",
    output: status.output ?? "null",
    createdTime: wholeSecondsJson(createdAt),
    lastUpdatedTime: wholeSecondsJson(updatedAt),
    version: JSON.stringify(status.version),
    tags: JSON.stringify(status.tags),
    waitingFor: status.waitingFor.length > 0 ? JSON.stringify(status.waitingFor) : undefined,
    details: showDetails
      ? JSON.stringify({ createdAt, updatedAt, completedAt, startAt, timeoutMs, parentInstanceId })
      : undefined,
    failureDetails: failure && JSON.stringify(failureDetails(failure)),
    historyEvents: JSON.stringify(history),
  });
}

/** Joins values that are JSON already, so that stored ones go out unparsed, however large or deep they are. */
export function objectJson(fields: Record<string, Payload>): string {
  const members = Object.entries(fields).flatMap(([name, json]) =>
    json === undefined ? [] : `"${name}":${json}`,
  );
  return `{${members.join(",")}}`;
}

function wholeSecondsJson(time: number): string {
  return JSON.stringify(new Date(time)).replace(/\.\d+Z/, "Z");
}
