/* oxlint-disable typescript/no-explicit-any -- a plain `yield` gives `any`, as it does in durable-functions */
import type { FunctionOptions, FunctionTrigger, InvocationContext } from "@azure/functions";
import type { CallActivityOptions, InputArgument, NotInferred } from "./activity";
import type { Callback, CallbackOptions } from "./callback";
import type { SignalSender } from "./entity";
import type { EntityId } from "./entity-id";
import type { EntityCalls, EntityTypes, TypedEntityId, UntypedEntityId } from "./entity-operations";
import type { DefinedEvent } from "./event";
import type { CallHttpOptions, DurableHttpResponse } from "./http-call";
import type { LimitOptions } from "./limits";
import type { DurableLock, LockState } from "./locks";
import type { RetryPolicy } from "./retry-options";
import type { ScheduleFiring } from "./schedule";
import type { SchemaInput, SchemaOutput, StandardSchema } from "./schema";
import type { TagChanges, Tags } from "./tags";
import type { Received, Task, TaskCombinators, TaskWithWrongInput, TimerTask } from "./task";
import type { DefinedUpdate, UpdateHandlers } from "./update";

/** An async function that awaits tasks. It is replayed from its history, so it must be deterministic. */
export type AsyncOrchestrationHandler<Input = unknown, Result = unknown> = (
  context: OrchestrationContext<Input>,
) => PromiseLike<Result>;

/** A generator that yields tasks. It is replayed from its history, so it must be deterministic. */
export type OrchestrationHandler<Input = unknown, Result = unknown> = (
  context: OrchestrationContext<Input>,
) => Generator<Task, Result, any>;

/** Either of the two styles. */
export type AnyOrchestrationHandler<Input = unknown, Result = unknown> = (
  context: OrchestrationContext<Input>,
) => Generator<Task, Result, any> | PromiseLike<Result>;

/** Name the input's type here to have calls and starts checked against it. */
export interface OrchestrationContext<Input = unknown, NextInput = unknown> extends InvocationContext {
  df: DurableOrchestrationContext<Input, NextInput>;
}

export interface OrchestrationOptions<Input = unknown, Result = unknown>
  extends Partial<Omit<FunctionOptions, "handler">>, LimitOptions<Input> {
  handler: AnyOrchestrationHandler<Input, Result>;
}

/** The usual `getInput` takes on whatever type its place calls for, which would hide a transform. */
type ExactInput<Input> = { df: { getInput(): Input } };

export interface OrchestrationWithSchemaOptions<Schema extends StandardSchema, Result> extends Omit<
  OrchestrationOptions<SchemaInput<Schema>>,
  "handler"
> {
  /** Checks the input of each start, call and `continueAsNew`. `df.getInput()` gives its output. */
  input: Schema;
  handler: (
    context: ExactInput<SchemaOutput<Schema>> &
      OrchestrationContext<SchemaOutput<Schema>, SchemaInput<Schema>>,
  ) => Generator<Task, Result, any> | PromiseLike<Result>;
}

export interface OrchestrationTrigger extends FunctionTrigger {
  type: "orchestrationTrigger";
}

/** What `app.orchestration` returns: call it in an orchestrator to get a sub-orchestration. */
export interface RegisteredOrchestration<Input = any, Result = any> {
  (
    ...call: [...input: InputArgument<Input>, instanceId?: string]
  ): RegisteredOrchestrationTask<Received<Result>>;
  (input?: unknown, instanceId?: string): TaskWithWrongInput;
  readonly functionName: string;
}

export interface OrchestrationWithSchema<
  Schema extends StandardSchema,
  Result,
> extends RegisteredOrchestration<SchemaInput<Schema>, Result> {
  readonly input: Schema;
}

/** Each method gives a new task, and throws if this one has begun. */
export interface RegisteredOrchestrationTask<Result = unknown> extends Task<Result> {
  withRetry: (retryOptions: RetryPolicy) => RegisteredOrchestrationTask<Result>;
  /** Cancels an attempt that runs for longer, which then fails with a `TimeoutError`. */
  withTimeout: (timeoutMs: number) => RegisteredOrchestrationTask<Result>;
  /** The child starts with these tags. It has none of its parent's. */
  withTags: (tags: Tags) => RegisteredOrchestrationTask<Result>;
}

export interface EventWaitOptions {
  /** After this long the wait throws an `EventTimeoutError`, or gives `defaultValue` if that key is present. */
  timeoutMs: number;
}

export interface ContinueAsNewOptions {
  /** Whether events that arrived before the call, and that no wait took, go to the next run. Default true. */
  keepEvents?: boolean;
}

type WriteLog = (...values: unknown[]) => void;

/** Like the invocation context's log methods, but silent while the code is being replayed. */
export interface OrchestrationLog extends Record<"trace" | "debug" | "info" | "warn" | "error", WriteLog> {
  (...values: unknown[]): void;
}

