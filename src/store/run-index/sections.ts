import { createHash } from "node:crypto";
import type { IndexEntry, RunName } from "../../model/index-entry";
import type { InstanceFilter } from "../../model/instance-filter";
import { FINAL_STATUSES, isFinal, type RuntimeStatus } from "../../model/instance-record";
import { partitionOf } from "../keys";

// The index has a shard for each partition of the hub. A row's key there is a section's name and then a position.

const LATEST = 2 ** 48 - 1;
const TIME_LENGTH = 12;
const DIGEST_LENGTH = 20;
const LAST_DIGEST = "f".repeat(DIGEST_LENGTH);

/** Every run. These sections go by the time at which a run began. */
export const ALL = "all.";
/** Those whose `createdAt` is another time, which a bound on it would otherwise miss. */
const CONTINUED = "continued.";
const UNFINISHED = "unfinished.";
const ON_HOLD = "held.";
/** The Pending runs that no worker has reported on. */
export const CLAIMS = "claim.";

/** Most runs complete, so those are found among all, which saves each of them a row. */
const BY_START: Readonly<Partial<Record<RuntimeStatus, string>>> = {
  Pending: "pending.",
  Running: UNFINISHED,
  ContinuedAsNew: UNFINISHED,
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

/** The positions from `first` to `last` in one section. */
export interface Stretch {
  readonly section: string;
  readonly first: string;
  readonly last: string;
}

/** The part of the index that has every match of a filter. A run may be in several of its stretches. */
export interface IndexRange {
  readonly stretches: readonly Stretch[];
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
  const { status, tags = {}, isClaim } = entry;
  const sections = new Set([
    ALL,
    isClaim ? CLAIMS : BY_START[status],
    // One query must find them all, or a run that is being resumed could slip between two.
    !isClaim && !isFinal(status) && UNFINISHED,
    entry.onHold && ON_HOLD,
    entry.createdAt !== entry.beganAt && CONTINUED,
    ...Object.entries(tags).map(tagSection),
  ]);
  const [began, ended] = [startPosition(entry), endPosition(entry)];
  const keys = [...sections].flatMap((section) => (section ? section + began : []));
  return ended && BY_END[status] ? [...keys, BY_END[status] + ended] : keys;
}

/** Leaves out the positions before `from`. */
export function rangeOf(filter: InstanceFilter, from = ""): IndexRange {
  const { createdFrom, createdTo, completedFrom, completedTo, errorContains, runtimeStatus = [] } = filter;
  const statuses = errorContains === undefined ? runtimeStatus : (["Failed"] as const);
  const stretch = (section: string, earliest = 0, latest = LATEST): Stretch => {
    const first = timeKey(LATEST - latest);
    return { section, first: first < from ? from : first, last: timeKey(LATEST - earliest) + LAST_DIGEST };
  };
  if (completedFrom !== undefined || completedTo !== undefined) {
    const sections = new Set(
      (statuses.length > 0 ? statuses : FINAL_STATUSES).flatMap((each) => BY_END[each] ?? []),
    );
    const stretches = Array.from(sections, (section) => stretch(section, completedFrom, completedTo));
    return { stretches, positionOf: endPosition };
  }
  const stretches = sectionsByStart(filter, statuses).map((section) =>
    stretch(section, createdFrom, createdTo),
  );
  if (createdFrom !== undefined || createdTo !== undefined) stretches.push(stretch(CONTINUED));
  return { stretches, positionOf: startPosition };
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

function sectionsByStart(
  { tags = {}, onHold }: InstanceFilter,
  statuses: readonly RuntimeStatus[],
): string[] {
  const [tag] = Object.entries(tags);
  if (tag) return [tagSection(tag)];
  if (onHold) return [ON_HOLD];
  const sections = new Set(statuses.map((status) => BY_START[status] ?? ALL));
  if (statuses.includes("Pending")) sections.add(CLAIMS);
  return sections.size === 0 || sections.has(ALL) ? [ALL] : [...sections];
}

function startPosition(entry: IndexEntry): string {
  return position(entry.beganAt, entry);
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
