import type { Tags } from "../api/tags";
import { claimTime } from "./claims";
import { isOnHold } from "./holds";
import type { InstanceFilter } from "./instance-filter";
import { type InstanceDraft, isClaim, isFinal, type RuntimeStatus } from "./instance-record";
import { kindOf } from "./run";

export interface RunName {
  readonly instanceId: string;
  readonly runId: string;
}

/** What the index says of a run: all that a filter can ask, but for the text of its error. */
export interface IndexEntry extends RunName {
  readonly name: string;
  readonly version?: string;
  readonly status: RuntimeStatus;
  /** When the run began. Unlike `createdAt` it outlasts `continueAsNew`, so a run keeps its place in a list. */
  readonly beganAt: number;
  readonly createdAt: number;
  readonly completedAt?: number;
  readonly tags?: Tags;
  readonly onHold?: true;
  readonly isClaim?: true;
}

/** Only orchestrations have one. It stays until a purge has deleted the row. */
export function entryOf(record: InstanceDraft | undefined): IndexEntry | undefined {
  if (!record || kindOf(record.instanceId) !== "orchestration") return undefined;
  const { instanceId, runId, name, version, status, createdAt, completedAt, tags } = record;
  return {
    instanceId,
    runId,
    name,
    version: version || undefined,
    status,
    // Whole milliseconds, as the row will have them when it is read again.
    beganAt: Math.trunc(claimTime(runId) ?? record.firstCreatedAt ?? createdAt),
    createdAt: Math.trunc(createdAt),
    completedAt: isFinal(status) && completedAt !== undefined ? Math.trunc(completedAt) : undefined,
    tags,
    onHold: isOnHold(status, record.waitingFor) || undefined,
    isClaim: isClaim(record) || undefined,
  };
}

export function isSameEntry(a: IndexEntry | undefined, b: IndexEntry | undefined): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

/** The row that is to replace `previous`, with what the index needs of it. */
export function withIndexFields(
  draft: InstanceDraft,
  previous: InstanceDraft | undefined,
  now: number,
): InstanceDraft {
  const first = previous?.runId === draft.runId ? entryOf(previous)?.beganAt : undefined;
  const isKnown = claimTime(draft.runId) !== undefined || first === Math.trunc(draft.createdAt);
  const row = { ...draft, firstCreatedAt: isKnown ? undefined : first };
  return { ...row, revision: nextRevision(row, previous, now) };
}

/** A run's first claim has none. */
function nextRevision(
  draft: InstanceDraft,
  previous: InstanceDraft | undefined,
  now: number,
): number | undefined {
  const entry = entryOf(draft);
  if (!entry || isFirstClaim(draft, previous)) return undefined;
  if (isSameEntry(entry, entryOf(previous))) return previous?.revision;
  // The time keeps it rising where a row was lost, or was last written by a release that has no index.
  return Math.max((previous?.revision ?? 0) + 1, Math.trunc(now));
}

export function isFirstClaim(draft: InstanceDraft, previous: InstanceDraft | undefined): boolean {
  return draft.status === "Pending" && draft.commit === 0 && draft.runId !== previous?.runId;
}

/** With `errorContains`, any failed run may. */
export function mayMatch(filter: InstanceFilter, entry: IndexEntry): boolean {
  const { name, version, runtimeStatus = [], instanceIdPrefix = "", tags = {} } = filter;
  return (
    (name === undefined || entry.name.toLowerCase() === name.toLowerCase()) &&
    (version === undefined || (entry.version ?? "") === version) &&
    (filter.noVersion === undefined || filter.noVersion === (entry.version === undefined)) &&
    (runtimeStatus.length === 0 || runtimeStatus.includes(entry.status)) &&
    entry.instanceId.startsWith(instanceIdPrefix) &&
    isWithin(entry.createdAt, filter.createdFrom, filter.createdTo) &&
    isWithin(entry.completedAt, filter.completedFrom, filter.completedTo) &&
    Object.entries(tags).every(([key, value]) => entry.tags?.[key] === value) &&
    (filter.onHold === undefined || filter.onHold === (entry.onHold === true)) &&
    (filter.errorContains === undefined || entry.status === "Failed")
  );
}

function isWithin(time: number | undefined, from: number | undefined, to: number | undefined): boolean {
  if (from === undefined && to === undefined) return true;
  return time !== undefined && time >= (from ?? -Infinity) && time <= (to ?? Infinity);
}
