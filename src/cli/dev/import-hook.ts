import type { InitializeHook, ResolveHook } from "node:module";
import type { MessagePort } from "node:worker_threads";

// Node runs these in a thread of their own, for each `import`.

let listener: MessagePort;

export const initialize: InitializeHook<MessagePort> = (port) => {
  listener = port;
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  const resolved = await next(specifier, context);
  listener.postMessage(resolved.url);
  return resolved;
};
