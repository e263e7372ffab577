import type { InvocationContext } from "@azure/functions";
import type { DurableClient } from "../api/client";
import { isDurableClientInput } from "./registry";
import { refuseV3Context } from "./v3-model";

/** The client of a function that has `input.durableClient()` among its `extraInputs`. */
export function getClient(context: InvocationContext): DurableClient {
  refuseV3Context(context);
  const input = context.options.extraInputs.find(isDurableClientInput);
  if (!input) {
    throw new Error(
      `Could not find a registered durable client input binding. Add input.durableClient() to the ` +
        `extraInputs of "${context.functionName}".`,
    );
  }
  const client = context.extraInputs.get(input) as DurableClient | undefined;
  if (typeof client?.startNew !== "function") {
    throw new Error(`The durable client input of "${context.functionName}" holds no client.`);
  }
  return client;
}

/**
 * In an HTTP function, aborts when the caller hangs up or the app stops. In an activity it is `context.signal`.
 * For any other context, such as a unit test's, it never aborts.
 */
export function getSignal(context: InvocationContext): AbortSignal {
  return (context as { signal?: AbortSignal }).signal ?? new AbortController().signal;
}
