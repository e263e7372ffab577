import type { TaskHubOptions } from "../api/client";
import type { InputCheck } from "../api/input-checks";
import type { Tags } from "../api/tags";
import type { HistoryEvent, Payload } from "../model/history";

// What a `HubClient` is asked, and what it answers.

export interface OnRun {
  /** Any other run that has the instance id counts as not found. */
  readonly runId?: string;
}

/** How a link names its run. Perdure 0.1 gave out links that have only the instance id. */
export type LinkedRun =
  | { readonly by: "digest"; readonly digest: string }
  | { readonly by: "time"; readonly issuedAt: number }
  | { readonly by: "idAlone" };

export interface WithCheck {
  /** From the handle that the caller gave, for a client that lacks the app's own check. */
  readonly check?: InputCheck;
}

export interface WithKey {
  /** A repeat with this key has no second effect, and gets the same answer. */
  readonly idempotencyKey?: string;
}

export interface StartRequest extends WithCheck, WithKey {
  readonly name: string;
  readonly instanceId?: string;
  readonly input?: Payload;
  readonly version?: string;
  /** The instance stays Pending until then. */
  readonly startAt?: number;
  /** From the start, or from `startAt`. */
  readonly timeoutMs?: number;
  readonly tags?: Tags;
  /** An on-demand app runs it in this process while it is young. */
  readonly inPlace?: boolean;
  /** Refuses with `conflict` even when the instance that has the id is finished. */
  readonly onlyIfNew?: boolean;
  /** Refuses with `notFound` unless this run has the id. */
  readonly replacesRunId?: string;
  readonly sourceInstanceId?: string;
  readonly traceParent?: string;
  /** Told the new run's id, before the start resolves. */
  readonly onStarted?: (runId: string, instanceId: string) => void;
}

export type RestartRequest = Pick<
  StartRequest,
  "instanceId" | "version" | "idempotencyKey" | "traceParent" | "onStarted"
>;

/** Each is fetched unless set to false. */
export interface PayloadOptions {
  readonly input?: boolean;
  readonly output?: boolean;
  /** Fetches large values even when `fetchLargeMessagesAutomatically` is off. */
  readonly whole?: boolean;
}

export interface StatusOptions extends PayloadOptions, OnRun {
  /** A run that this link does not open counts as not found. */
  readonly link?: LinkedRun;
}

export interface WaitOptions extends PayloadOptions, OnRun {
  readonly timeoutMs: number;
  /** The longest pause between reads. An end reached in this process is noticed at once. */
  readonly intervalMs?: number;
  readonly signal?: AbortSignal;
}

export interface Paging {
  /** 1 to 1,000; 100 by default. */
  readonly pageSize?: number;
  readonly continuation?: string;
}

export interface HistorySlice {
  readonly executionId: string;
  /** Of the whole history, not the slice. */
  readonly length: number;
  readonly events: HistoryEvent[];
}

export interface PurgeOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (deleted: number) => void;
}

export interface HubAddress {
  readonly hubName: string;
  readonly connectionName: string;
}

/** Gives `own` itself when the options name no other hub. Names match ignoring case. */
export function chooseHub(own: HubAddress, { taskHubName, connectionName }: TaskHubOptions = {}): HubAddress {
  const chosen = {
    hubName: taskHubName || own.hubName,
    connectionName: connectionName || own.connectionName,
  };
  const isOwn =
    chosen.hubName.toLowerCase() === own.hubName.toLowerCase() &&
    chosen.connectionName.toLowerCase() === own.connectionName.toLowerCase();
  return isOwn ? own : chosen;
}
