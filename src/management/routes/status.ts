import { type Context, Hono } from "hono";
import type { PayloadOptions } from "../../client/hub-requests";
import type { InstanceStatus } from "../../client/statuses";
import { readHistoryView } from "../../client/presentation/history-view";
import { withoutCallbackTokens } from "../../model/callback-url";
import { isFinal } from "../../model/instance-record";
import { requireHubKey } from "../access";
import type { CallEnv } from "../call";
import type { ErrorJson } from "../json/requests";
import type { Query } from "../query";
import { emptyResponse, jsonResponse, statusJson } from "../responses";

/** The start of a stack trace, or of the details that Microsoft's engine adds to a failure's message. */
const STACK_TRACE = /\n +at \S| \n (?:\{"\$type"|Message: )/;

export const statusRoutes = new Hono<CallEnv>().get("/instances/:id", async (context) => {
  const { env: call, req } = context;
  const { query } = call;
  const showHistory = query.flag("showHistory");
  if (showHistory) requireHubKey(context, "showHistory");
  const client = await call.client();
  const status = await client.status(req.param("id"), {
    ...payloadOptions(query),
    link: context.var.link,
  });
  if (!status) return missingResponse(context, req.param("id"));
  const view = {
    showInput: query.flag("showInput", true),
    showHistoryOutput: query.flag("showHistoryOutput"),
  };
  const history = showHistory ? await readHistoryView(client, status, view) : undefined;
  return statusResponse(context, status, history);
});

async function missingResponse(context: Context<CallEnv>, instanceId: string): Promise<Response> {
  const call = context.env;
  if (context.var.scope !== "hub" || !call.query.flag("showDetails")) return emptyResponse(404);
  const halfPurgedRunId = await (await call.client()).inspection.halfPurgedRun(instanceId);
  if (halfPurgedRunId === undefined) return emptyResponse(404);
  const Message = "A purge of this instance has begun and not ended.";
  return Response.json({ Message, halfPurgedRunId } satisfies ErrorJson, { status: 404 });
}

export async function statusResponse(
  context: Context<CallEnv>,
  status: InstanceStatus,
  history?: unknown[],
): Promise<Response> {
  const call = context.env;
  const hasHubKey = context.var.scope === "hub";
  const showDetails = call.query.flag("showDetails");
  const json = statusJson(hasHubKey ? status : shownToLink(status), {
    history,
    showDetails,
    failure: hasHubKey && showDetails ? await (await call.client()).failure(status) : undefined,
  });
  if (!isFinal(status.runtimeStatus)) {
    const { pathname, search } = new URL(call.request.url);
    return jsonResponse(202, json, { Location: call.origin + pathname + search, "Retry-After": "5" });
  }
  const isError = status.runtimeStatus === "Failed" && call.query.flag("returnInternalServerErrorOnFailure");
  return jsonResponse(isError ? 500 : 200, json);
}

/** Has no stack trace, and a callback's token only where the code has chosen to show it. */
function shownToLink(status: InstanceStatus): InstanceStatus {
  const shown = { ...status, error: undefined, input: status.input && withoutCallbackTokens(status.input) };
  if (status.runtimeStatus !== "Failed" || status.output === undefined) return shown;
  const [message = ""] = String(JSON.parse(status.output)).split(STACK_TRACE, 1);
  return { ...shown, output: JSON.stringify(withoutCallbackTokens(message)) };
}

export function payloadOptions(query: Query): PayloadOptions {
  return { input: query.flag("showInput", true), output: query.flag("showOutput", true) };
}
