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
import { isBodyLost, refuseLostBody } from "./http/lost-body";

/** How late an invocation may come after its caller has left. */
const LATE_INVOCATION_MS = 60_000;

/** What Perdure does for every HTTP function under the Node worker, even one registered before its import. */
export function attendRequests(
  worker: Pick<CoreApi, "registerHook">,
  started: () => HostedApp | undefined,
): void {
  const streamed = followStreams();
  const others = new Map<string, AbortController>();

  worker.registerHook("preInvocation", (hookContext) => {
    const hook = hookContext as PreInvocationContext & { functionCallback: unknown };
    const { invocationContext: context } = hook;
    if (!hasType(context.options.trigger, "httpTrigger")) return;
    const controller = streamed.get(context.invocationId) ?? new AbortController();
    if (!streamed.has(context.invocationId)) others.set(context.invocationId, controller);
    Object.assign(context, { signal: controller.signal });

    const request = hook.inputs[0] as HttpRequest | undefined;
    // A hook of the app's that ran earlier may have put something else in the request's place.
    if (typeof request?.clone !== "function") return;
    const answer = answerInstead(request, context.functionName, started());
    if (answer) hook.functionCallback = async () => respondWith(await answer(request), context);
  });
  worker.registerHook("postInvocation", (hookContext) => {
    others.delete((hookContext as PreInvocationContext).invocationContext.invocationId);
  });
  worker.registerHook("appTerminate", () => {
    for (const controller of [...streamed.values(), ...others.values()]) controller.abort(appStopping());
  });
}

function answerInstead(
  request: HttpRequest,
  functionName: string,
  app: HostedApp | undefined,
): ((request: HttpRequest) => HttpResponseInit | Promise<HttpResponseInit>) | undefined {
  if (app?.isMisrouted(request.url, functionName)) return app.manage;
  const hasClient = functionTable.hosted.find(({ name }) => name === functionName)?.clientInputs.length;
  return hasClient && isBodyLost(request) ? refuseLostBody : undefined;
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
