import { RequestError } from "../api/request-error";
import { entryOf, type IndexEntry, isSameEntry, mayMatch } from "../model/index-entry";
import type { InstanceFilter } from "../model/instance-filter";
import type { InstanceRecord } from "../model/instance-record";
import { MAX_PAGE_ROWS } from "../storage/limits";
import { allPages } from "../storage/paging";
import type { Page } from "../storage/port";
import type { Hub } from "../store/hub";
import { escapeKey } from "../store/keys";
import { isIndexBuilt } from "../store/run-index/build";
import type { IndexRow } from "../store/run-index/read-range";
import { isPosition, rangeOf } from "../store/run-index/sections";
import { instanceConditions } from "./filters";
import { badContinuation, failureText } from "./statuses";

/** A page ends after this many rows of the index, however few of them match. */
const MOST_ROWS_LOOKED_AT = 5000;
/** So many matches are sorted here: those of an id prefix, and those of a hub whose index is not built. */
const MOST_SORTED = { byPrefix: 1000, withoutIndex: 10_000 } as const;
/** An entry that is this far behind its row is not just late. */
const LONGEST_LAG_MS = 60_000;

/** `any` is whichever reads least. */
export type Order = "newest" | "id" | "any";

export interface Search {
  readonly filter: InstanceFilter;
  readonly order: Order;
  readonly pageSize: number;
  readonly continuation?: string;
}

/** A run that matches, unless it has changed in the last second or the filter is about its error. */
export interface Candidate {
  readonly entry: IndexEntry;
  /** Rises from each to the next. */
  readonly key: string;
  /** If it was found in the Instances table. */
  readonly record?: InstanceRecord;
}

/** Asks the index, or the Instances table where only that can answer or where it reads less. */
export async function findCandidates(hub: Hub, search: Search): Promise<Page<Candidate>> {
  const { filter, order, continuation } = search;
  const hasPrefix = Boolean(filter.instanceIdPrefix);
  const isInTable = continuation !== undefined && !isPosition(continuation);
  if (order === "id" || (order === "any" && (hasPrefix || isInTable))) return findById(hub, search);
  if (isInTable) throw badContinuation();

  const [isBuilt] = await Promise.all([isIndexBuilt(hub), hub.index.flush()]);
  if (!isBuilt && order === "any" && continuation === undefined) return findById(hub, search);
  if (!isBuilt || hasPrefix) {
    const rows = await sortHere(hub, search, MOST_SORTED[isBuilt ? "byPrefix" : "withoutIndex"]);
    if (rows) return takePage(rows, search);
  }
  if (isBuilt) return takePage(hub.index.read(rangeOf(filter, continuation), search.pageSize), search);
  throw new RequestError(
    "conflict",
    `The task hub's index is not built yet, and over ${MOST_SORTED.withoutIndex} instances match. ` +
      "Until it is, list them by id, or narrow the filter.",
  );
}

/** Gives the candidate's row if that matches. An entry that is found to be wrong is put right. */
export async function confirm(
  hub: Hub,
  filter: InstanceFilter,
  candidate: Candidate,
): Promise<InstanceRecord | undefined> {
  const { instanceId, runId } = candidate.entry;
  const record = candidate.record ?? (await hub.instances.get(instanceId));
  const entry = record?.runId === runId ? entryOf(record) : undefined;
  const isOverdue = !entry || hub.system.clock.now() - (record?.updatedAt ?? 0) > LONGEST_LAG_MS;
  if (isOverdue && !isSameEntry(entry, candidate.entry)) void hub.index.tryRecheck(candidate.entry);
  return record && entry && (await matches(hub, filter, record)) ? record : undefined;
}

export async function matches(hub: Hub, filter: InstanceFilter, record: InstanceRecord): Promise<boolean> {
  const entry = entryOf(record);
  if (!entry || !mayMatch(filter, entry)) return false;
  if (filter.errorContains === undefined) return true;
  const error = (await failureText(hub, record)) ?? "";
  return error.toLowerCase().includes(filter.errorContains.toLowerCase());
}

async function findById(hub: Hub, { filter, pageSize, continuation }: Search): Promise<Page<Candidate>> {
  const where = instanceConditions(filter);
  const page = await hub.instances.query({
    where,
    pageSize: Math.min(pageSize, MAX_PAGE_ROWS),
    continuation,
  });
  const items = page.items.flatMap((record) => {
    const entry = entryOf(record);
    return entry && mayMatch(filter, entry) ? { entry, key: escapeKey(record.instanceId), record } : [];
  });
  return { items, continuation: page.continuation };
}

/** Gives undefined if the table has more than `most` rows to offer. Only their entries are kept, since rows can be large. */
async function sortHere(
  { instances }: Hub,
  { filter, continuation: first = "" }: Search,
  most: number,
): Promise<IndexRow[] | undefined> {
  const where = instanceConditions(filter);
  const { positionOf } = rangeOf(filter);
  const rows: IndexRow[] = [];
  let read = 0;
  for await (const records of allPages((continuation) => instances.query({ where, continuation }))) {
    if ((read += records.length) > most) return undefined;
    for (const entry of records.flatMap((record) => entryOf(record) ?? [])) {
      const position = positionOf(entry);
      if (position !== undefined && position >= first) rows.push({ position, entry });
    }
  }
  return rows.sort((a, b) => (a.position < b.position ? -1 : 1));
}

async function takePage(
  rows: AsyncIterable<IndexRow> | Iterable<IndexRow>,
  { filter, pageSize }: Search,
): Promise<Page<Candidate>> {
  const items: Candidate[] = [];
  let lookedAt = 0;
  for await (const { position, entry } of rows) {
    if (items.length === pageSize || lookedAt++ === MOST_ROWS_LOOKED_AT)
      return { items, continuation: position };
    if (entry && mayMatch(filter, entry)) items.push({ entry, key: position });
  }
  return { items };
}
