import type { ScheduleFiring, ScheduleStatus } from "../api/schedule";
import type { ParentLink, Payload } from "./history";
import type { RunSummary } from "./instance-record";

export const SCHEDULE_NAME = /^[a-z][\w-]{0,127}$/i;
export const SCHEDULE_PREFIX = "@@schedule@";

/** The part of a schedule's code that is stored, for those who list it and for the release that changes it. */
export type ScheduleDefinition = Pick<
  ScheduleStatus,
  "name" | "orchestration" | "cron" | "timeZone" | "overlap" | "catchUp"
>;

/** A schedule as a worker's code has it. */
export interface Schedule {
  readonly definition: ScheduleDefinition;
  readonly input: Payload;
  readonly timeoutMs: number | undefined;
}

/** By name in lower case. */
export type ScheduleTable = ReadonlyMap<string, Schedule>;

/** One run that a schedule has started. */
export interface Firing {
  readonly instanceId: string;
  readonly time: number;
  /** Counts the schedule's firings. */
  readonly number: number;
  readonly sentAt: number;
  readonly hasEnded?: boolean;
}

/** All that a schedule remembers. It is the custom status, so the ledger and the Instances row each have it whole. */
export interface ScheduleState {
  readonly definition: ScheduleDefinition;
  /** Every time up to this one has been dealt with. It never moves back, which is why no time fires twice. */
  readonly cursor: number;
  /** Missed times that wait for an earlier run or for the end of a pause, oldest first. */
  readonly missed: readonly number[];
  /** The latest, last, and a few before it that may be unfinished. */
  readonly firings: readonly Firing[];
  /** The tick that is on its way. Its id is the number of the commit that sent it. */
  readonly alarm?: { readonly id: number; readonly at: number };
  readonly isPaused?: boolean;
  /** When a worker found that the code no longer has it. */
  readonly removedAt?: number;
  readonly lastSkipped?: number;
}

/** Something that a commit did, for the log. */
export type ScheduleNews =
  | { readonly what: "began" | "changed" | "removed" | "paused" | "resumed" }
  | { readonly what: "overlapped" | "missed" | "notFired"; readonly time: number };

export function scheduleId(name: string): string {
  return SCHEDULE_PREFIX + name.toLowerCase();
}

export function scheduleKey(id: string): string {
  return id.slice(SCHEDULE_PREFIX.length);
}

export function scheduleStateOf(summary: RunSummary | undefined): ScheduleState | undefined {
  return summary?.customStatus === undefined
    ? undefined
    : (JSON.parse(summary.customStatus) as ScheduleState);
}

export function isSameDefinition(a: ScheduleDefinition, b: ScheduleDefinition): boolean {
  return (Object.keys(a) as (keyof ScheduleDefinition)[]).every((key) => a[key] === b[key]);
}

/**
 * A run is its schedule's child, so it starts once and reports its end. A schedule has no executions, and the link has
 * the firing's time in that place.
 */
export function linkToSchedule(name: string, { time, number }: Firing): ParentLink {
  return { instanceId: scheduleId(name), executionId: new Date(time).toISOString(), taskId: number, name };
}

export function firingIn(parent: ParentLink | undefined): ScheduleFiring | undefined {
  if (!parent?.instanceId.startsWith(SCHEDULE_PREFIX)) return undefined;
  return { name: parent.name, time: new Date(parent.executionId) };
}

/** The parent as users know it: a run that a schedule started is no sub-orchestration. */
export function parentInstanceIdIn(parent: ParentLink | undefined): string | undefined {
  return firingIn(parent) ? undefined : parent?.instanceId;
}
