import { isIPv6 } from "node:net";
import { readLocalCors } from "../../config/app-files";
import { appSetting } from "../../config/app-settings";
import { sleep, systemClock } from "../../system/clock";
import { type AppConfig, readAppConfig, useLocalSettings } from "../app-config";
import { unservedBindings } from "../bindings/bindings";
import { functionTable, hasType, type HostFunction } from "../core/function-table";
import { dataBindingsOf } from "../core/invoke";
import { loadFunctions } from "../core/load-functions";
import { HostedApp } from "../hosted-app";
import { refusal } from "../http/messages";
import { routeWarnings } from "../http/route-warnings";
import { createRoutes, matchRoutes, type Route } from "../http/router";
import { serveFunction } from "../http/serve-function";
import { listen, type Responder } from "../http/server";
import { isBelow } from "../management-function";
import { hostedSite, standaloneAccess } from "../site";
import { ensureAzurite } from "./azurite";
import { keysFor, presentsKey } from "./keys";
import { summarise } from "./summary";
import { createTimer } from "./timers";

/** Where Microsoft's extension serves the management API. Under the host, that path is reserved. */
const WEBHOOK_PATH = "/runtime/webhooks/durabletask";
const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/i;
const ANY_ADDRESS = ["0.0.0.0", "::"];

export interface StandaloneOptions {
  readonly host: string;
  readonly port: number;
  /** Takes the summary of what is served, in place of the console. */
  readonly announce?: (summary: string) => void;
  /** Says that this is a developer's machine, even where keys are checked. */
  readonly isUnderDev?: boolean;
}

export type Stop = () => Promise<void>;

/** Runs the app in `root` without the Functions host. Gives a function that stops it politely. */
export async function startStandalone(root: string, options: StandaloneOptions): Promise<Stop> {
  const undo: Stop[] = [];
  const stop = async (): Promise<void> => {
    for (const step of undo.splice(0).toReversed()) await step();
  };
  try {
    await start(root, options, undo);
    return stop;
  } catch (error) {
    await stop();
    throw error;
  }
}

async function start(root: string, options: StandaloneOptions, undo: Stop[]): Promise<void> {
  const { host, port, announce = console.log, isUnderDev } = options;
  useLocalSettings(root);
  const config = asResident(readAppConfig(root));
  const { env, logger, settings } = config;
  await loadFunctions(root, logger);
  undo.push(await ensureAzurite(config));
  await functionTable.hooks.runAppHooks("appStart", root);
  undo.push(() => functionTable.hooks.runAppHooks("appTerminate", root));

  let origin = originOf(host, port);
  const site = {
    origin: () => (appSetting(env, "WEBSITE_HOSTNAME") ? hostedSite(env).origin() : origin),
    ...standaloneAccess(LOOPBACK.test(host), settings, env),
  };
  const app = new HostedApp(config, { withPump: false, isUnderDev }, site);
  const needingHost = new Map(
    app.hostFunctions
      .map((target) => [target, hostNeeds(target)] as const)
      .filter(([, needs]) => needs.length > 0),
  );
  const runnable = app.hostFunctions.filter((target) => !needingHost.has(target));
  const allRoutes = createRoutes(app.listedFunctions, config.host.routePrefix);
  const routes = allRoutes.filter(({ target }) => runnable.includes(target));
  for (const warning of routeWarnings(allRoutes)) logger.warn(warning);
  const respond = await allowingCors(createResponder(app, allRoutes, runnable), config);
  const timers = runnable
    .filter(({ trigger }) => hasType(trigger, "timerTrigger"))
    .map((t) => createTimer(t, app));

  undo.push(() => app.stop());
  await app.engine.start();
  const server = await listen({ host, port }, respond, logger);
  origin = originOf(host, server.port);
  const stopping = new AbortController();
  const timersEnded = Promise.all(timers.map((timer) => timer.run(stopping.signal)));
  undo.push(async () => {
    stopping.abort();
    const graceMs = settings.shutdownTimeoutMs;
    // The worker stops at the same time, so that a request waiting for a result does not hold its partitions.
    await Promise.all([
      server.close(graceMs),
      Promise.race([timersEnded, sleep(systemClock, graceMs)]),
      app.stop(),
    ]);
  });
  announce(summarise(app, { origin, routes, timers, needingHost }));
}

function createResponder(
  app: HostedApp,
  routes: readonly Route[],
  runnable: readonly HostFunction[],
): Responder {
  const webhook = app.managementAt(WEBHOOK_PATH);
  return async (request, signal) => {
    if (isBelow(WEBHOOK_PATH, request.url)) return webhook(request);
    const url = new URL(request.url);
    const [match] = matchRoutes(routes, request.method, url.pathname);
    if (!match) return refusal(404, `No function answers ${request.method} at this address.`);

    const { authLevel } = match.route;
    const isOpen = app.site.localDevelopment || authLevel === "anonymous";
    if (!isOpen && !presentsKey(request, keysFor(authLevel, app.config.env))) {
      return refusal(401, "This function needs a key, in the x-functions-key header or the code parameter.");
    }
    const route = app.management.reroute(url.href, match.route);
    if (!runnable.includes(route.target)) return refusal(404, "The function at this address is not running.");
    return serveFunction(request, { ...match, route, url, signal }, app.services);
  };
}

async function allowingCors(respond: Responder, { root, logger }: AppConfig): Promise<Responder> {
  const cors = readLocalCors(root);
  return cors.origins.length > 0 ? (await import("./cors.js")).withCors(respond, cors, logger) : respond;
}

/** What a function has that only the Functions host can serve. */
function hostNeeds(target: HostFunction): string[] {
  const { trigger } = target;
  const triggerRuns = hasType(trigger, "httpTrigger") || hasType(trigger, "timerTrigger");
  return triggerRuns ? unservedBindings(dataBindingsOf(target)) : [`a ${trigger.type}`];
}

/** Without the host, nothing would answer a wake. */
function asResident(config: AppConfig): AppConfig {
  if (config.settings.workerMode === "resident") return config;
  config.logger.warn("perdure.workerMode onDemand is ignored: perdure start always runs a resident worker.");
  return { ...config, settings: { ...config.settings, workerMode: "resident" } };
}

function originOf(host: string, port: number): string {
  if (ANY_ADDRESS.includes(host)) return `http://localhost:${port}`;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
