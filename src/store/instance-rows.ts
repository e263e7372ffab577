import type { Tags } from "../api/tags";
import type { CancelledActivities } from "../model/cancelled-activities";
import type { ParentLink } from "../model/history";
import {
  type InstanceDraft,
  type InstanceRecord,
  RUNTIME_STATUSES,
  type TagColumns,
} from "../model/instance-record";
import { parentInstanceIdIn } from "../model/schedule-state";
import type { Columns, Row } from "../storage/port";
import {
  type Cell,
  dateColumn,
  jsonColumn,
  readJson,
  readNumber,
  readText,
  readTime,
  timeOrZero,
} from "./columns";
import { unescapeKey } from "./keys";

/** All but these have one column each. */
const OTHER_FIELDS = ["instanceId", "etag", "inherited", "microsoftTags"] as const;
type Fields = Omit<InstanceRecord, (typeof OTHER_FIELDS)[number]>;

type Column<Value> = readonly [
  name: string,
  read: (cell: Cell, row: Columns) => Value,
  write?: (value: Value) => Cell,
];

/** A value that no cell can hold needs a `write`. */
type ColumnOf<Value> = [Value] extends [Cell] ? Column<Value> : Required<Column<Value>>;

const COLUMNS: { readonly [Field in keyof Required<Fields>]: ColumnOf<Fields[Field]> } = {
  executionId: ["ExecutionId", (cell) => readText(cell) ?? ""],
  generation: ["Generation", (cell) => readNumber(cell) ?? 0],
  name: ["Name", (cell) => readText(cell) ?? ""],
  version: ["Version", (cell) => readText(cell) || undefined, (version) => version ?? ""],
  status: ["RuntimeStatus", (cell) => RUNTIME_STATUSES.find((status) => status === cell) ?? "Pending"],
  input: ["Input", (cell) => readText(cell) || undefined],
  output: ["Output", readText],
  customStatus: [
    "CustomStatus",
    (cell) => (cell === "null" ? undefined : readText(cell)),
    (text) => text ?? "null",
  ],
  tags: ["PerdureTags", readJson<Tags>, jsonColumn],
  createdAt: ["CreatedTime", timeOrZero, dateColumn],
  updatedAt: ["LastUpdatedTime", (cell, row) => readTime(cell) ?? readTime(row.CreatedTime) ?? 0, dateColumn],
  completedAt: ["CompletedTime", readTime, dateColumn],
  startAt: ["ScheduledStartTime", readTime, dateColumn],
  timeoutMs: ["PerdureTimeoutMs", (cell) => Number(cell) || undefined, (ms) => ms?.toString()],
  cancelled: ["PerdureCancelled", readJson<CancelledActivities>, jsonColumn],
  takesWorkersVersion: ["PerdureTakesWorkersVersion", (cell) => cell === true || undefined],
  nursery: ["PerdureNursery", readText],
  app: ["PerdureApp", readText],
  runId: ["PerdureRunId", (cell, row) => readText(cell) ?? readText(row.ExecutionId) ?? ""],
  rewinds: ["PerdureRewinds", (cell) => readNumber(cell) ?? 0, (rewinds) => rewinds || undefined],
  // Text, since a busy entity outgrows Int32.
  commit: ["PerdureCommit", (cell) => Number(cell ?? 0), String],
  revision: ["PerdureRevision", (cell) => Number(cell) || undefined, (revision) => revision?.toString()],
  firstCreatedAt: ["PerdureFirstCreatedTime", readTime, dateColumn],
  purging: ["PerdurePurging", (cell) => cell === true || undefined],
  waitingFor: ["PerdureWaitingFor", (cell) => readJson<string[]>(cell) ?? [], listColumn],
  parent: ["PerdureParent", readJson<ParentLink>, jsonColumn],
  sourceInstanceId: ["PerdureSourceInstanceId", readText],
  traceParent: ["PerdureTraceParent", readText],
  rewindReason: ["PerdureRewindReason", readText],
};

const FIELDS = (Object.entries(COLUMNS) as [keyof Fields, Column<unknown>][]).map(
  ([field, [name, read, write = (value: unknown) => value as Cell]]) => ({ field, name, read, write }),
);

/** V8 turns an object that gains this many properties one by one into a larger and slower dictionary. */
const BLANK: object = Object.fromEntries(
  [...OTHER_FIELDS, ...Object.keys(COLUMNS)].map((field) => [field, undefined]),
);

export function recordColumns(record: InstanceDraft, hubName: string): Columns {
  // These three are for queries and for Microsoft's tools. No field is read from them.
  const columns: Record<string, Cell> = {
    TaskHubName: hubName,
    ParentInstanceId: parentInstanceIdIn(record.parent) ?? "",
    PerdureLowerCaseName: record.name.toLowerCase(),
    ...record.microsoftTags,
  };
  for (const { field, name, write } of FIELDS) columns[name] = write(record[field]);
  return columns;
}

export function readRecord({ partitionKey, etag, columns }: Row): InstanceRecord {
  const record: Omit<InstanceRecord, keyof Fields> & Partial<Record<keyof Fields, unknown>> = {
    ...BLANK,
    instanceId: unescapeKey(partitionKey),
    etag,
    inherited: columns.PerdureCommit === undefined || undefined,
    microsoftTags: readTags(columns),
  };
  for (const { field, name, read } of FIELDS) record[field] = read(columns[name], columns);
  return record as InstanceRecord;
}

export function readTags({ Tags, TagsBlobName }: Columns): TagColumns | undefined {
  return Tags === undefined ? undefined : { Tags: readText(Tags), TagsBlobName: readText(TagsBlobName) };
}

function listColumn(list: readonly string[]): Cell {
  return list.length > 0 ? JSON.stringify(list) : undefined;
}
