import type { ParentLink } from "../model/history";
import {
  type InstanceDraft,
  type InstanceRecord,
  RUNTIME_STATUSES,
  type TagColumns,
} from "../model/instance-record";
import type { Columns, Row } from "../storage/port";
import { dateColumn, jsonColumn, readJson, readNumber, readText, readTime } from "./columns";
import { unescapeKey } from "./keys";

export function recordColumns(record: InstanceDraft, hubName: string): Columns {
  return {
    TaskHubName: hubName,
    ExecutionId: record.executionId,
    Generation: record.generation,
    Name: record.name,
    Version: record.version ?? "",
    RuntimeStatus: record.status,
    Input: record.input,
    Output: record.output,
    CustomStatus: record.customStatus ?? "null",
    CreatedTime: new Date(record.createdAt),
    LastUpdatedTime: new Date(record.updatedAt),
    CompletedTime: dateColumn(record.completedAt),
    ScheduledStartTime: dateColumn(record.startAt),
    ParentInstanceId: record.parent?.instanceId ?? "",
    ...record.tags,
    PerdureLowerCaseName: record.name.toLowerCase(),
    PerdureTakesWorkersVersion: record.takesWorkersVersion,
    PerdureApp: record.app,
    PerdureRunId: record.runId,
    PerdureRewinds: record.rewinds || undefined,
    // Text, since a busy entity outgrows Int32.
    PerdureCommit: String(record.commit),
    PerdurePurging: record.purging,
    PerdureWaitingFor: record.waitingFor.length > 0 ? JSON.stringify(record.waitingFor) : undefined,
    PerdureParent: jsonColumn(record.parent),
    PerdureSourceInstanceId: record.sourceInstanceId,
    PerdureTraceParent: record.traceParent,
    PerdureRewindReason: record.rewindReason,
  };
}

export function readRecord({ partitionKey, etag, columns }: Row): InstanceRecord {
  const executionId = readText(columns.ExecutionId) ?? "";
  const customStatus = readText(columns.CustomStatus);
  const createdAt = readTime(columns.CreatedTime) ?? 0;
  return {
    instanceId: unescapeKey(partitionKey),
    etag,
    runId: readText(columns.PerdureRunId) ?? executionId,
    executionId,
    generation: readNumber(columns.Generation) ?? 0,
    rewinds: readNumber(columns.PerdureRewinds) ?? 0,
    commit: Number(columns.PerdureCommit ?? 0),
    purging: columns.PerdurePurging === true || undefined,
    inherited: columns.PerdureCommit === undefined || undefined,
    name: readText(columns.Name) ?? "",
    version: readText(columns.Version) || undefined,
    takesWorkersVersion: columns.PerdureTakesWorkersVersion === true || undefined,
    app: readText(columns.PerdureApp),
    status: RUNTIME_STATUSES.find((status) => status === columns.RuntimeStatus) ?? "Pending",
    input: readText(columns.Input) || undefined,
    output: readText(columns.Output),
    customStatus: customStatus === "null" ? undefined : customStatus,
    waitingFor: readJson<string[]>(columns.PerdureWaitingFor) ?? [],
    parent: readJson<ParentLink>(columns.PerdureParent),
    sourceInstanceId: readText(columns.PerdureSourceInstanceId),
    traceParent: readText(columns.PerdureTraceParent),
    rewindReason: readText(columns.PerdureRewindReason),
    tags: readTags(columns),
    createdAt,
    updatedAt: readTime(columns.LastUpdatedTime) ?? createdAt,
    completedAt: readTime(columns.CompletedTime),
    startAt: readTime(columns.ScheduledStartTime),
  };
}

export function readTags({ Tags, TagsBlobName }: Columns): TagColumns | undefined {
  return Tags === undefined ? undefined : { Tags: readText(Tags), TagsBlobName: readText(TagsBlobName) };
}
