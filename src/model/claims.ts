import { createHash } from "node:crypto";
import type { Settings } from "../config/settings";
import type { ParentLink } from "./history";
import { type InstanceDraft, type InstanceRecord, isClaim, isFinal } from "./instance-record";

const CHILD_START_ID_LENGTH = 32;
const KEY_MARK_LENGTH = 12;
/**
 * Ends in a time, and has an 8 where a UUID has its version, or a 9 if it was claimed under format 1. With an
 * idempotency key, these are a and b. Microsoft's engine and Perdure 0.1 give runs UUIDs of version 4.
 */
const TIMED_RUN_ID = /^[\da-f]{12}([89ab])[\da-f]{7}(0[\da-f]{11})$/;

type StartFields =
  | "instanceId"
  | "runId"
  | "name"
  | "version"
  | "takesWorkersVersion"
  | "app"
  | "input"
  | "parent"
  | "sourceInstanceId"
  | "traceParent"
  | "startAt"
  | "timeoutMs"
  | "tags";

/** A child that has not begun is never replaced, since nobody could tell its parent. */
export function mayReplace(record: InstanceRecord, settings: Settings): boolean {
  if (record.purging) return false;
  if (isFinal(record.status)) return true;
  return settings.overridableExistingInstanceStates === "AnyState" && !(isClaim(record) && record.parent);
}

/** When a run was claimed, by its starter's clock. Undefined if its id does not say. */
export function claimTime(runId: string): number | undefined {
  const hex = TIMED_RUN_ID.exec(runId)?.[2];
  return hex === undefined ? undefined : Number.parseInt(hex, 16);
}

/** If so, no process of Perdure 0.1 could open the hub any more. */
export function isClaimedAfterFormat1(runId: string): boolean {
  return ["8", "a"].includes(TIMED_RUN_ID.exec(runId)?.[1] ?? "");
}

/** What the run ids of all the tries of one start begin with. Undefined if the start had no idempotency key. */
export function keyMarkOf(runId: string): string | undefined {
  return ["a", "b"].includes(TIMED_RUN_ID.exec(runId)?.[1] ?? "")
    ? runId.slice(0, KEY_MARK_LENGTH)
    : undefined;
}

export function keyMarkFor(receiptId: string): string {
  return receiptId.slice(0, KEY_MARK_LENGTH);
}

/** The time comes last, since children's ids begin with this one, and tables are slow at keys that only rise. */
function timedRunId(randomId: string, now: number, format: number, keyMark: string | undefined): string {
  const time = Math.floor(Math.max(now, 0)).toString(16).padStart(12, "0");
  const kind = ((keyMark ? 0xa : 8) + (format === 1 ? 1 : 0)).toString(16);
  return `${keyMark ?? randomId.slice(0, KEY_MARK_LENGTH)}${kind}${randomId.slice(13, 20)}${time}`;
}

/**
 * The row that gives an id to a new run. It holds all that is needed to start that run. The run's id is the random
 * one in `start` with the time worked in, which is where every worker keeps it through `continueAsNew`.
 */
export function startClaim(
  start: Pick<InstanceRecord, StartFields>,
  previous: InstanceRecord | undefined,
  now: number,
  format: number,
  keyMark?: string,
): InstanceDraft {
  const runId = timedRunId(start.runId, now, format, keyMark);
  return {
    ...start,
    runId,
    executionId: runId,
    generation: previous ? previous.generation + 1 : 0,
    rewinds: 0,
    commit: 0,
    status: "Pending",
    waitingFor: [],
    createdAt: now,
    updatedAt: now,
  };
}

/** The row that lets a failed run be rewound. Being unfinished, it keeps a purge or a new start away. */
export function rewindClaim(
  failed: InstanceRecord,
  rewindReason: string | undefined,
  now: number,
): InstanceDraft {
  return {
    ...failed,
    rewinds: failed.rewinds + 1,
    commit: 0,
    status: "Pending",
    output: undefined,
    completedAt: undefined,
    rewindReason,
    updatedAt: now,
  };
}

/** The same for every delivery of one child's start. It names the start's mark. */
export function childStartId({ executionId, taskId }: ParentLink): string {
  return createHash("sha256")
    .update(`${executionId}:${taskId}`)
    .digest("hex")
    .slice(0, CHILD_START_ID_LENGTH);
}

/** Tells a child start's mark from a sender's, whose name is shorter. */
export function isChildStartId(markName: string): boolean {
  return markName.length === CHILD_START_ID_LENGTH;
}

export function isSameCall(
  a: ParentLink | undefined,
  b: Pick<ParentLink, "executionId" | "taskId">,
): boolean {
  return a?.executionId === b.executionId && a.taskId === b.taskId;
}
