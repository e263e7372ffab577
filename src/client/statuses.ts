import { RequestError } from "../api/request-error";
import type { Tags } from "../api/tags";
import type { Payload } from "../model/history";
import type { InstanceRecord, RuntimeStatus } from "../model/instance-record";
import { parentInstanceIdIn } from "../model/schedule-state";
import { isFault } from "../storage/errors";
import { MAX_PAGE_ROWS } from "../storage/limits";
import type { Page, RowQuery } from "../storage/port";
import { unlessDamaged } from "../store/damage";
import type { Hub } from "../store/hub";
import { pLimit } from "../system/concurrency";
import type { Paging, PayloadOptions } from "./hub-requests";

const DEFAULT_PAGE_SIZE = 100;
const PARALLEL_FETCHES = 8;
const READ_ATTEMPTS = 5;
const LONGEST_ERROR = 300;

/** Times are epoch milliseconds. */
export interface InstanceStatus {
  readonly instanceId: string;
  /** Lasts through `continueAsNew` and rewinds, and changes when the instance id is reused. */
  readonly runId: string;
  readonly name: string;
  readonly version: string | undefined;
  readonly runtimeStatus: RuntimeStatus;
  readonly input: Payload;
  /** Always JSON: the text of a failure or a reason is a JSON string. */
  readonly output: Payload;
  readonly customStatus: Payload;
  readonly waitingFor: readonly string[];
  readonly tags: Tags | undefined;
  /** The start of the first line of a failed run's error. */
  readonly error: string | undefined;
  readonly isHalfPurged?: true;
  readonly parentInstanceId: string | undefined;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly completedAt: number | undefined;
  readonly startAt: number | undefined;
  readonly timeoutMs: number | undefined;
}

/** Reads again when a writer replaces a blob or a history in the middle of `read`. */
export async function consistently<Result>(read: () => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await read();
    } catch (error) {
      if (!isFault(error, "conflict") || attempt === READ_ATTEMPTS) throw error;
    }
  }
}

export async function toStatus(
  hub: Hub,
  record: InstanceRecord,
  options: PayloadOptions = {},
  { isListed = false } = {},
): Promise<InstanceStatus> {
  const payload = async (field: "input" | "output"): Promise<string | undefined> => {
    if (options[field] === false || record[field] === undefined) return undefined;
    const showsUrl =
      !options.whole &&
      !hub.settings.fetchLargeMessagesAutomatically &&
      hub.instances.blobNamedBy(record.instanceId, record[field]) !== undefined;
    const isNeeded = !isListed && (field === "output" || options.whole === true);
    const text = showsUrl ? undefined : await fetchText(hub, record, field, isNeeded);
    if (text === undefined) return JSON.stringify(record[field]);
    return field === "input" || record.status === "Completed" ? text : JSON.stringify(text);
  };
  return {
    instanceId: record.instanceId,
    runId: record.runId,
    name: record.name,
    version: record.version,
    runtimeStatus: record.status,
    input: await payload("input"),
    output: await payload("output"),
    customStatus: record.customStatus,
    waitingFor: record.waitingFor,
    tags: record.tags,
    error: firstLine(await failureText(hub, record)),
    ...(record.purging && { isHalfPurged: true }),
    parentInstanceId: parentInstanceIdIn(record.parent),
    createdAt: record.createdAt,
    updatedAt: record.updatedAt,
    completedAt: record.completedAt,
    startAt: record.startAt,
    timeoutMs: record.timeoutMs,
  };
}

/** Undefined unless the run has failed. */
export async function failureText(hub: Hub, record: InstanceRecord): Promise<string | undefined> {
  return record.status === "Failed" ? fetchText(hub, record, "output", false) : undefined;
}

function firstLine(text: string | undefined): string | undefined {
  return text?.slice(0, LONGEST_ERROR).split(/\r?\n/)[0];
}

/** Gives undefined for a value whose blob is lost, unless the caller relies on that very value. */
function fetchText(
  { instances, takeover }: Hub,
  record: InstanceRecord,
  field: "input" | "output",
  isNeeded: boolean,
): Promise<string | undefined> {
  const fetching = instances.text(record, field);
  // Microsoft's purge can take a neighbour's blobs.
  const isMicrosofts = record.inherited ?? takeover?.isSharedBlob(record[field] ?? "");
  return isNeeded && !isMicrosofts ? fetching : unlessDamaged(fetching);
}

export function readPage<Item>(
  hub: Hub,
  where: RowQuery["where"],
  paging: Paging,
  toItem: (record: InstanceRecord) => Promise<Item | undefined>,
): Promise<Page<Item>> {
  return checkedPage(paging, async (pageSize, continuation) => {
    const page = await hub.instances.query({ where, pageSize, continuation });
    const items = await pLimit(PARALLEL_FETCHES).map(page.items, toItem);
    return { items: items.filter((item) => item !== undefined), continuation: page.continuation };
  });
}

/** Refuses a size or a continuation that cannot be used. */
export async function checkedPage<Item>(
  { pageSize = DEFAULT_PAGE_SIZE, continuation }: Paging,
  read: (pageSize: number, continuation: string | undefined) => Promise<Page<Item>>,
): Promise<Page<Item>> {
  if (!Number.isInteger(pageSize) || pageSize < 1 || pageSize > MAX_PAGE_ROWS) {
    throw new RequestError("invalid", `A page size must be a whole number from 1 to ${MAX_PAGE_ROWS}.`);
  }
  try {
    return await consistently(() => read(pageSize, continuation));
  } catch (error) {
    throw continuation !== undefined && isFault(error, "invalid") ? badContinuation() : error;
  }
}

export function badContinuation(): RequestError {
  return new RequestError("invalid", "The continuation token is not one that a query gave.");
}
