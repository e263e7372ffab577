import type { TaskHubOptions } from "../api/client-options";
import type { EntityAddress } from "../model/entity-protocol";
import type { Failure, HistoryEvent, Payload } from "../model/history";
import type { RuntimeStatus } from "../model/instance-record";
import type { Page } from "../storage/port";

/**
 * Everything one can ask of a task hub. `DurableClient`, the management API and the command line are
 * built on it. A request that the hub refuses fails with a `RequestError`.
 */
export interface HubClient {
  /** Gives the instance id. Refuses with `conflict` when an unfinished instance has it. */
  start(request: StartRequest): Promise<string>;
  status(instanceId: string, options?: StatusOptions): Promise<RunStatus | undefined>;
  /**
   * Gives the status once the instance has finished, or as it stands at the timeout. Refuses with `conflict` if
   * another run takes the id before the end has been seen.
   */
  waitForEnd(instanceId: string, options: WaitOptions): Promise<RunStatus>;
  /** One page, in id order. It may be short or empty and still continue. */
  query(query: InstanceQuery): Promise<Page<InstanceStatus>>;
  /** The current execution's events from position `from`, at most `count` of them. */
  history(instanceId: string, range?: { from?: number; count?: number }): Promise<HistorySlice | undefined>;
  /** What a run failed with. Undefined if it has not failed, or has since been rewound or replaced. */
  failure(run: RunStatus): Promise<Failure | undefined>;

  /** These four refuse with `notFound` or `finished`; suspend and resume also with `conflict`. */
  raiseEvent(instanceId: string, name: string, data: Payload, options?: OnRun): Promise<void>;
  terminate(instanceId: string, reason?: string, options?: OnRun & { recursive?: boolean }): Promise<void>;
  suspend(instanceId: string, reason?: string, options?: OnRun): Promise<void>;
  resume(instanceId: string, reason?: string, options?: OnRun): Promise<void>;
  /**
   * Refuses with `finished` if the instance did not fail. Refuses with `conflict` while it runs and, without `force`,
   * if it would forget actions.
   */
  rewind(instanceId: string, reason?: string, options?: OnRun & { force?: boolean }): Promise<void>;

  /** Terminates an unfinished instance first. Gives the number of instances deleted. */
  purge(instanceId: string, options?: OnRun & { recursive?: boolean }): Promise<number>;
  /** Deletes only finished instances. Safe to interrupt and to repeat. */
  purgeMany(filter: InstanceFilter, options?: PurgeOptions): Promise<number>;

  signalEntity(entity: EntityAddress, operation: string, input: Payload, dueAt?: number): Promise<void>;
  /** Undefined unless the entity exists. */
  entity(entity: EntityAddress): Promise<EntityStatus | undefined>;
  queryEntities(query: EntityQuery): Promise<Page<EntityStatus>>;

  /** Gives the id of the run that a link is for. Refuses with `notFound` unless that run has the instance id. */
  linkedRun(instanceId: string, link: LinkedRun): Promise<string>;
  /** To be called as soon as a link has been made by time. */
  noteLink(instanceId: string, issuedAt: number): Promise<void>;
}

export interface OnRun {
  /** Any other run that has the instance id counts as not found. */
  readonly runId?: string;
}

/** How a link names its run. Perdure 0.1 gave out links that have only the instance id. */
export type LinkedRun =
  | { readonly by: "digest"; readonly digest: string }
  | { readonly by: "time"; readonly issuedAt: number }
  | { readonly by: "idAlone" };

export interface StartRequest {
  readonly name: string;
  readonly instanceId?: string;
  readonly input?: Payload;
  readonly version?: string;
  /** The instance stays Pending until then. */
  readonly startAt?: number;
  /** Refuses with `conflict` even when the instance that has the id is finished. */
  readonly onlyIfNew?: boolean;
  /** Refuses with `notFound` unless this run has the id. */
  readonly replacesRunId?: string;
  readonly sourceInstanceId?: string;
  readonly traceParent?: string;
  /** Told the new run's id, before the start resolves. */
  readonly onStarted?: (runId: string, instanceId: string) => void;
}

export type { RuntimeStatus };

/** Times are epoch milliseconds. */
export interface InstanceStatus {
  readonly instanceId: string;
  readonly name: string;
  readonly version: string | undefined;
  readonly runtimeStatus: RuntimeStatus;
  readonly input: Payload;
  /** Always JSON: the text of a failure or a reason is a JSON string. */
  readonly output: Payload;
  readonly customStatus: Payload;
  readonly waitingFor: readonly string[];
  readonly parentInstanceId: string | undefined;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly completedAt: number | undefined;
  readonly startAt: number | undefined;
}

export interface RunStatus extends InstanceStatus {
  /** Lasts through `continueAsNew` and rewinds, and changes when the instance id is reused. */
  readonly runId: string;
}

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

/** Time bounds are inclusive. */
export interface InstanceFilter {
  readonly name?: string;
  readonly version?: string;
  readonly runtimeStatus?: readonly RuntimeStatus[];
  readonly instanceIdPrefix?: string;
  readonly createdFrom?: number;
  readonly createdTo?: number;
  readonly completedTo?: number;
}

export interface Paging {
  /** 1 to 1,000; 100 by default. */
  readonly pageSize?: number;
  readonly continuation?: string;
}

/** Entities are left out. */
export type InstanceQuery = InstanceFilter & Paging & PayloadOptions;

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

export interface EntityStatus {
  readonly entity: EntityAddress;
  readonly state: Payload;
  readonly lockedBy: string | undefined;
  readonly queuedOperations: number;
  readonly updatedAt: number;
}

export interface EntityQuery extends Paging {
  readonly name?: string;
  readonly updatedFrom?: number;
  readonly updatedTo?: number;
  readonly fetchState?: boolean;
}

export interface HubAddress {
  readonly hubName: string;
  readonly connectionName: string;
}

/** Called on every use, so it keeps the hubs that it has opened. */
export type OpenHubClient = (hub: HubAddress) => Promise<HubClient>;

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
