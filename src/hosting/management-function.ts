import type { HttpRequest, HttpResponseInit, InvocationContext } from "@azure/functions";
import { HTTPException } from "hono/http-exception";
import { BUFFERED_HEADER } from "../management/buffering";
import type { ManagementSetup } from "../management/call";
import type { ManagementApi } from "../management/management-api";
import { getSignal } from "../registration/from-context";
import { functionsApp } from "../registration/functions-app";
import { functionTable, hasType, type HostFunction } from "./core/function-table";
import { isBuffered } from "./http/buffered";
import { isBodyLost, LOST_BODY } from "./http/lost-body";
import { compareNames, ownPathOf, type Route } from "./http/router";

export const MANAGEMENT_FUNCTION = "PerdureManagement";
/** The host tries routes in the order of their functions' names, so this one comes before an app's catch-all. */
const EARLY_MANAGEMENT_FUNCTION = `A--${MANAGEMENT_FUNCTION}`;
export const MANAGEMENT_ROUTE = "durabletask";

/** A route that begins with the management API's, or with a parameter. */
const OVERLAPPING_ROUTE = new RegExp(`^(${MANAGEMENT_ROUTE}/|[^/]*\\{)`, "i");

type ManagementHandler = (request: HttpRequest, context?: InvocationContext) => Promise<HttpResponseInit>;

/** `seesAllRoutes` is false where the app may have registered functions that the function table lacks. */
export function registerManagement(handler: ManagementHandler, { seesAllRoutes = true } = {}): void {
  const register = (name: string, rest: string): void =>
    functionsApp.http(name, {
      route: `${MANAGEMENT_ROUTE}/{*${rest}}`,
      methods: ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
      // A status link has to work without a key of the host's, so the API checks its own.
      authLevel: "anonymous",
      handler,
    });
  register(MANAGEMENT_FUNCTION, "path");
  // The host refuses two routes with the same text.
  if (!seesAllRoutes || routedBefore(MANAGEMENT_FUNCTION, functionTable.hosted).length > 0)
    register(EARLY_MANAGEMENT_FUNCTION, "rest");
}

export function isManagement({ name }: Pick<HostFunction, "name">): boolean {
  return name === MANAGEMENT_FUNCTION || name === EARLY_MANAGEMENT_FUNCTION;
}

export function managementPath(routePrefix: string): string {
  return `/${routePrefix}/${MANAGEMENT_ROUTE}`.replace("//", "/");
}

export function isBelow(path: string, url: string): boolean {
  return new URL(url).pathname.toLowerCase().startsWith(`${path.toLowerCase()}/`);
}

/** The management API, loaded by its first request. */
export function lazyManagementApi(setup: ManagementSetup): ManagementApi {
  let api: ManagementApi | undefined;
  const load = (): typeof import("../management/management-api") => require("../management/management-api");
  return async (request) => (api ??= load().createManagementApi(setup))(request);
}

/** The management API as one function among the app's, whose routes may come before its own. */
export class ManagementFunction {
  /** A disabled function has no `api`. */
  constructor(
    readonly path: string,
    private readonly api: ManagementApi | undefined,
  ) {}

  readonly handler: ManagementHandler = async (request, context) => {
    if (!this.api) return { status: 404 };
    const { url, method } = request;
    const headers = new Headers(request.headers);
    if (isBuffered(request)) headers.set(BUFFERED_HEADER, "true");
    const signal = context && getSignal(context);
    const body = isBodyLost(request) ? lostBody() : request.body;
    const response = await this.api(new Request(url, { method, headers, body, signal, duplex: "half" }));
    return { status: response.status, headers: response.headers, body: response.body };
  };

  /** Whether a request for the management API has gone to a function of the app's, whose route came first. */
  isMisrouted(url: string, functionName: string): boolean {
    return this.api !== undefined && !isManagement({ name: functionName }) && isBelow(this.path, url);
  }

  /** The route with the function that is to answer in its target's place, if the request was misrouted. */
  reroute(url: string, route: Route): Route {
    const management = this.isMisrouted(url, route.target.name) && functionTable.hosted.find(isManagement);
    return management ? { ...route, target: management } : route;
  }

  /** An anonymous catch-all passes management requests on, but for the others the host demands its own key first. */
  keyedRouteWarnings(listed: readonly HostFunction[]): string[] {
    if (!this.api) return [];
    const [first, fix] = listed.some(({ name }) => name === EARLY_MANAGEMENT_FUNCTION)
      ? [EARLY_MANAGEMENT_FUNCTION, "Give it a longer name."]
      : [MANAGEMENT_FUNCTION, `Add ${EARLY_MANAGEMENT_FUNCTION} to host.json's functions.`];
    return routedBefore(first, listed)
      .filter(({ trigger }) => String(trigger.authLevel).toLowerCase() !== "anonymous")
      .map(({ name }) => `The route of "${name}" comes first, so status links may need its key. ${fix}`);
  }
}

/** The app's functions to which the host may give a management request before it tries the function `name`. */
function routedBefore(name: string, functions: readonly HostFunction[]): HostFunction[] {
  return functions.filter(
    (target) =>
      hasType(target.trigger, "httpTrigger") &&
      !isManagement(target) &&
      compareNames(target.name, name) < 0 &&
      OVERLAPPING_ROUTE.test(ownPathOf(target)),
  );
}

/** Refuses the request when it is read, so that commands which take no body still work. */
function lostBody(): ReadableStream {
  const refusal = new HTTPException(LOST_BODY.status, { message: LOST_BODY.message });
  return new ReadableStream({ start: (controller) => controller.error(refusal) });
}
