import { expandAppSettings } from "../../config/app-settings";
import { ConfigurationError } from "../../config/configuration-error";
import { hasHandlerOption, PUMP_FUNCTION, RESCUE_FUNCTION } from "../../config/own-functions";
import { hubNames } from "../../store/names";
import { errorText } from "../../system/logger";
import { type AppConfig, readAppConfig } from "../app-config";
import { functionTable, type HostFunction } from "../core/function-table";
import { type Invocation, invoke, type Outcome } from "../core/invoke";
import { loadFunctions } from "../core/load-functions";
import { HostedApp } from "../hosted-app";
import { noteBuffered } from "../http/buffered";
import { isBodyLost, refuseLostBody } from "../http/lost-body";
import { routeWarnings } from "../http/route-warnings";
import { createRoutes } from "../http/router";
import { serveFunction } from "../http/serve-function";
import { listen, type Responder } from "../http/server";
import { isManagement } from "../management-function";
import { bindingDataOf, openEnvelope, type RequestEnvelope } from "./envelope";
import { isCurrent, writtenBindings } from "./function-folders";
import { sealEnvelope } from "./outputs";
import { canGoRaw, createRawRouter } from "./raw-routes";

const INVOCATION_HEADER = "x-azure-functions-invocationid";
/** The host sets this on every proxied request and on no envelope, so a caller cannot pass for one. */
const PROXIED_HEADER = "x-ms-invocation-id";
/** A handler stops only when its host is ending or gone, and the next one is waiting for the partitions. */
const LONGEST_STOP_MS = 1000;

/** Serves the app in `root` to the Functions host. Gives a function that stops it. */
export async function startCustomHandler(root: string, port: number): Promise<() => Promise<void>> {
  const config = withShortStop(readAppConfig(root, { underHost: true }));
  await loadFunctions(root, config.logger);
  await functionTable.hooks.runAppHooks("appStart", root);
  const app = new HostedApp(config, { withPump: true });
  checkFolders(app);

  // The host takes any answer on this port to mean that the app is ready.
  const server = await listen({ host: "127.0.0.1", port }, createResponder(app), config.logger);
  app.startInBackground();
  return async () => {
    await Promise.all([server.close(config.settings.shutdownTimeoutMs), app.stop()]);
    await functionTable.hooks.runAppHooks("appTerminate", root);
  };
}

function withShortStop(config: AppConfig): AppConfig {
  const shutdownTimeoutMs = Math.min(config.settings.shutdownTimeoutMs, LONGEST_STOP_MS);
  return { ...config, settings: { ...config.settings, shutdownTimeoutMs } };
}

function createResponder(app: HostedApp): Responder {
  const { logger, settings, host } = app.config;
  const proxies = asksForProxying(app.config);
  if (proxies && settings.http.useForwardedHost) {
    logger.warn(
      "httpSettings.useForwardedHost is ignored: with enableProxyingHttpRequest, the host overwrites forwarding headers.",
    );
  }
  for (const warning of routeWarnings(createRoutes(app.listedFunctions, host.routePrefix)))
    logger.warn(warning);
  const findRoute = proxies ? createRawRouter(app) : undefined;
  // All of them, since a host that is too old to proxy sends envelopes.
  const enveloped = new Map(app.hostFunctions.map((target) => [`/${target.name}`, target]));
  let expectsProxying = proxies;

  return async (request, signal) => {
    const url = new URL(request.url);
    const invocationId = request.headers.get(INVOCATION_HEADER) ?? undefined;
    if (invocationId === undefined) return new Response(null, { status: url.pathname === "/" ? 200 : 404 });

    const proxied = request.headers.has(PROXIED_HEADER);
    const target = request.method === "POST" && !proxied ? enveloped.get(url.pathname) : undefined;
    if (target && expectsProxying && canGoRaw(target)) {
      expectsProxying = false;
      logger.warn(
        "This Functions host is too old for enableProxyingHttpRequest, so HTTP functions cannot stream, take a " +
          "chunked body or return a binary one. Update Azure Functions Core Tools.",
      );
    }
    if (target) return serveEnvelope(app, target, request, { invocationId, signal });

    const match = proxied ? findRoute?.(request.method, url.pathname) : undefined;
    if (match) {
      const route = app.management.reroute(url.href, match.route);
      const call = { ...match, route, url: publicUrl(request), invocationId, signal };
      return serveFunction(request, call, app.services);
    }
    logger.error("The host invoked a function that the app lacks or cannot single out. Run perdure build.", {
      path: url.pathname,
    });
    return new Response(null, { status: 404 });
  };
}

