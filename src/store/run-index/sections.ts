import { createHash } from "node:crypto";
import type { IndexEntry, RunName } from "../../model/index-entry";
import type { InstanceFilter } from "../../model/instance-filter";
import type { RuntimeStatus } from "../../model/instance-record";
import { partitionOf } from "../keys";

// The index has a shard for each partition of the hub. A row's key there is a section's name and then a position.

const LATEST = 2 ** 48 - 1;
const TIME_LENGTH = 12;
const DIGEST_LENGTH = 20;

/** Every run, by the time of its creation. */
export const ALL = "all.";
const ON_HOLD = "held.";
/** The Pending runs that no worker has reported on. */
export const CLAIMS = "claim.";

/** Most runs complete, so those are found among all, which saves each of them a row. */
const BY_CREATION: Readonly<Partial<Record<RuntimeStatus, string>>> = {
  Pending: "pending.",
  Running: "running.",
  ContinuedAsNew: "running.",
  Suspended: "suspended.",
  Failed: "failed.",
  Canceled: "stopped.",
  Terminated: "stopped.",
};

const BY_END: Readonly<Partial<Record<RuntimeStatus, string>>> = {
  Completed: "end-completed.",
  Failed: "end-failed.",
  Canceled: "end-stopped.",
  Terminated: "end-stopped.",
};

/** The part of the index that has every match of a filter. */
export interface IndexRange {
  readonly sections: readonly string[];
  /** No match has a position before `first` or after `last`. */
  readonly first: string;
  readonly last: string;
  /** Undefined for an entry that has no place in this order. */
  readonly positionOf: (entry: IndexEntry) => string | undefined;
}

export function shardOf(instanceId: string, partitionCount: number): string {
  return shardName(partitionOf(instanceId, partitionCount));
}

export function allShards(partitionCount: number): string[] {
  return Array.from({ length: partitionCount }, (_, partition) => shardName(partition));
}

/** The keys of the rows that list an entry. */
export function keysOf(entry: IndexEntry): string[] {
  const { status, tags = {}, onHold } = entry;
  const ofStatus = entry.isClaim ? CLAIMS : BY_CREATION[status];
  const byCreation = [ALL, ofStatus, onHold && ON_HOLD, ...Object.entries(tags).map(tagSection)];
  const [created, ended] = [creationPosition(entry), endPosition(entry)];
  const keys = byCreation.flatMap((section) => (section ? section + created : []));
  return ended && BY_END[status] ? [...keys, BY_END[status] + ended] : keys;
}

export function rangeOf(filter: InstanceFilter): IndexRange {
  const { completedFrom, completedTo, errorContains, runtimeStatus = [] } = filter;
  const statuses = errorContains === undefined ? runtimeStatus : (["Failed"] as const);
  if (completedFrom === undefined && completedTo === undefined) {
    const sections = sectionsByCreation(filter, statuses);
    return { sections, ...between(filter.createdFrom, filter.createdTo), positionOf: creationPosition };
  }
  const sections =
    statuses.length > 0 ? statuses.flatMap((each) => BY_END[each] ?? []) : Object.values(BY_END);
  return {
    sections: [...new Set(sections)],
    ...between(completedFrom, completedTo),
    positionOf: endPosition,
  };
}

/** Later times sort first. */
export function position(time: number, run: RunName): string {
  return timeKey(LATEST - time) + runDigest(run);
}

export function isPosition(text: string): boolean {
  return text.length === TIME_LENGTH + DIGEST_LENGTH && /^[\da-f]+$/.test(text);
}

export function timeKey(time: number): string {
  return Math.min(Math.max(Math.trunc(time), 0), LATEST)
    .toString(16)
    .padStart(TIME_LENGTH, "0");
}

export function runDigest({ instanceId, runId }: RunName): string {
  return digest([instanceId, runId]);
}

function sectionsByCreation(
  { tags = {}, onHold }: InstanceFilter,
  statuses: readonly RuntimeStatus[],
): string[] {
  const [tag] = Object.entries(tags);
  if (tag) return [tagSection(tag)];
  if (onHold) return [ON_HOLD];
  const sections = new Set(statuses.map((status) => BY_CREATION[status] ?? ALL));
  if (statuses.includes("Pending")) sections.add(CLAIMS);
  return sections.size === 0 || sections.has(ALL) ? [ALL] : [...sections];
}

function between(from = 0, to = LATEST): Pick<IndexRange, "first" | "last"> {
  return { first: timeKey(LATEST - to), last: timeKey(LATEST - from) + "f".repeat(DIGEST_LENGTH) };
}

function creationPosition(entry: IndexEntry): string {
  return position(entry.createdAt, entry);
}

function endPosition(entry: IndexEntry): string | undefined {
  return entry.completedAt === undefined ? undefined : position(entry.completedAt, entry);
}

function tagSection(tag: readonly [key: string, value: string]): string {
  return `tag-${digest(tag)}.`;
}

function shardName(partition: number): string {
  return String(partition).padStart(2, "0");
}

/** Keeps users' text out of keys. */
function digest(texts: readonly string[]): string {
  return createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, DIGEST_LENGTH);
}
