import type { HttpRequest, HttpResponse } from "@azure/functions";
import type { NotInferred } from "./activity";
import type { Bulk } from "./bulk";
import type { EntitySummary, ListEntitiesOptions } from "./entity-listing";
import type { ListInstancesOptions, OrchestrationFilter } from "./listing";
import type { Tags } from "./tags";
import type { EntityId, EntityStateResponse } from "./entity-id";
import type { EntityTypes, SendArguments, TypedEntityId, UntypedEntityId } from "./entity-operations";
import type { TaskFailedError } from "./errors";
import type { DefinedEvent } from "./event";
import type { RegisteredOrchestration } from "./orchestration";
import type { ProgressClient } from "./progress";
import type { OrchestrationRuntimeStatus } from "./runtime-status";
import type { Schedules } from "./schedule";
import type { UpdateClient } from "./update";

/** The options are optional only when the input is. */
type StartArguments<Input> = undefined extends Input
  ? [options?: StartNewOptions<Input>]
  : [options: StartNewOptions<Input> & { input: Input }];

type RequiredInput<Input> = undefined extends Input ? unknown : { input: Input };

/**
 * Starts, watches and steers orchestrations and entities. A refused request fails with a `RequestError`, and one that
 * may take effect all the same with an `UnconfirmedError`.
 */
export interface DurableClient extends ProgressClient, UpdateClient {
  readonly taskHubName: string;
  /** The origin of the links that are made without a request. */
  readonly uniqueWebhookOrigins: string[];
  readonly schedules: Schedules;
  readonly bulk: Bulk;

  /** Gives the instance id once the start is stored. Refused while an unfinished instance has that id. */
  startNew<Input, Output>(
    orchestration: RegisteredOrchestration<Input, Output>,
    ...options: StartArguments<NotInferred<Input>>
  ): Promise<InstanceId<Output>>;
  startNew(orchestratorFunctionName: string, options?: StartNewOptions): Promise<string>;

  /**
   * Starts the instance unless one with its id exists, finished or not. Of concurrent callers, one starts it.
   * An id that is being purged is refused as a `conflict`.
   */
  startOrGet<Input, Output>(
    orchestration: RegisteredOrchestration<Input, Output>,
    options: StartOrGetOptions<NotInferred<Input>> & RequiredInput<NotInferred<Input>>,
  ): Promise<StartOrGetResult<Output>>;
  startOrGet(orchestratorFunctionName: string, options: StartOrGetOptions): Promise<StartOrGetResult>;

  /** Starts the same orchestrator with the same input and tags, under a new id unless told otherwise. Gives that id. */
  restart(instanceId: string, restartWithNewInstanceId?: boolean): Promise<string>;
  restart(instanceId: string, options: RestartOptions): Promise<string>;

  /** Fails if there is no such instance. */
  getStatus(instanceId: string, options?: GetStatusOptions): Promise<DurableOrchestrationStatus>;
  /** Reads the whole hub into memory. `listInstances` reads a page. */
  getStatusAll(): Promise<DurableOrchestrationStatus[]>;
  getStatusBy(filter: OrchestrationFilter): Promise<DurableOrchestrationStatus[]>;
  /** One page, in id order or newest first. */
  listInstances(options?: ListInstancesOptions): Promise<ResultPage<DurableOrchestrationStatus>>;

  /** Gives what the orchestrator returned, or fails with a `NoResultError`. */
  waitForResult<Output = unknown>(
    instanceId: InstanceId<Output>,
    options?: WaitForResultOptions,
  ): Promise<Output>;

  /** These five resolve once the request is stored. They do nothing to a finished instance. */
  raiseEvent<Input>(
    instanceId: string,
    event: DefinedEvent<Input, unknown>,
    ...eventData: SendArguments<NotInferred<Input>, RaiseEventOptions>
  ): Promise<void>;
  raiseEvent(
    instanceId: string,
    eventName: string,
    eventData: unknown,
    options?: RaiseEventOptions,
  ): Promise<void>;
  /** Stops the instance's work and throws a `CanceledError` where its code waits, so that it can clean up. */
  cancel(instanceId: string, reason?: string): Promise<void>;
  /** Ends the instance at once. None of its code runs. */
  terminate(instanceId: string, reason?: string, options?: RecursiveOptions): Promise<void>;
  suspend(instanceId: string, reason?: string): Promise<void>;
  resume(instanceId: string, reason?: string): Promise<void>;
  /**
   * Sets a failed instance running again, from the steps that failed. Without `force`, it is refused as a `conflict` if
   * the instance would forget what it did after the failure.
   */
  rewind(instanceId: string, reason?: string, options?: RewindOptions): Promise<void>;

  /** Deletes an instance, terminating it first if it has not finished. */
  purgeInstanceHistory(instanceId: string, options?: RecursiveOptions): Promise<PurgeHistoryResult>;
  /** Deletes the finished instances that match. `createdTimeFrom` is required. */
  purgeInstanceHistoryBy(filter: OrchestrationFilter): Promise<PurgeHistoryResult>;

  /** Resolves once the signal is stored, which is before the operation runs. */
  signalEntity<Types extends EntityTypes, Name extends keyof Types & string>(
    entityId: TypedEntityId<unknown, Types>,
    operationName: Name,
    ...input: SendArguments<Types[Name]["input"], SignalEntityOptions>
  ): Promise<void>;
  signalEntity(
    entityId: UntypedEntityId,
    operationName?: string,
    operationContent?: unknown,
    options?: SignalEntityOptions,
  ): Promise<void>;
  /** The last committed state. It does not wait for signals that are under way. */
  readEntityState<State>(
    entityId: TypedEntityId<State>,
    options?: TaskHubOptions,
  ): Promise<EntityStateResponse<State>>;
  readEntityState<State>(entityId: EntityId, options?: TaskHubOptions): Promise<EntityStateResponse<State>>;
  /** One page, in order of name and key. */
  listEntities<State = unknown>(options?: ListEntitiesOptions): Promise<ResultPage<EntitySummary<State>>>;

