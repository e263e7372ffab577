import { expandAppSettings } from "../../config/app-settings";
import { ConfigurationError } from "../../config/configuration-error";
import { findSection } from "../../config/host-configuration";
import { hubNames } from "../../hub/names";
import { errorText } from "../../system/logger";
import { type AppConfig, readAppConfig } from "../app-config";
import { functionTable, hasType, type HostFunction } from "../core/function-table";
import { invoke } from "../core/invoke";
import { loadFunctions } from "../core/load-functions";
import { HostedApp } from "../hosted-app";
import { AUTH_LEVELS, createRoutes, matchRoutes, type Route } from "../http/router";
import { serveFunction } from "../http/serve-function";
import { listen } from "../http/server";
import { PUMP_FUNCTION } from "../pump-functions";
import { hostedSite } from "../site";
import { openEnvelope, type RequestEnvelope, sealEnvelope } from "./envelope";
import { isCurrent, writtenBindings } from "./function-folders";

const INVOCATION_HEADER = "x-azure-functions-invocationid";
/** The host sets this on every proxied request and on no envelope, so a caller cannot pass for one. */
const PROXIED_HEADER = "x-ms-invocation-id";

/** Serves the app in `root` to the Functions host. Gives a function that stops it. */
export async function startCustomHandler(root: string, port: number): Promise<() => Promise<void>> {
  const config = readAppConfig(root, { underHost: true });
  await loadFunctions(root, config.logger);
  await functionTable.hooks.runAppHooks("appStart", root);
  const app = new HostedApp(config, hostedSite(config.env), { withPump: true });
  checkFolders(app);

  // The host takes any answer on this port to mean that the app is ready.
  const server = await listen({ host: "127.0.0.1", port }, createResponder(app), config.logger);
  app.startInBackground();
  return async () => {
    await Promise.all([server.close(config.settings.shutdownTimeoutMs), app.stop()]);
    await functionTable.hooks.runAppHooks("appTerminate", root);
  };
}

function createResponder(app: HostedApp): (request: Request) => Promise<Response> {
  const rawMode = rawHttpMode(app.config);
  if (rawMode === "proxied" && app.config.settings.http.useForwardedHost) {
    app.config.logger.warn(
      "httpSettings.useForwardedHost is ignored: with enableProxyingHttpRequest, the host overwrites forwarding headers.",
    );
  }
  const isRaw = ({ trigger, bindings }: HostFunction): boolean =>
    rawMode !== undefined &&
    hasType(trigger, "httpTrigger") &&
    bindings.length === 2 &&
    bindings.some((binding) => hasType(binding, "http"));
  const routes = createRoutes(app.hostFunctions.filter(isRaw), app.config.host.routePrefix);
  const enveloped = new Map(
    app.hostFunctions.filter((target) => !isRaw(target)).map((target) => [`/${target.name}`, target]),
  );

  return async (request) => {
    const url = new URL(request.url);
    const invocationId = request.headers.get(INVOCATION_HEADER) ?? undefined;
    if (invocationId === undefined) return new Response(null, { status: url.pathname === "/" ? 200 : 404 });

    const proxied = request.headers.has(PROXIED_HEADER);
    const target = request.method === "POST" && !proxied ? enveloped.get(url.pathname) : undefined;
    if (target) return serveEnvelope(app, target, request, invocationId);

    // The host has checked keys for a function that it does not name. Where routes overlap, only the one
    // that asks least of a caller is sure not to ask more than was checked.
    const rank = ({ authLevel }: Route): number => AUTH_LEVELS.indexOf(authLevel);
    const [match] = matchRoutes(routes, request.method, url.pathname).toSorted(
      (a, b) => rank(a.route) - rank(b.route),
    );
    if (match) {
      return serveFunction(
        request,
        { ...match, url: proxied ? publicUrl(request) : url, invocationId },
        app.services,
      );
    }
    app.config.logger.error("The host invoked a function that the app lacks. Run perdure build.", {
      path: url.pathname,
    });
    return new Response(null, { status: 404 });
  };
}

/** Any status but 2xx fails the invocation, so that the host retries it as its trigger prescribes. */
async function serveEnvelope(
  { services }: HostedApp,
  target: HostFunction,
  request: Request,
  invocationId: string,
): Promise<Response> {
  try {
    const invocation = openEnvelope(target, (await request.json()) as RequestEnvelope);
    const outcome = await invoke(target, { ...invocation, invocationId }, services);
    if (outcome) return Response.json(await sealEnvelope(target, outcome));
  } catch (error) {
    services.logger.error("The invocation failed", { function: target.name, error: errorText(error) });
  }
  return new Response(null, { status: 500 });
}

function publicUrl({ url, headers }: Request): URL {
  const { protocol, host, pathname, search } = new URL(url);
  const scheme = headers.get("x-forwarded-proto") ?? protocol.slice(0, -1);
  return new URL(`${scheme}://${headers.get("x-forwarded-host") ?? host}${pathname}${search}`);
}

function rawHttpMode({ hostConfiguration, host }: AppConfig): "proxied" | "forwarded" | undefined {
  const isOn = (key: string): boolean =>
    findSection(hostConfiguration, `customHandler.${key}`)?.value?.toLowerCase() === "true";
  if (isOn("enableProxyingHttpRequest")) return "proxied";
  if (!isOn("enableForwardingHttpRequest")) return undefined;
  if (host.routePrefix !== "") return "forwarded";
  throw new ConfigurationError(
    "With an empty routePrefix, a forwarded request could pass for any trigger. In host.json, replace " +
      "customHandler.enableForwardingHttpRequest with enableProxyingHttpRequest.",
  );
}

/** The host acts on what was built, which may be older than the code or built with other settings. */
function checkFolders({ config, hostFunctions }: HostedApp): void {
  const { root, settings, env, logger } = config;
  const stale = hostFunctions.filter((target) => target.name !== PUMP_FUNCTION && !isCurrent(root, target));
  if (stale.length > 0) {
    const functions = stale.map(({ name }) => name).join(", ");
    logger.warn("Some function.json files are missing or out of date. Run perdure build.", { functions });
  }
  if (settings.workerMode !== "onDemand") return;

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
