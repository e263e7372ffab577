import type { Tags } from "../api/tags";
import type { CancelledActivities } from "./cancelled-activities";
import type { ParentLink, Payload } from "./history";

export const RUNTIME_STATUSES = [
  "Pending",
  "Running",
  "Suspended",
  "ContinuedAsNew",
  "Completed",
  "Failed",
  "Canceled",
  "Terminated",
] as const;

export type RuntimeStatus = (typeof RUNTIME_STATUSES)[number];

export const FINAL_STATUSES: readonly RuntimeStatus[] = ["Completed", "Failed", "Canceled", "Terminated"];

export function isFinal(status: RuntimeStatus): boolean {
  return FINAL_STATUSES.includes(status);
}

/** A failed run is not, since it can be rewound. */
export function isOverForGood(status: RuntimeStatus): boolean {
  return isFinal(status) && status !== "Failed";
}

/** The tags that Microsoft's engine gave a run, as it stores them. */
export type TagColumns = Readonly<Partial<Record<"Tags" | "TagsBlobName", string>>>;

/** What the Instances row and the ledger both say of a run. */
export interface RunSummary {
  /** The run's first execution id. It lasts through `continueAsNew`, and changes when the id is reused. */
  readonly runId: string;
  readonly executionId: string;
  readonly generation: number;
  readonly rewinds: number;
  readonly name: string;
  readonly version?: string;
  /** The app that it belongs to, on a hub that apps may share by accident. */
  readonly app?: string;
  readonly parent?: ParentLink;
  readonly sourceInstanceId?: string;
  readonly traceParent?: string;
  readonly status: RuntimeStatus;
  /** JSON when completed; otherwise the text of a failure or a reason. */
  readonly output?: string;
  readonly customStatus?: Payload;
  readonly tags?: Tags;
  readonly waitingFor: readonly string[];
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly startAt?: number;
  readonly timeoutMs?: number;
  /** Whichever worker has one of these activities is to stop it, or not begin it. */
  readonly cancelled?: CancelledActivities;
}

/** The one way that fields get from a claim to the ledger, and from the ledger back to the row. */
export function summaryOf(from: RunSummary): RunSummary {
  return {
    runId: from.runId,
    executionId: from.executionId,
    generation: from.generation,
    rewinds: from.rewinds,
    name: from.name,
    version: from.version,
    app: from.app,
    parent: from.parent,
    sourceInstanceId: from.sourceInstanceId,
    traceParent: from.traceParent,
    status: from.status,
    output: from.output,
    customStatus: from.customStatus,
    tags: from.tags,
    waitingFor: from.waitingFor,
    createdAt: from.createdAt,
    updatedAt: from.updatedAt,
    startAt: from.startAt,
    timeoutMs: from.timeoutMs,
    cancelled: from.cancelled,
  } satisfies Record<keyof RunSummary, unknown>;
}

/** A row of the Instances table: first the claim to an id, then a summary of the history. */
export interface InstanceRecord extends RunSummary {
  readonly instanceId: string;
  readonly etag: string;
  /** The commit that the row shows; 0 in a claim. */
  readonly commit: number;
  /** A purge has begun. */
  readonly purging?: boolean;
  /** Microsoft's engine wrote the row. Not stored. */
  readonly inherited?: boolean;
  /** In a claim from a client that cannot know the app's `defaultVersion`. */
  readonly takesWorkersVersion?: boolean;
  /** In a claim: the nursery that may hold commits which the History table does not have yet. */
  readonly nursery?: string;
  /** Here `input` and `output` are the text itself, or the URL of the blob that holds it. */
  readonly input?: string;
  readonly rewindReason?: string;
  /** `InstanceStore` carries them on, whatever a draft says. */
  readonly microsoftTags?: TagColumns;
  readonly completedAt?: number;
  /** Rises whenever what the index says of the run changes. `InstanceStore` sets it, whatever a draft says. */
  readonly revision?: number;
  /** Once `continueAsNew` has moved `createdAt`, of a run whose id has no time. `InstanceStore` sets it too. */
  readonly firstCreatedAt?: number;
}

export type InstanceDraft = Omit<InstanceRecord, "etag">;

/** A start or a rewind that was accepted, and that no worker has reported on yet. */
export function isClaim(record: InstanceDraft): boolean {
  return record.status === "Pending" && record.commit === 0 && !record.purging;
}
