import type { FunctionInput, InvocationContext } from "@azure/functions";
import type { DurableClient } from "../../api/client";
import type { Caller } from "../../client/known-runs";
import type { Logger } from "../../system/logger";
import type { StorageBindings } from "../bindings/bindings";

/** What running a function needs besides the function. */
export interface FunctionServices {
  readonly logger: Logger;
  readonly storageBindings: StorageBindings;
  readonly tracesHttp?: boolean;
  /** Makes the value of a durable client input, which may name another hub. */
  client(input: FunctionInput, traceParent: string | undefined, caller?: Caller): Promise<DurableClient>;
}

/** Puts the clients where `getClient` finds them. */
export async function supplyClients(
  context: InvocationContext,
  inputs: readonly FunctionInput[],
  services: Pick<FunctionServices, "client">,
  caller?: Caller,
): Promise<void> {
  for (const input of inputs) {
    context.options.extraInputs.push(input);
    context.extraInputs.set(input, await services.client(input, context.traceContext?.traceParent, caller));
  }
}
