import type { JobBacklog } from "./job-backlog";
import type { EntityRequest } from "./entity-protocol";
import type { RunSummary } from "./instance-record";
import type { LimitRun } from "./limit-run";
import type { OrchestrationRun } from "./orchestration-run";
import type { ScheduleNews } from "./schedule-state";

/** The life of one instance id, from a start until its purge or the next start. Each kind has its own. */
export type Run = OrchestrationRun | EntityRun | ScheduleRun | LimitRun;

/** The kinds that the engine keeps for itself. Their ids are `@@<kind>@<name>`, which no entity's can be. */
const INTERNAL_KINDS = ["schedule", "limit"];

/** The only place that reads a kind from an id. */
export function kindOf(instanceId: string): Run["kind"] {
  if (!instanceId.startsWith("@")) return "orchestration";
  return (INTERNAL_KINDS.find((kind) => instanceId.startsWith(`@@${kind}@`)) ?? "entity") as Run["kind"];
}

/** Users neither see nor address such an instance as an orchestration or an entity. */
export function isInternal(instanceId: string): boolean {
  return instanceId.startsWith("@@");
}

export interface AnyRun extends RunSummary {
  /** The hub's format when the execution began, which fixes its replay rules. Absent means 1. */
  readonly format?: number;
  readonly end?: { readonly at: number; readonly position: number };
  /** How many task ids the execution has used. */
  readonly actionCount: number;
}

/** A failed run goes on recording what reaches it, so that it can be rewound. */
export function isRecording(run: Run): boolean {
  return !run.end || run.status === "Failed";
}

/** Its state is its `customStatus`. */
export interface ScheduleRun extends AnyRun {
  readonly kind: "schedule";
  /** What its latest commit did. */
  readonly news?: readonly ScheduleNews[];
}

export interface EntityRun extends AnyRun {
  readonly kind: "entity";
  /** Waiting jobs, oldest first. Those of the `backlog` are older still. */
  readonly queue?: readonly EntityJob[];
  readonly backlog?: JobBacklog;
  readonly lockedBy?: EntityLock;
  /** After a batch has gone wrong, its operations are committed one by one, until the guilty one stands first. */
  readonly singleBatchesLeft?: number;
  /** While the queue waits for a worker with the entity's code: how often it was put off, and until when. */
  readonly putOff?: { readonly tries: number; readonly until: number };
}

export type EntityJob =
  | { readonly request: EntityRequest }
  /** In a backlog, a release names its `sender` for the index. */
  | { readonly releases: string; readonly sender?: string };

export interface EntityLock {
  /** Of the request that took the lock. */
  readonly id: string;
  readonly instanceId: string | undefined;
  readonly executionId: string | undefined;
}

export function isSignal(job: EntityJob): boolean {
  return "request" in job && job.request.signal === true;
}
