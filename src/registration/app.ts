/* oxlint-disable typescript/no-explicit-any -- an untyped activity takes and gives `any`, as in durable-functions */
import type { FunctionOptions } from "@azure/functions";
import * as failures from "../replay/failures";
import * as trigger from "./trigger";
import type {
  ActivityOptions,
  ActivityWithSchema,
  ActivityWithSchemaOptions,
  RegisteredActivity,
} from "../api/activity";
import type { EntityContext, EntityHandler, EntityOptions } from "../api/entity";
import type {
  EntityOperationsOptions,
  Operation,
  RegisteredEntity,
  TypesOfOperation,
} from "../api/entity-operations";
import { checkIsSchema, inputOf } from "../api/input-checks";
import { entityIdWith, OperationTable } from "../api/operation-table";
import type {
  AnyOrchestrationHandler,
  OrchestrationOptions,
  OrchestrationWithSchema,
  OrchestrationWithSchemaOptions,
  RegisteredOrchestration,
} from "../api/orchestration";
import type { ScheduleOptions } from "../api/schedule";
import type { StandardSchema } from "../api/schema";
import { activityCaller, orchestrationCaller } from "../replay/callers";
import { checkLimitOptions } from "./limit-options";
import { runNamedOperation } from "./named-operations";
import { type DurableFunction, durableFunctions, type DurableKind } from "./registry";
import { registerSchedule } from "./schedules";

export * as client from "./app-client";
// Not re-exported, which would make it a getter that no test can stub.
export const setExceptionPropertiesProvider: typeof failures.setExceptionPropertiesProvider =
  failures.setExceptionPropertiesProvider;

/** Registers an orchestrator. Calling the result in another orchestrator starts it as a child. */
export function orchestration<Schema extends StandardSchema, Result = unknown>(
  functionName: string,
  options: OrchestrationWithSchemaOptions<Schema, Result>,
): OrchestrationWithSchema<Schema, Result>;
export function orchestration<Input = unknown, Result = unknown>(
  functionName: string,
  handlerOrOptions: AnyOrchestrationHandler<Input, Result> | OrchestrationOptions<Input, Result>,
): RegisteredOrchestration<Input, Result>;
export function orchestration(
  functionName: string,
  handlerOrOptions: Handler | Options,
): RegisteredOrchestration {
  const { input } = register("orchestration", functionName, handlerOrOptions);
  return Object.assign(orchestrationCaller(functionName), input && { input });
}

/** Registers an activity. Calling the result in an orchestrator gives a task that runs it. */
export function activity<Schema extends StandardSchema, Result = any>(
  functionName: string,
  options: ActivityWithSchemaOptions<Schema, Result>,
): ActivityWithSchema<Schema, Result>;
export function activity<Input = any, Result = any>(
  functionName: string,
  options: ActivityOptions<Input, Result>,
): RegisteredActivity<Input, Result>;
export function activity(functionName: string, options: Options): RegisteredActivity {
  const { input } = register("activity", functionName, options);
  return Object.assign(activityCaller(functionName), input && { input });
}

/** Registers an entity as named operations. Calling the result with a key gives a typed id. */
export function entity<State, Schemas extends Record<string, unknown>, Operations>(
  functionName: string,
  options: EntityOperationsOptions<State, Operations, Schemas>,
): RegisteredEntity<State, { [Name in keyof Operations]: TypesOfOperation<Operations[Name]> }>;
/** Registers an entity as one handler for all its operations. */
export function entity<T = unknown>(
  functionName: string,
  handlerOrOptions: EntityHandler<T> | EntityOptions<T>,
): void;
export function entity(functionName: string, given: Handler | object): RegisteredEntity | void {
  if (typeof given !== "object" || !given || !("operations" in given))
    return void register("entity", functionName, given as Handler | Options);
  if ("handler" in given)
    throw new TypeError(`The entity "${functionName}" takes either a handler or operations, not both.`);
  const { initialState, ...options } = given as EntityOperationsOptions<
    unknown,
    Record<string, Operation<unknown>>
  >;
  const operations = new OperationTable(functionName, options.operations);
  const handler = (context: EntityContext<unknown>): Promise<void> =>
    runNamedOperation(operations, initialState, context);
  register("entity", functionName, { ...options, operations, handler });
  return Object.assign((key: string) => entityIdWith(operations, key), { functionName }) as RegisteredEntity;
}

/** Starts an orchestration at each time that `cron` gives, once however many workers run. */
export function schedule<Input = unknown>(name: string, options: ScheduleOptions<Input>): void {
  registerSchedule(name, options);
}

const TRIGGERS = { orchestration: trigger.orchestration, activity: trigger.activity, entity: trigger.entity };

type Handler = DurableFunction["handler"];
type Options = Partial<Omit<FunctionOptions, "handler">> &
  Pick<DurableFunction, "handler" | "pipelined" | "input" | "operations" | "concurrency" | "rateLimit">;

function register(kind: DurableKind, name: string, handlerOrOptions: Handler | Options): Options {
  const options: Options =
    typeof handlerOrOptions === "function" ? { handler: handlerOrOptions } : handlerOrOptions;
  if (typeof options?.handler !== "function") {
    throw new TypeError(`The ${kind} "${name}" needs a handler, as in app.${kind}("${name}", { handler }).`);
  }
  if (options.pipelined !== undefined && (kind !== "activity" || typeof options.pipelined !== "boolean"))
    throw new TypeError(
      `The ${kind} "${name}" has "pipelined", which is true or false, and only for an activity.`,
    );
  if (options.input !== undefined) {
    if (kind === "entity")
      throw new TypeError(`The entity "${name}" has "input", which belongs on each of its operations.`);
    checkIsSchema(options.input, inputOf(name));
  }
  checkLimitOptions(kind, name, options);
  durableFunctions.push({
    ...options,
    kind,
    name,
    trigger: options.trigger ?? TRIGGERS[kind](),
    callSite: new Error(),
  });
  return options;
}
