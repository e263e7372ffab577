import { Hono } from "hono";
import { cors } from "hono/cors";
import type { LocalCors } from "../../config/app-files";
import type { Logger } from "../../system/logger";
import type { Responder } from "../http/server";

/** As `func start` does, lets pages of these origins call every route, with any method and any header. */
export function withCors(respond: Responder, { origins, credentials }: LocalCors, logger: Logger): Responder {
  const allowsAny = origins.includes("*");
  if (allowsAny && credentials) {
    logger.warn(
      'Host.CORSCredentials is ignored: browsers allow credentials for named origins, not for "*".',
    );
  }
  const app = new Hono<{ Bindings: { signal: AbortSignal } }>()
    .use(
      cors({
        origin: allowsAny ? "*" : origins.map((origin) => origin.toLowerCase()),
        credentials: credentials && !allowsAny,
        allowMethods: (_, { req }) => [req.header("access-control-request-method") ?? ""],
      }),
    )
    .all("*", ({ req, env }) => respond(req.raw, env.signal))
    .onError((error) => Promise.reject(error));

  return async (request, signal) => {
    const { method, headers } = request;
    // An OPTIONS request that is no preflight is the function's to answer.
    const isOwnOptions = method === "OPTIONS" && !headers.has("access-control-request-method");
    return headers.has("origin") && !isOwnOptions ? app.fetch(request, { signal }) : respond(request, signal);
  };
}
