import { unescape } from "node:querystring";
import { errorText } from "../../system/logger";
import { hasType, type HostFunction } from "../core/function-table";
import { parseRoute, type RouteParams, type RouteTemplate } from "./route-template";

/** From the easiest to reach to the hardest. */
export const AUTH_LEVELS = ["anonymous", "user", "function", "system", "admin"] as const;
export type AuthLevel = (typeof AUTH_LEVELS)[number];

export interface Route {
  readonly target: HostFunction;
  /** The template with its prefix, such as `/api/orders/{id}`. */
  readonly path: string;
  /** The template as the function has it, without slashes at its ends. */
  readonly ownPath: string;
  /** Empty when any will do. */
  readonly methods: readonly string[];
  readonly authLevel: AuthLevel;
  readonly template: RouteTemplate;
}

export interface RouteMatch {
  readonly route: Route;
  readonly params: RouteParams;
}

/** The HTTP functions' routes, in the order in which the host tries them. The first that matches answers. */
export function createRoutes(functions: readonly HostFunction[], routePrefix: string): Route[] {
  return functions
    .filter(({ trigger }) => hasType(trigger, "httpTrigger"))
    .toSorted((a, b) => compareNames(a.name, b.name))
    .map((target) => createRoute(target, routePrefix));
}

/** The host compares names in upper case, so `-` comes before digits, and `_` after letters. */
export function compareNames(a: string, b: string): number {
  return Number(a.toUpperCase() > b.toUpperCase()) - Number(a.toUpperCase() < b.toUpperCase());
}

export function matchRoutes(routes: readonly Route[], method: string, pathname: string): RouteMatch[] {
  const segments = pathSegments(pathname);
  return routes.flatMap((route) => {
    const params = takesMethod(route, method) ? route.template.match(segments) : undefined;
    return params ? [{ route, params }] : [];
  });
}

/** A trailing slash gives an empty last segment. */
export function pathSegments(pathname: string): string[] {
  // Like the host, leave an encoded slash encoded.
  return pathname
    .slice(1)
    .split("/")
    .map((segment) => unescape(segment.replace(/%(?=2f)/gi, "%25")));
}

export function takesMethod({ methods }: Route, method: string): boolean {
  return methods.length === 0 || methods.includes(method);
}

export function sharesMethod(a: Route, b: Route): boolean {
  return a.methods.length === 0 || a.methods.some((method) => takesMethod(b, method));
}

/** Why the host leaves this function out altogether, if it does. */
export function hostRefusal(route: Route, routes: readonly Route[]): string | undefined {
  const [reserved] = /^(?:admin|runtime)/i.exec(route.ownPath) ?? [];
  if (reserved) return `routes that begin with "${reserved}" are reserved`;
  const twin = routes
    .slice(0, routes.indexOf(route))
    .find(
      (other) =>
        other.ownPath.toLowerCase() === route.ownPath.toLowerCase() &&
        sharesMethod(other, route) &&
        !hostRefusal(other, routes),
    );
  return twin && `"${twin.target.name}" has the same route`;
}

export function ownPathOf({ name, trigger: { route } }: HostFunction): string {
  return (typeof route === "string" && route.trim() ? route : name).replace(/^\/+|\/+$/g, "");
}

function createRoute(target: HostFunction, routePrefix: string): Route {
  const trigger = target.trigger as { route?: string; methods?: string[]; authLevel?: string };
  const ownPath = ownPathOf(target);
  const path = `/${routePrefix}/${ownPath}`.replace(/\/+/g, "/");
  const authLevel = AUTH_LEVELS.find((level) => level === (trigger.authLevel?.toLowerCase() ?? "function"));
  if (!authLevel)
    throw new Error(`Function "${target.name}" has the unknown authLevel "${trigger.authLevel}".`);
  const methods = trigger.methods?.map((method) => method.toUpperCase()) ?? [];
  try {
    return { target, path, ownPath, methods, authLevel, template: parseRoute(path) };
  } catch (error) {
    throw new Error(
      `The route "${trigger.route}" of function "${target.name}" is invalid: ${errorText(error)}.`,
    );
  }
}
