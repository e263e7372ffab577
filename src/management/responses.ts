import type { InstanceStatus } from "../client/statuses";
import { failureDetails } from "../client/presentation/history-view";
import type { Failure, Payload } from "../model/history";
import { isOnHold } from "../model/holds";
import type { InstanceDetailsJson, InstanceJson } from "./json/instances";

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
  return objectJson({
    name: JSON.stringify(status.name),
    instanceId: JSON.stringify(status.instanceId),
    runtimeStatus: JSON.stringify(status.runtimeStatus),
    input: status.input ?? "null",
    customStatus: status.customStatus ?? "null",
    output: status.output ?? "null",
    createdTime: wholeSecondsJson(status.createdAt),
    lastUpdatedTime: wholeSecondsJson(status.updatedAt),
    version: JSON.stringify(status.version),
    tags: JSON.stringify(status.tags),
    waitingFor: status.waitingFor.length > 0 ? JSON.stringify(status.waitingFor) : undefined,
    details: showDetails ? JSON.stringify(detailsOf(status)) : undefined,
    failureDetails: failure && JSON.stringify(failureDetails(failure)),
    historyEvents: JSON.stringify(history),
  } satisfies Record<keyof InstanceJson, Payload>);
}

function detailsOf(status: InstanceStatus): InstanceDetailsJson {
  const { runId, createdAt, updatedAt, completedAt, startAt, timeoutMs, parentInstanceId, error } = status;
  const onHold = isOnHold(status.runtimeStatus, status.waitingFor) || undefined;
  const times = { createdAt, updatedAt, completedAt, startAt, timeoutMs };
  return { runId, ...times, parentInstanceId, error, onHold, isHalfPurged: status.isHalfPurged };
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