/** Any status but 2xx fails the invocation, so that the host retries it as its trigger prescribes. */
async function serveEnvelope(
  app: HostedApp,
  target: HostFunction,
  request: Request,
  { invocationId, signal }: { invocationId: string; signal: AbortSignal },
): Promise<Response> {
  const { services } = app;
  try {
    const invocation = { ...openEnvelope(target, (await request.json()) as RequestEnvelope), invocationId };
    const outcome = await run(app, target, invocation.httpRequest ? { ...invocation, signal } : invocation);
    const scope = { functionName: target.name, sources: [bindingDataOf(invocation)] };
    if (outcome) return Response.json(await sealEnvelope(target, outcome, { services, scope }));
  } catch (error) {
    services.logger.error("The invocation failed", { function: target.name, error: errorText(error) });
  }
  return new Response(null, { status: 500 });
}

async function run(
  app: HostedApp,
  target: HostFunction,
  invocation: Invocation,
): Promise<Outcome | undefined> {
  const { httpRequest } = invocation;
  if (httpRequest) noteBuffered(httpRequest);
  if (httpRequest && app.management.isMisrouted(httpRequest.url, target.name))
    return { httpResponse: await app.management.handler(httpRequest), outputs: [] };
  if (httpRequest && isBodyLost(httpRequest) && !isManagement(target))
    return { httpResponse: refuseLostBody(), outputs: [] };
  return invoke(target, invocation, app.services);
}

function publicUrl({ url, headers }: Request): URL {
  const { protocol, host, pathname, search } = new URL(url);
  const scheme = headers.get("x-forwarded-proto") ?? protocol.slice(0, -1);
  return new URL(`${scheme}://${headers.get("x-forwarded-host") ?? host}${pathname}${search}`);
}

/** Refuses forwarding, which a host that is too old to proxy would do even with both set. */
function asksForProxying({ hostConfiguration }: AppConfig): boolean {
  if (!hasHandlerOption(hostConfiguration, "enableForwardingHttpRequest"))
    return hasHandlerOption(hostConfiguration, "enableProxyingHttpRequest");
  throw new ConfigurationError(
    "The host changes a path as it forwards it, so a request could reach a function without that function's key. " +
      "In host.json, remove customHandler.enableForwardingHttpRequest and set enableProxyingHttpRequest.",
  );
}

/** The host acts on what was built, which may be older than the code or built with other settings. */
function checkFolders({ config, hostFunctions }: HostedApp): void {
  const { root, settings, env, logger } = config;
  const stale = hostFunctions.filter(
    (target) => ![PUMP_FUNCTION, RESCUE_FUNCTION].includes(target.name) && !isCurrent(root, target),
  );
  if (stale.length > 0) {
    const functions = stale.map(({ name }) => name).join(", ");
    logger.warn("Some function.json files are missing or out of date. Run perdure build.", { functions });
  }
  // With an instance that is always running, work needs no wake, and the pump warns if none comes.
  if (settings.workerMode !== "onDemand" || settings.hasStandingInstance) return;

  const { wakeQueue } = hubNames(settings);
  const written = writtenBindings(root, PUMP_FUNCTION)?.[0]?.queueName;
  const watched = typeof written === "string" ? expandAppSettings(env, PUMP_FUNCTION, written) : wakeQueue;
  if (watched.toLowerCase() !== wakeQueue) {
    throw new ConfigurationError(
      `${PUMP_FUNCTION} was built to watch the queue ${watched}, but this hub is woken through ${wakeQueue}. ` +
        `Set hubName in host.json, to a name or to %AN_APP_SETTING%, and run perdure build again.`,
    );
  }
}
