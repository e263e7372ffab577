import { subscribe } from "node:diagnostics_channel";
import type { IncomingMessage, ServerResponse } from "node:http";
import type {
  HttpRequest,
  HttpResponseInit,
  InvocationContext,
  PreInvocationContext,
} from "@azure/functions";
import type { CoreApi } from "./core/core-api";
import { functionTable, hasType } from "./core/function-table";
import type { HostedApp } from "./hosted-app";
import { appStopping, callerLeft } from "./http/abort-reasons";
import { badInputResponse } from "./http/bad-input";
import { noteBuffered } from "./http/buffered";
import { isBodyLost, refuseLostBody, unlessBodyIsRead } from "./http/lost-body";

type Callback = (...args: unknown[]) => unknown;

/** How late an invocation may come after its caller has left. */
const LATE_INVOCATION_MS = 60_000;

/** What Perdure does for every HTTP function under the Node worker, even one registered before its import. */
export function attendRequests(
  worker: Pick<CoreApi, "registerHook">,
  started: () => HostedApp | undefined,
): void {
  const streamed = followStreams();
  const running = new Set<AbortController>();

  worker.registerHook("preInvocation", (hookContext) => {
    const hook = hookContext as PreInvocationContext & { functionCallback: Callback };
    const { invocationContext: context, functionCallback } = hook;
    if (!hasType(context.options.trigger, "httpTrigger")) return;
    const controller = streamed.get(context.invocationId) ?? new AbortController();
    Object.assign(context, { signal: controller.signal });

    const request = hook.inputs[0] as HttpRequest;
    if (!streamed.has(context.invocationId)) noteBuffered(request);
    // Not in a postInvocation hook, which the worker skips when one of the app's own hooks throws.
    hook.functionCallback = (...args) => {
      running.add(controller);
      return answer(request, context, started(), () => functionCallback(...args))
        .catch((error: unknown) => answerBadInput(error, context))
        .finally(() => running.delete(controller));
    };
  });
  worker.registerHook("appTerminate", () => {
    for (const controller of [...streamed.values(), ...running]) controller.abort(appStopping());
  });
}

async function answer(
  request: HttpRequest,
  context: InvocationContext,
  app: HostedApp | undefined,
  runFunction: () => unknown,
): Promise<unknown> {
  if (app?.management.isMisrouted(request.url, context.functionName))
    return respondWith(await app.management.handler(request, context), context);
  const target = functionTable.hosted.find(({ name }) => name === context.functionName);
  // The management API refuses a lost body itself.
  if (!isBodyLost(request) || (app && target?.handler === app.management.handler)) return runFunction();
  // A starter does not run at all, as it may take an unreadable body for none.
  const outcome = target?.clientInputs.length ? undefined : await unlessBodyIsRead(request, runFunction);
  return outcome ? outcome.result : respondWith(refuseLostBody(), context);
}

function answerBadInput(error: unknown, context: InvocationContext): HttpResponseInit | undefined {
  const response = badInputResponse(error);
  if (!response) throw error;
  // The worker now sees a success, and would write what the function set before it threw.
  for (const output of context.options.extraOutputs) context.extraOutputs.set(output, undefined);
  return respondWith(response, context);
}

/** A function's HTTP output is its return value, or else one of its extra outputs. */
function respondWith(response: HttpResponseInit, context: InvocationContext): HttpResponseInit | undefined {
  const output = context.options.extraOutputs.find((binding) => hasType(binding, "http"));
  if (!output) return response;
  context.extraOutputs.set(output, response);
  return undefined;
}

/**
 * The worker hears nothing of a caller that leaves. But with HTTP streams on, the host relays each request to a
 * server of the library's, and hangs up there. Gives the controller of each such request by its invocation's id.
 */
function followStreams(): ReadonlyMap<string, AbortController> {
  const controllers = new Map<string, AbortController>();
  subscribe("http.server.request.start", (message) => {
    const { request, response } = message as { request: IncomingMessage; response: ServerResponse };
    const invocationId = request.headers["x-ms-invocation-id"];
    if (typeof invocationId !== "string" || controllers.has(invocationId)) return;
    const controller = new AbortController();
    controllers.set(invocationId, controller);
    response.once("close", () => {
      if (response.writableFinished) return void controllers.delete(invocationId);
      controller.abort(callerLeft());
      setTimeout(() => controllers.delete(invocationId), LATE_INVOCATION_MS).unref();
    });
  });
  return controllers;
}
