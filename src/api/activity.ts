/* oxlint-disable typescript/no-explicit-any -- an untyped handler takes and gives `any`, as in durable-functions */
import type { FunctionOptions, FunctionTrigger, InvocationContext } from "@azure/functions";
import type { LimitOptions } from "./limits";
import type { RetryPolicy } from "./retry-options";
import type { SchemaInput, SchemaOutput, StandardSchema } from "./schema";
import type { Received, Task, TaskWithWrongInput } from "./task";

/** `context.df` in an activity. */
export interface DurableActivityContext {
  /** The calling orchestration's id. */
  readonly instanceId: string;
  /** The calling orchestration's version. */
  readonly version: string | undefined;
  /** From 1. Retries and rewinds count; a redelivery does not. */
  readonly attempt: number;
  /** The same for every attempt and delivery of one call. Pass it to services that must act only once. */
  readonly idempotencyKey: string;
  /** Aborts on timeout, and when the task or its orchestration is cancelled or terminated. */
  readonly signal: AbortSignal;
  /** Adds a value to the stream that `client.watch` reads, marked with this call and attempt. */
  readonly emit: (value: unknown) => void;
}

/** An activity's second argument. */
export interface ActivityContext
  extends InvocationContext, Pick<DurableActivityContext, "attempt" | "idempotencyKey" | "signal" | "emit"> {
  df: DurableActivityContext;
}

/** Declared as a method, so that a handler may ask for an `ActivityContext` and a test may pass a plain one. */
export type ActivityHandler<Input = any, Result = any> = {
  handle(input: Input, context: InvocationContext): Result | Promise<Result>;
}["handle"];

export interface ActivityOptions<Input = any, Result = any>
  extends Partial<FunctionOptions>, LimitOptions<Input> {
  handler: ActivityHandler<Input, Result>;
  /**
   * Lets the orchestrator go on to further pipelined activities before this one's result is stored. Only for work
   * that is safe to repeat: after a crash, the last few dozen such calls may run again, and their new results count.
   */
  pipelined?: boolean;
}

export interface ActivityWithSchemaOptions<Schema extends StandardSchema, Result> extends Omit<
  ActivityOptions<SchemaInput<Schema>>,
  "handler"
> {
  /** Checks each call's input, and gives the handler its output. Bad input fails the task, with no retry. */
  input: Schema;
  handler: (input: SchemaOutput<Schema>, context: ActivityContext) => Result | Promise<Result>;
}

export interface ActivityTrigger extends FunctionTrigger {
  type: "activityTrigger";
}

export interface CallActivityOptions {
  /** Fails an attempt that runs for longer, and aborts its signal. */
  timeoutMs?: number;
}

/** The input may be left out if its type allows `undefined`. */
export type InputArgument<Input> = undefined extends Input ? [input?: Input] : [input: Input];

/** `NoInfer` for the compilers before 5.4, which many existing apps use. */
export type NotInferred<Type> = [Type][Type extends unknown ? 0 : never];

/** What `app.activity` returns: call it in an orchestrator to get a task. */
export interface RegisteredActivity<Input = any, Result = any> {
  (...input: InputArgument<Input>): RegisteredActivityTask<Received<Result>>;
  (input?: unknown): TaskWithWrongInput;
  readonly functionName: string;
}

export interface ActivityWithSchema<Schema extends StandardSchema, Result> extends RegisteredActivity<
  SchemaInput<Schema>,
  Result
> {
  readonly input: Schema;
}

/** Each method gives a new task, and throws if this one has begun. */
export interface RegisteredActivityTask<Result = unknown> extends Task<Result> {
  withRetry: (retryOptions: RetryPolicy) => RegisteredActivityTask<Result>;
  /** Fails an attempt that runs for longer, and aborts its signal. */
  withTimeout: (timeoutMs: number) => RegisteredActivityTask<Result>;
}
