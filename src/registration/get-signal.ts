import type { InvocationContext } from "@azure/functions";

/**
 * In an HTTP function, aborts when the caller hangs up or the app stops. In an activity it is `context.signal`.
 * For any other context, such as a unit test's, it never aborts.
 */
export function getSignal(context: InvocationContext): AbortSignal {
  return (context as { signal?: AbortSignal }).signal ?? new AbortController().signal;
}