  /** A 202 response that holds the instance's links, on the request's origin. */
  createCheckStatusResponse(request: HttpRequest | undefined, instanceId: string): HttpResponse;
  createHttpManagementPayload(instanceId: string): HttpManagementPayload;
  /** The output if the instance completes in time, its status if it ends another way, or else the 202. */
  waitForCompletionOrCreateCheckStatusResponse(
    request: HttpRequest,
    instanceId: string,
    waitOptions?: WaitForCompletionOptions,
  ): Promise<HttpResponse>;
}

export interface IdempotencyOptions {
  /**
   * Makes the call safe to repeat, from any process, for 6 days: a repeat has no second effect, and gets the same
   * answer. 1 to 256 visible ASCII characters. Another request with the same key and target is refused.
   */
  idempotencyKey?: string;
}

export interface StartNewOptions<Input = unknown> extends IdempotencyOptions {
  /** A random id by default. A finished instance with this id is replaced. */
  instanceId?: string;
  input?: Input;
  /** `defaultVersion` from host.json by default. */
  version?: string;
  /** The instance stays Pending until then. */
  startAt?: Date;
  /** This long after its start the instance is cancelled, and then fails with a `TimeoutError`. */
  timeoutMs?: number;
  /** Up to 10, to find the instance by. A key has 1 to 64 characters and no `=`, and a value up to 256. */
  tags?: Tags;
  /**
   * Lets an app that runs on demand run the first five seconds of the orchestration in this process, so that a short
   * one needs no second instance. For an invocation that goes on to wait for the result.
   */
  inPlace?: boolean;
}

export interface StartOrGetOptions<Input = unknown> extends StartNewOptions<Input> {
  instanceId: string;
}

export interface RestartOptions extends IdempotencyOptions {
  /** The source's own id replaces the source. With an `idempotencyKey` it may be left out, for a random id. */
  newInstanceId?: string;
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

export interface RaiseEventOptions extends TaskHubOptions, IdempotencyOptions {}

export interface SignalEntityOptions extends TaskHubOptions, IdempotencyOptions {
  /** The signal is held back until then. */
  deliverAt?: Date;
}

export interface RewindOptions extends TaskHubOptions, IdempotencyOptions {
  /** Rewinds even if that forgets what the instance did after the failure, such as its compensation. */
  force?: boolean;
}

export interface RecursiveOptions {
  /** Includes sub-orchestrations, and theirs. */
  recursive?: boolean;
}

export interface PageOptions {
  /** 1 to 1,000; 100 by default. */
  pageSize?: number;
  /** From the page before. */
  continuationToken?: string;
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

declare const outputType: unique symbol;

/** A plain string, which reminds the compiler of what the instance returns. */
export type InstanceId<Output = unknown> = string & { readonly [outputType]?: Output };

/** A value that is missing, or was not asked for, is null. */
export interface DurableOrchestrationStatus {
  readonly name: string;
  readonly version?: string;
  readonly instanceId: string;
  readonly createdTime: Date;
  readonly lastUpdatedTime: Date;
  /** Absent until it has finished. */
  readonly completedTime?: Date;
  /** Absent when it has none. */
  readonly tags?: Tags;
  readonly input: unknown;
  /** The result, the text of the failure, or the reason for cancelling or terminating. */
  readonly output: unknown;
  readonly runtimeStatus: OrchestrationRuntimeStatus;
  readonly customStatus?: unknown;
  /** What keeps the instance from going on, in words. Absent when nothing does. */
  readonly waitingFor?: readonly string[];
  /** Present with `showHistory`, once the instance has started. */
  readonly history?: unknown[];
}

export interface StartOrGetResult<Output = unknown> {
  readonly instanceId: InstanceId<Output>;
  /** True for the one caller whose request started the instance. */
  readonly created: boolean;
}

export interface PurgeHistoryResult {
  readonly instancesDeleted: number;
}

/** Links to the management API that each open one action on one run. The caller fills in `{eventName}` and `{text}`. */
export interface HttpManagementPayload {
  readonly id: string;
  readonly statusQueryGetUri: string;
  readonly sendEventPostUri: string;
  readonly cancelPostUri?: string;
  readonly terminatePostUri: string;
  readonly rewindPostUri: string;
  readonly purgeHistoryDeleteUri: string;
  readonly restartPostUri?: string;
  readonly suspendPostUri: string;
  readonly resumePostUri: string;
}

/** A page may be short or empty and still continue. */
export interface ResultPage<Item> {
  readonly items: Item[];
  /** Undefined on the last page. */
  readonly continuationToken: string | undefined;
}

/** The instance failed, was cancelled or terminated, or had not finished at the timeout. `status` tells which. */
export class NoResultError extends Error {
  override readonly name = "NoResultError";
  /** What a failed orchestrator threw, with its members, as a parent would catch it. */
  declare readonly cause?: TaskFailedError;

  constructor(
    readonly status: DurableOrchestrationStatus,
    cause?: TaskFailedError,
  ) {
    const reason = typeof status.output === "string" ? `: ${status.output}` : ".";
    super(
      `Instance '${status.instanceId}' has no result. It is ${status.runtimeStatus}${reason}`,
      cause && { cause },
    );
  }
}
