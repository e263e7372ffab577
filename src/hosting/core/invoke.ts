import { randomUUID } from "node:crypto";
import type { HttpRequest, InvocationContext, LogLevel } from "@azure/functions";
import { errorText, stackText } from "../../system/logger";
import { type BindingLists, withBindings } from "../bindings/bindings";
import { badInputResponse } from "../http/bad-input";
import type { InvocationModel, InvocationRequest, NamedData } from "./core-api";
import {
  type Binding,
  bindingsByName,
  functionTable,
  hasType,
  type HostFunction,
  RETURN_BINDING,
} from "./function-table";
import { type FunctionServices, supplyClients } from "./services";

export interface Invocation extends InvocationRequest {
  readonly invocationId?: string;
  readonly httpRequest?: HttpRequest;
  /** Aborts when the caller of an HTTP function leaves, or the app stops. */
  readonly signal?: AbortSignal;
  /** Given when no host serves the function's bindings: what their `{expressions}` may refer to. */
  readonly bindingSources?: readonly unknown[];
}

export interface Outcome {
  /** What the function gave its HTTP output. */
  readonly httpResponse: unknown;
  /** Its other outputs, `$return` included. */
  readonly outputs: readonly NamedData[];
}

/** Does for one invocation what the Node worker would. Gives undefined, having logged why, if it fails. */
export async function invoke(
  target: HostFunction,
  invocation: Invocation,
  services: FunctionServices,
): Promise<Outcome | undefined> {
  const { invocationId = randomUUID(), httpRequest, signal, bindingSources } = invocation;
  const fields = { function: target.name, invocationId };
  let invocationContext: InvocationContext | undefined;
  const log = (level: LogLevel, _category: string, message: string): void =>
    functionTable.hooks.log(services.logger, { level, message, invocationContext }, fields);
  const modelFor = (bindings: readonly Binding[]): InvocationModel => {
    if (!functionTable.model) throw new Error("@azure/functions has not set its programming model.");
    const metadata = { name: target.name, bindings: bindingsByName(bindings) };
    return functionTable.model.getInvocationModel({ invocationId, metadata, request: invocation, log });
  };

  try {
    const { context, inputs } = await modelFor(target.bindings).getArguments();
    invocationContext = Object.assign(context, signal && { signal });
    await supplyClients(context, target.clientInputs, services);
    const run = (): Promise<unknown> =>
      functionTable.hooks.invoke(target.handler, httpRequest ? [httpRequest] : inputs, context);
    const scope = { functionName: target.name, sources: bindingSources ?? [] };
    const bound = { ...dataBindingsOf(target), storage: services.storageBindings, scope, context };
    const result = await (bindingSources ? withBindings(bound, run) : run());

    // HTTP goes past the library: with `enableHttpStream` it would wait for the request on a server of its own.
    const httpOutput = target.bindings.find((binding) => hasType(binding, "http"));
    const otherBindings = target.bindings.filter((binding) => binding !== httpOutput);
    const returnsData = otherBindings.some(({ name }) => name === RETURN_BINDING);
    const response = await modelFor(otherBindings).getResponse(context, returnsData ? result : undefined);
    return {
      httpResponse:
        httpOutput?.name === RETURN_BINDING ? result : httpOutput && context.extraOutputs.get(httpOutput),
      outputs: [...response.outputData, { name: RETURN_BINDING, data: response.returnValue }],
    };
  } catch (error) {
    const httpResponse = hasType(target.trigger, "httpTrigger") && badInputResponse(error);
    if (httpResponse) return { httpResponse, outputs: [] };
    if (signal?.aborted && [error, (error as Error | null)?.cause].includes(signal.reason))
      services.logger.info(`The function gave up. ${errorText(signal.reason)}`, fields);
    else services.logger.error(`The function failed\n${stackText(error)}`, fields);
    return undefined;
  }
}

/** The bindings besides the trigger and the HTTP response. */
export function dataBindingsOf({ bindings, trigger }: HostFunction): BindingLists {
  const data = bindings.filter((binding) => binding !== trigger && !hasType(binding, "http"));
  return {
    inputs: data.filter(({ direction }) => direction === "in"),
    outputs: data.filter(({ direction }) => direction === "out"),
  };
}
