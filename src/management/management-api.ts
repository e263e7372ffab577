import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { refusalBody, RequestError, UnconfirmedError } from "../api/request-error";
import { REFUSAL_STATUS } from "../client/refusals";
import { withoutCallbackTokens } from "../model/callback-url";
import { acceptLink, admit, LINK_ROUTES } from "./access";
import { Call, type CallEnv, type ManagementSetup } from "./call";
import type { ErrorJson } from "./json/requests";
import { emptyResponse } from "./responses";
import { bulkRoutes } from "./routes/bulk";
import { callbackRoutes } from "./routes/callbacks";
import { commandRoutes } from "./routes/commands";
import { dashboardRoutes } from "./routes/dashboard";
import { entityRoutes } from "./routes/entities";
import { historyRoutes } from "./routes/history";
import { hubRoutes } from "./routes/hub";
import { limitRoutes } from "./routes/limits";
import { listingRoutes } from "./routes/listing";
import { progressRoutes } from "./routes/progress";
import { scheduleRoutes } from "./routes/schedules";
import { signalRoutes } from "./routes/signals";
import { startRoutes } from "./routes/starts";
import { statusRoutes } from "./routes/status";
import { updateRoutes } from "./routes/updates";

export type ManagementApi = (request: Request) => Promise<Response>;

/** The HTTP API and the dashboard. A request's URL must be the one its caller used. */
export function createManagementApi(setup: ManagementSetup): ManagementApi {
  const app = new Hono<CallEnv>({ getPath: (_, options) => options?.env?.path ?? "/" });
  app.route("/", dashboardRoutes).route("/", callbackRoutes);
  for (const [method, path, action] of LINK_ROUTES) app.on(method, path, acceptLink(action));
  // Every route from here on is closed to callers without a key or a link.
  app
    .use(admit)
    .route("/", startRoutes)
    .route("/", listingRoutes)
    .route("/", statusRoutes)
    .route("/", historyRoutes)
    .route("/", bulkRoutes)
    .route("/", commandRoutes)
    .route("/", updateRoutes)
    .route("/", entityRoutes)
    .route("/", signalRoutes)
    .route("/", limitRoutes)
    .route("/", progressRoutes)
    .route("/", scheduleRoutes)
    .route("/", hubRoutes)
    .notFound(() => emptyResponse(404))
    .onError(errorResponse);

  return async (request) => {
    const response = await app.fetch(request, new Call(setup, request));
    response.headers.set("Cache-Control", "no-store");
    response.headers.set("X-Content-Type-Options", "nosniff");
    return response;
  };
}

function errorResponse(error: Error, context: Context<CallEnv>): Response {
  if (error instanceof HTTPException)
    return Response.json({ Message: error.message }, { status: error.status });
  if (error instanceof RequestError) {
    const status = REFUSAL_STATUS[error.refusal];
    const hasNoBody = error.refusal === "notFound" || error.refusal === "finished";
    return hasNoBody ? emptyResponse(status) : Response.json(refusalBody(error), { status });
  }
  // The path is logged without the query, which may hold the key, and without a callback's token.
  const { method } = context.req;
  const path = withoutCallbackTokens(context.req.path);
  const { message, name } = error instanceof UnconfirmedError ? error.cause : error;
  context.env.setup.logger.error("A management request failed.", { method, path, error: message });
  const cause = context.var.scope === "hub" && { ExceptionMessage: message, ExceptionType: name };
  // Even the making of an answer can fail, so only a request that reads is known to have changed nothing.
  const body: ErrorJson = ["GET", "HEAD"].includes(method)
    ? { Message: "The request failed. The app's log has the cause." }
    : {
        Message: "The request was not confirmed, and may still take effect. The app's log has the cause.",
        mayHaveHappened: true,
      };
  return Response.json({ ...body, ...cause }, { status: 500 });
}
