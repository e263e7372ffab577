/* oxlint-disable typescript/no-explicit-any -- an untyped activity takes and gives `any`, as in durable-functions */
import type { FunctionOptions } from "@azure/functions";
import * as failures from "../replay/failures";
import * as trigger from "./trigger";
import type { ActivityOptions, RegisteredActivity } from "../api/activity";
import type { EntityHandler, EntityOptions } from "../api/entity";
import type {
  AnyOrchestrationHandler,
  OrchestrationOptions,
  RegisteredOrchestration,
} from "../api/orchestration";
import { activityCaller, orchestrationCaller } from "../replay/callers";
import { type DurableFunction, durableFunctions, type DurableKind } from "./registry";

export * as client from "./app-client";
// Not re-exported, which would make it a getter that no test can stub.
export const setExceptionPropertiesProvider: typeof failures.setExceptionPropertiesProvider =
  failures.setExceptionPropertiesProvider;

/** Registers an orchestrator. Calling the result in another orchestrator starts it as a child. */
export function orchestration<Input = unknown, Result = unknown>(
  functionName: string,
  handlerOrOptions: AnyOrchestrationHandler<Input, Result> | OrchestrationOptions<Input, Result>,
): RegisteredOrchestration<Input, Result> {
  register("orchestration", functionName, handlerOrOptions);
  return orchestrationCaller<Input, Result>(functionName);
}

/** Registers an activity. Calling the result in an orchestrator gives a task that runs it. */
export function activity<Input = any, Result = any>(
  functionName: string,
  options: ActivityOptions<Input, Result>,
): RegisteredActivity<Input, Result> {
  register("activity", functionName, options);
  return activityCaller<Input, Result>(functionName);
}

export function entity<T = unknown>(
  functionName: string,
  handlerOrOptions: EntityHandler<T> | EntityOptions<T>,
): void {
  register("entity", functionName, handlerOrOptions);
}

const TRIGGERS = { orchestration: trigger.orchestration, activity: trigger.activity, entity: trigger.entity };

type Handler = DurableFunction["handler"];
type Options = Partial<Omit<FunctionOptions, "handler">> & Pick<DurableFunction, "handler" | "pipelined">;

function register(kind: DurableKind, name: string, handlerOrOptions: Handler | Options): void {
  const options: Options =
    typeof handlerOrOptions === "function" ? { handler: handlerOrOptions } : handlerOrOptions;
  if (typeof options?.handler !== "function") {
    throw new TypeError(`The ${kind} "${name}" needs a handler, as in app.${kind}("${name}", { handler }).`);
  }
  if (options.pipelined !== undefined && (kind !== "activity" || typeof options.pipelined !== "boolean"))
    throw new TypeError(
      `The ${kind} "${name}" has "pipelined", which is true or false, and only for an activity.`,
    );
  durableFunctions.push({
    ...options,
    kind,
    name,
    trigger: options.trigger ?? TRIGGERS[kind](),
    callSite: new Error(),
  });
}
