import type { HttpRequest, HttpResponseInit } from "@azure/functions";
import { HTTPException } from "hono/http-exception";
import { functionsApp } from "../registration/functions-app";
import { functionTable, hasType, type HostFunction } from "./core/function-table";
import { isBodyLost, LOST_BODY } from "./http/lost-body";
import { compareNames, ownPathOf } from "./http/router";

export const MANAGEMENT_FUNCTION = "PerdureManagement";
/** The host tries routes in the order of their functions' names, so this one comes before an app's catch-all. */
export const EARLY_MANAGEMENT_FUNCTION = `A--${MANAGEMENT_FUNCTION}`;
export const MANAGEMENT_ROUTE = "durabletask";

/** A route that begins with the management API's, or with a parameter. */
const OVERLAPPING_ROUTE = new RegExp(`^(${MANAGEMENT_ROUTE}/|[^/]*\\{)`, "i");

export type ManagementHandler = (request: HttpRequest) => Promise<HttpResponseInit>;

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

/** The app's functions to which the host may give a management request before it tries the function `name`. */
export function routedBefore(name: string, functions: readonly HostFunction[]): HostFunction[] {
  return functions.filter(
    (target) =>
      hasType(target.trigger, "httpTrigger") &&
      !isManagement(target) &&
      compareNames(target.name, name) < 0 &&
      OVERLAPPING_ROUTE.test(ownPathOf(target)),
  );
}

export function toManagementHandler(manage: (request: Request) => Promise<Response>): ManagementHandler {
  return async (request) => {
    const { url, method, headers } = request;
    const body = isBodyLost(request) ? lostBody() : request.body;
    const response = await manage(new Request(url, { method, headers, body, duplex: "half" }));
    return { status: response.status, headers: response.headers, body: response.body };
  };
}

/** Refuses the request when it is read, so that commands which take no body still work. */
function lostBody(): ReadableStream {
  const refusal = new HTTPException(LOST_BODY.status, { message: LOST_BODY.message });
  return new ReadableStream({ start: (controller) => controller.error(refusal) });
}