/** `context.df` in an orchestrator. `NextInput` is what `continueAsNew` takes. */
export interface DurableOrchestrationContext<Input = unknown, NextInput = unknown> extends SignalSender {
  /** The orchestrator function's name. */
  readonly name: string;
  readonly instanceId: string;
  /** Null unless this is a sub-orchestration. */
  readonly parentInstanceId: string | undefined;
  /** The instance that this one was restarted from. */
  readonly sourceInstanceId: string | undefined;
  /** The schedule that started this run, if one did, and the time that the run is for. */
  readonly schedule?: ScheduleFiring;
  /** Fixed when the instance starts. Null if it was given none. */
  readonly version: string | undefined;
  /** Whether this part of the code has run before. */
  isReplaying: boolean;
  /** The time, the same on every replay. Use it in place of `new Date()`. */
  currentUtcDateTime: Date;
  customStatus: unknown;
  Task: TaskCombinators;
  log: OrchestrationLog;

  getInput<T = Input>(): T;
  /** Shown in the instance's status. More than 8,703 characters of JSON fails the instance. */
  setCustomStatus(status: unknown): void;
  /** Adds to the instance's tags, and removes those given as null. To have more than 10 fails the instance. */
  setTags(tags: TagChanges): void;
  /** Adds a value to the stream that `client.watch` reads, once however often the code is replayed. */
  emit(value: unknown): void;
  /** A UUID that is the same on every replay, and differs between calls, instances and executions. */
  newGuid(seed?: string): string;
  /** Like `Math.random()`, but the same on every replay. Not for secrets. */
  random(): number;

  callActivity<T = unknown>(name: string, input?: unknown, options?: CallActivityOptions): Task<T>;
  callActivityWithRetry<T = unknown>(
    name: string,
    retryOptions: RetryPolicy,
    input?: unknown,
    options?: CallActivityOptions,
  ): Task<T>;
  callSubOrchestrator<T = unknown>(
    name: string,
    input?: unknown,
    instanceId?: string,
    version?: string,
  ): RegisteredOrchestrationTask<T>;
  callSubOrchestratorWithRetry<T = unknown>(
    name: string,
    retryOptions: RetryPolicy,
    input?: unknown,
    instanceId?: string,
    version?: string,
  ): RegisteredOrchestrationTask<T>;
  callHttp(options: CallHttpOptions): Task<DurableHttpResponse>;

  /** Finishes this many milliseconds after `currentUtcDateTime`. */
  sleep(ms: number): Task<void>;
  /** A timer of any length. One that is still pending does not keep the orchestration from ending. */
  createTimer(fireAt: Date): TimerTask;
  /** The next event of this name, ignoring case. Events that arrive early are kept, in order. */
  waitForExternalEvent<Data, Default>(
    event: DefinedEvent<unknown, Data>,
    options: EventWaitOptions & { defaultValue: Default },
  ): Task<Data | Default>;
  waitForExternalEvent<Data>(event: DefinedEvent<unknown, Data>, options?: EventWaitOptions): Task<Data>;
  waitForExternalEvent<T = unknown, Default = T>(
    name: string,
    options: EventWaitOptions & { defaultValue: Default },
  ): Task<T | Default>;
  waitForExternalEvent<T = unknown>(name: string, options?: EventWaitOptions): Task<T>;

  /** Answers `client.update` from here to the end of this execution. A later call for the name replaces this one. */
  onUpdate<Result, Data>(
    update: DefinedUpdate<unknown, Result, Data>,
    handlers: UpdateHandlers<NotInferred<Data>, NotInferred<Result>>,
  ): void;
  onUpdate<Data = any>(name: string, handlers: UpdateHandlers<Data>): void;
  /** Gives true once the condition holds, or false after `timeoutMs`. It is asked whenever the code has run. */
  until(condition: () => unknown, options?: { timeoutMs?: number }): Task<boolean>;
  /** A URL for a webhook or an e-mailed link, and the task that one POST to it settles. */
  createCallback<T = unknown, Default = T>(
    options: CallbackOptions & { defaultValue: Default },
  ): Callback<T | Default>;
  createCallback<T = unknown>(options?: CallbackOptions): Callback<T>;

  /** The entity's named operations as methods, each of which gives the task that `callEntity` would. */
  entity<Types extends EntityTypes>(entity: TypedEntityId<unknown, Types>): EntityCalls<Types>;
  callEntity<Types extends EntityTypes, Name extends keyof Types & string>(
    entity: TypedEntityId<unknown, Types>,
    operationName: Name,
    ...input: InputArgument<Types[Name]["input"]>
  ): Task<Types[Name]["result"]>;
  callEntity<T = unknown>(entity: UntypedEntityId, operationName: string, input?: unknown): Task<T>;
  /**
   * Takes exclusive use of the entities. Until the release, the code may call only those entities, one call
   * at a time each, and may not signal them, start sub-orchestrations or take more locks.
   */
  lock(...entities: EntityId[]): Task<DurableLock>;
  lock(entities: EntityId[]): Task<DurableLock>;
  isLocked(): LockState;

  /** Starts the instance again with an empty history. It acts at once: nothing the code does later counts. */
  continueAsNew(input: NextInput, options?: ContinueAsNewOptions): void;
}
