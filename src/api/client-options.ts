import type { OrchestrationRuntimeStatus } from "./runtime-status";

export interface StartNewOptions<Input = unknown> {
  /** A random id by default. A finished instance with this id is replaced. */
  instanceId?: string;
  input?: Input;
  /** `defaultVersion` from host.json by default. */
  version?: string;
  /** The instance stays Pending until then. */
  startAt?: Date;
}

export interface StartOrGetOptions<Input = unknown> extends StartNewOptions<Input> {
  instanceId: string;
}

export interface RestartOptions {
  newInstanceId: string;
  version?: string;
}

export interface GetStatusOptions {
  showHistory?: boolean;
  /** Adds the results of tasks to the history. */
  showHistoryOutput?: boolean;
  /** True by default. */
  showInput?: boolean;
}

/** Addresses another task hub than the app's own. */
export interface TaskHubOptions {
  taskHubName?: string;
  /** The name of the app setting that holds the storage connection. */
  connectionName?: string;
}

export interface SignalEntityOptions extends TaskHubOptions {
  /** The signal is held back until then. */
  deliverAt?: Date;
}

export interface RewindOptions extends TaskHubOptions {
  /** Rewinds even if that forgets what the instance did after the failure, such as its compensation. */
  force?: boolean;
}

export interface RecursiveOptions {
  /** Includes sub-orchestrations, and theirs. */
  recursive?: boolean;
}

/** An instance must match every field that is set. Time bounds are inclusive. */
export interface OrchestrationFilter {
  createdTimeFrom?: Date;
  createdTimeTo?: Date;
  runtimeStatus?: OrchestrationRuntimeStatus[];
  name?: string;
  version?: string;
  instanceIdPrefix?: string;
}

export interface PageOptions {
  /** 1 to 1,000; 100 by default. */
  pageSize?: number;
  /** From the page before. */
  continuationToken?: string;
}

export interface ListInstancesOptions extends OrchestrationFilter, PageOptions, TaskHubOptions {
  /** True by default. */
  showInput?: boolean;
  /** True by default. */
  showOutput?: boolean;
}

export interface ListEntitiesOptions extends PageOptions, TaskHubOptions {
  name?: string;
  lastOperationTimeFrom?: Date;
  lastOperationTimeTo?: Date;
  /** False by default. */
  fetchState?: boolean;
}

export interface WaitForCompletionOptions {
  /** 10,000 by default. */
  timeoutInMilliseconds?: number;
  /** The longest pause between two reads of the status; 1,000 by default. */
  retryIntervalInMilliseconds?: number;
}

export interface WaitForResultOptions {
  /** Unlimited by default. */
  timeoutInMilliseconds?: number;
  /** Ends the wait, not the instance. */
  signal?: AbortSignal;
}

interface LinkOptions {
  /** Where the app serves its management API, for status links. The default is that of `perdure start`. */
  readonly managementUrl?: string;
}

/** Needs no files. */
interface ConnectionStringOptions extends LinkOptions {
  readonly connectionString: string;
  readonly hubName: string;
}

/** Reads host.json, local.settings.json and the environment, as the app itself does. */
interface AppFolderOptions extends LinkOptions {
  /** The default is the current folder. */
  readonly appFolder?: string;
  /** In place of the one in host.json. */
  readonly hubName?: string;
}

export type CreateClientOptions = ConnectionStringOptions | AppFolderOptions;
