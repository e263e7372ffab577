import type { FunctionHandler } from "@azure/functions";
import { durableFunctions, isDurableClientInput } from "../../registration/registry";
import type { FunctionMetadata, ProgrammingModel, RetryPolicy, UnnamedBinding } from "./core-api";
import { Hooks } from "./hooks";

export const RETURN_BINDING = "$return";

export interface Binding extends UnnamedBinding {
  readonly name: string;
}

/** A function that something outside the engine triggers: HTTP, a timer, a queue. */
export interface HostFunction {
  readonly name: string;
  readonly trigger: Binding;
  /** The trigger too, but no durable client: the host would load Microsoft's extension for one. */
  readonly bindings: readonly Binding[];
  readonly clientInputs: readonly Binding[];
  readonly retry: RetryPolicy | undefined;
  readonly handler: FunctionHandler;
  readonly callSite?: Error;
}

/** Everything that the app has registered in this process, whichever way it is hosted. */
class FunctionTable {
  readonly durable = durableFunctions;
  readonly hosted: HostFunction[] = [];
  readonly hooks = new Hooks();
  /** Set by `@azure/functions` when it registers its first function with Perdure's core. */
  model: ProgrammingModel | undefined;

  /** Gives undefined for a durable function, which the host must not hear of. */
  add(metadata: FunctionMetadata, handler: FunctionHandler): HostFunction | undefined {
    const { name } = metadata;
    const all = Object.entries(metadata.bindings).map(([key, binding]) => ({ ...binding, name: key }));
    const trigger = all.find(({ type }) => /trigger$/i.test(type));
    if (!trigger) throw new Error(`Function "${name}" has no trigger.`);
    if (trigger.type === "orchestrationTrigger" || trigger.type === "entityTrigger") {
      throw new Error(
        `Function "${name}" has an ${trigger.type} but was not registered through Perdure's app.orchestration ` +
          `or app.entity. Does a file still import Microsoft's durable-functions package?`,
      );
    }
    if (trigger.type === "activityTrigger") {
      this.durable.push({
        kind: "activity",
        name,
        handler,
        callSite: new Error(),
        trigger,
        return: all.find((binding) => binding.name === RETURN_BINDING),
        extraInputs: all.filter((binding) => binding.direction === "in" && binding !== trigger),
        extraOutputs: all.filter((binding) => binding.direction === "out" && binding.name !== RETURN_BINDING),
      });
      return undefined;
    }
    const hosted: HostFunction = {
      name,
      trigger,
      bindings: all.filter((binding) => !isDurableClientInput(binding)),
      clientInputs: all.filter(isDurableClientInput),
      retry: metadata.retryOptions,
      handler,
      callSite: new Error(),
    };
    this.hosted.push(hosted);
    return hosted;
  }
}

export const functionTable = new FunctionTable();

export function hasType(binding: Pick<Binding, "type">, type: string): boolean {
  return binding.type.toLowerCase() === type.toLowerCase();
}

export function bindingsByName(bindings: readonly Binding[]): FunctionMetadata["bindings"] {
  return Object.fromEntries(bindings.map((binding) => [binding.name, binding]));
}
