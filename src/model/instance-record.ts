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

/** The tags that Microsoft's engine gave a run, as it stores them. */
export type TagColumns = Readonly<Partial<Record<"Tags" | "TagsBlobName", string>>>;

/** A row of the Instances table: first the claim to an id, then a summary of the history. */
export interface InstanceRecord {
  readonly instanceId: string;
  readonly etag: string;
  /** The run's first execution id. It lasts through `continueAsNew`, and changes when the id is reused. */
  readonly runId: string;
  readonly executionId: string;
  readonly generation: number;
  readonly rewinds: number;
  /** The commit that the row shows; 0 in a claim. */
  readonly commit: number;
  /** A purge has begun. */
  readonly purging?: boolean;
  /** Microsoft's engine wrote the row. Not stored. */
  readonly inherited?: boolean;
  readonly name: string;
  readonly version?: string;
  /** In a claim from a client that cannot know the app's `defaultVersion`. */
  readonly takesWorkersVersion?: boolean;
  /** The app that started it, on a hub that apps may share by accident. */
  readonly app?: string;
  readonly status: RuntimeStatus;
  /** `input` and `output` are the text itself, or the URL of the blob that holds it. */
  readonly input?: string;
  readonly output?: string;
  readonly customStatus?: Payload;
  readonly waitingFor: readonly string[];
  readonly parent?: ParentLink;
  readonly sourceInstanceId?: string;
  readonly traceParent?: string;
  readonly rewindReason?: string;
  /** `InstanceStore` carries them on, whatever a draft says. */
  readonly tags?: TagColumns;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly completedAt?: number;
  readonly startAt?: number;
}

export type InstanceDraft = Omit<InstanceRecord, "etag">;

/** A start or a rewind that was granted, and that no worker has reported on yet. */
export function isClaim(record: InstanceRecord): boolean {
  return record.status === "Pending" && record.commit === 0 && !record.purging;
}
