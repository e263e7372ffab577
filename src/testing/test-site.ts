import type { LinkSetup } from "../client/presentation/links";
import type { Settings } from "../config/settings";
import { checkFunctionNames } from "../hosting/core/function-names";
import { functionTable } from "../hosting/core/function-table";
import type { FunctionServices } from "../hosting/core/services";
import { refusal } from "../hosting/http/messages";
import { routeWarnings } from "../hosting/http/route-warnings";
import { createRoutes, matchRoutes, type Route } from "../hosting/http/router";
import { serveFunction } from "../hosting/http/serve-function";
import { isBelow, lazyManagementApi, managementPath } from "../hosting/management-function";
import type { ManagementSetup } from "../management/call";
import type { ManagementApi } from "../management/management-api";

/** As for the global `fetch`, except that a plain object or an array is sent as JSON. */
export interface TestRequestInit extends Omit<RequestInit, "body"> {
  body?: RequestInit["body"] | object;
}

export interface TestSiteSetup extends Pick<ManagementSetup, "hub" | "open" | "health"> {
  readonly settings: Settings;
  readonly routePrefix: string;
  readonly services: FunctionServices;
}

const ORIGIN = "http://localhost:7071";
const KEY = "test";
const MOST_ROUTES_NAMED = 20;

/** The app's HTTP functions and management API, as on a developer's machine but with no server. */
export class TestSite {
  readonly links: LinkSetup["links"];
  readonly #managementPath: string;
  readonly #warned = new Set<string>();
  readonly #management: ManagementApi;

  constructor(private readonly setup: TestSiteSetup) {
    const { settings, routePrefix, services, hub, open, health } = setup;
    const { useForwardedHost } = settings.http;
    this.#managementPath = managementPath(routePrefix);
    this.links = { baseUrl: ORIGIN + this.#managementPath, useForwardedHost, key: KEY };
    this.#management = lazyManagementApi({
      basePath: this.#managementPath,
      hub,
      open,
      key: async () => KEY,
      localDevelopment: true,
      useForwardedHost,
      logger: services.logger,
      namesOf: (wanted) =>
        functionTable.durable.filter(({ kind }) => kind === wanted).map(({ name }) => name),
      health,
      makePrimary: undefined,
    });
  }

  async respond(request: Request): Promise<Response> {
    const { services } = this.setup;
    if (isBelow(this.#managementPath, request.url)) return this.#management(request);
    const url = new URL(request.url);
    const routes = this.#routes();
    const [match] = matchRoutes(routes, request.method, url.pathname);
    if (match) return serveFunction(request, { ...match, url }, services);

    const message = `No function answers ${request.method} ${url.pathname}. ${adviceFor(routes)}`;
    // With no route at all, a test that expects a 404 would pass for the wrong reason.
    if (routes.length === 0) throw new Error(message);
    services.logger.warn(message);
    return refusal(404, message);
  }

  /** Read for each request, since a test may register functions after it has made its hub. */
  #routes(): Route[] {
    checkFunctionNames([...functionTable.durable, ...functionTable.hosted]);
    const routes = createRoutes(functionTable.hosted, this.setup.routePrefix);
    for (const warning of routeWarnings(routes)) {
      if (!this.#warned.has(warning)) this.setup.services.logger.warn(warning);
      this.#warned.add(warning);
    }
    return routes;
  }
}

export function toRequest(input: string | URL | Request, { body, ...init }: TestRequestInit = {}): Request {
  const target = typeof input === "string" ? new URL(input, ORIGIN) : input;
  if (!isJsonValue(body)) return new Request(target, { duplex: "half", ...init, body } as RequestInit);
  // A blob's type is only the default, so a header that the test gives still wins.
  const json = new Blob([JSON.stringify(body)], { type: "application/json" });
  return new Request(target, { ...init, body: json });
}

/** `fetch` would send it as "[object Object]". */
function isJsonValue(body: unknown): boolean {
  if (Array.isArray(body)) return true;
  const isObject = Object.prototype.toString.call(body) === "[object Object]";
  return isObject && !(Symbol.asyncIterator in (body as object));
}

function adviceFor(routes: readonly Route[]): string {
  if (routes.length === 0) {
    return (
      `No HTTP function is registered. Import "perdure/testing" first, and then the files that register them: ` +
      `@azure/functions drops every function if any of them is registered before that import.`
    );
  }
  const named = routes
    .slice(0, MOST_ROUTES_NAMED)
    .map(({ methods, path }) => `${methods.join("|")} ${path}`.trim());
  if (routes.length > named.length) named.push(`and ${routes.length - named.length} more`);
  return `The routes are: ${named.join(", ")}. If one is missing, import its file after "perdure/testing".`;
}
