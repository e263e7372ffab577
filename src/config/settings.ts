import type { EventGridSettings } from "./event-grid-settings";
import type { MicrosoftsHub } from "./microsofts-hub";

/** `extensions.durableTask` after defaults and overrides. Durations are milliseconds. */
export interface Settings {
  readonly hubName: string;
  /** Set for a client that has only a connection string, and so knows none of the app's settings. */
  readonly lacksHostJson?: boolean;
  readonly connectionName: string;
  /** Set if a 1.x key makes this another hub than Microsoft's engine would use. */
  readonly microsoftsHub?: MicrosoftsHub;
  readonly partitionCount: number;
  /** A separate account for the History and Instances tables. */
  readonly trackingStore?: { readonly connectionName: string; readonly namePrefix: string };
  readonly fetchLargeMessagesAutomatically: boolean;

  readonly controlQueueBatchSize: number;
  readonly controlQueueBufferThreshold: number;
  readonly controlQueueVisibilityTimeoutMs: number;
  readonly workItemQueueVisibilityTimeoutMs: number;
  readonly maxQueuePollingIntervalMs: number;

  readonly maxConcurrentActivityFunctions: number;
  readonly maxConcurrentOrchestratorFunctions: number;
  readonly maxConcurrentEntityFunctions: number;
  readonly maxEntityOperationBatchSize: number;
  readonly maxOrchestrationActions: number;
  /** From the root of host.json. Infinity when unlimited. */
  readonly functionTimeoutMs: number;

  readonly extendedSessionsEnabled: boolean;
  readonly extendedSessionIdleTimeoutMs: number;
  /** How long one that is costly to load may stay. Undefined if the app has set the timeout. */
  readonly longestSessionIdleMs?: number;
  readonly overridableExistingInstanceStates: "NonRunningStates" | "AnyState";
  readonly storeInputsInOrchestrationHistory: boolean;
  readonly rollbackEntityOperationsOnExceptions: boolean;
  readonly entityMessageReorderWindowMs: number;
  /** Not in host.json: a simulation scales these down. */
  readonly markLimits?: MarkLimits;
  readonly progressPagesKept?: number;

  readonly defaultVersion?: string;
  readonly versionMatchStrategy: "None" | "Strict" | "CurrentOrOlder";
  readonly versionFailureStrategy: "Reject" | "Fail";

  readonly useTablePartitionManagement: boolean;
  /** Undefined when `useAppLease` is false. */
  readonly appLease?: AppLeaseSettings;

  readonly http: { readonly defaultPollingIntervalMs: number; readonly useForwardedHost: boolean };
  readonly tracing: TracingSettings;
  readonly eventGrid?: EventGridSettings;

  // The rest is under `extensions.durableTask.perdure`.
  readonly workerMode: "resident" | "onDemand";
  /** On demand, how long a pump that has seen steady work waits for more. */
  readonly keepWarmMs: number;
  readonly localActivities: boolean;
  readonly leaseDurationMs: number;
  /** How long a polite stop waits for running activities. */
  readonly shutdownTimeoutMs: number;
  /** Bytes of history that idle sessions may stand for before the least recently used leave. */
  readonly sessionMemoryBytes: number;
  /** Further room for large sessions. Undefined if the app has set their memory. */
  readonly largeSessionMemoryBytes?: number;
  /** How many times work may end its process while running alone before it is failed. */
  readonly maxCrashes: number;
  /** How long finished instances are kept. Undefined keeps them for ever. */
  readonly retentionMs?: number;

  /** The plan scales by triggers, but never below one instance, and its host has room for a pump that stays. */
  readonly hasStandingInstance: boolean;
  /** From `extensions.queues`: how the Functions host reads the wake queue. */
  readonly hostQueues: HostQueueSettings;
}

export interface MarkLimits {
  /** Of marks, of early messages and of last stamps, each. Beyond it they move to side rows. */
  readonly mostInLedger: number;
  /** For how long a shelf of marks is filled, and for how long it is then kept. */
  readonly shelfMs: number;
}

export interface AppLeaseSettings {
  /** `WEBSITE_SITE_NAME`, else `DTFX_APP_NAME`, else empty. */
  readonly appName: string;
  readonly renewIntervalMs: number;
  readonly acquireIntervalMs: number;
  readonly leaseIntervalMs: number;
}

interface TracingSettings {
  readonly traceInputsAndOutputs: boolean;
  readonly traceReplayEvents: boolean;
  readonly distributedTracingEnabled: boolean;
}

export interface HostQueueSettings {
  readonly messageEncoding: "base64" | "none";
  readonly batchSize: number;
  readonly newBatchThreshold: number;
  readonly maxPollingIntervalMs: number;
}
