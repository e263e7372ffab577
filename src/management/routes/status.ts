import { type Context, Hono } from "hono";
import { checkRuntimeStatus, FILTER_NAMES } from "../../client/client-arguments";
import type { InstanceFilter, InstanceStatus, PayloadOptions } from "../../client/hub-requests";
import { readHistoryView } from "../../client/presentation/history-view";
import { withoutCallbackTokens } from "../../model/callback-url";
import type { HistoryEvent } from "../../model/history";
import { isFinal } from "../../model/instance-record";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import { requireHubKey } from "../access";
import type { CallEnv } from "../call";
import { pageResponse, requestedPage } from "../paging";
import type { Query } from "../query";
import { emptyResponse, jsonResponse, statusJson } from "../responses";

const LARGEST_HISTORY_PAGE = 5 * MAX_PAGE_ROWS;
const LARGEST_INDEX = 2 ** 31 - 1;
/** The start of a stack trace, or of the details that Microsoft's engine adds to a failure's message. */
const STACK_TRACE = /\n +at \S| \n (?:\{"\$type"|Message: )/;

export const statusRoutes = new Hono<CallEnv>()
  .get("/instances", async ({ env: call }) => {
    const { query } = call;
    query.allowOnly(...FILTER_NAMES, "top", "showInput", "showOutput", "showDetails");
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.query({
      ...instanceFilter(query),
      ...payloadOptions(query),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => statusJson(status, { showDetails }));
  })
  .get("/instances/:id", async (context) => {
    const { env: call, req } = context;
    const { query } = call;
    const showHistory = query.flag("showHistory");
    if (showHistory) requireHubKey(context, "showHistory");
    const client = await call.client();
    const status = await client.status(req.param("id"), {
      ...payloadOptions(query),
      link: context.var.link,
    });
    if (!status) return emptyResponse(404);
    const view = {
      showInput: query.flag("showInput", true),
      showHistoryOutput: query.flag("showHistoryOutput"),
    };
    const history = showHistory ? await readHistoryView(client, status, view) : undefined;
    return statusResponse(context, status, history);
  })
  .get("/instances/:id/history", async ({ env: call, req }) => {
    const { query } = call;
    query.allowOnly("from", "top", "maxValueLength");
    const from = query.count("from", LARGEST_INDEX, 0) ?? 0;
    const count = query.count("top", LARGEST_HISTORY_PAGE) ?? MAX_PAGE_ROWS;
    const slice = await (await call.client()).history(req.param("id"), { from, count });
    if (!slice) return emptyResponse(404);
    const longest = query.count("maxValueLength", LARGEST_INDEX) ?? Infinity;
    return Response.json({ ...slice, events: slice.events.map((event) => withShortValues(event, longest)) });
  });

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
  const shown = { ...status, input: status.input && withoutCallbackTokens(status.input) };
  if (status.runtimeStatus !== "Failed" || status.output === undefined) return shown;
  const [message = ""] = String(JSON.parse(status.output)).split(STACK_TRACE, 1);
  return { ...shown, output: JSON.stringify(withoutCallbackTokens(message)) };
}

export function instanceFilter(query: Query): InstanceFilter {
  const statuses = query.list("runtimeStatus").map(checkRuntimeStatus);
  return {
    name: query.text("name"),
    version: query.text("version"),
    instanceIdPrefix: query.text("instanceIdPrefix"),
    runtimeStatus: statuses.length > 0 ? statuses : undefined,
    createdFrom: query.time("createdTimeFrom"),
    createdTo: query.time("createdTimeTo"),
  };
}

function payloadOptions(query: Query): PayloadOptions {
  return { input: query.flag("showInput", true), output: query.flag("showOutput", true) };
}

function withShortValues(event: HistoryEvent, longest: number): HistoryEvent & { truncated?: true } {
  if ("parsed" in event && event.parsed !== undefined && event.parsed.length > longest) {
    return {
      ...withShortValues({ ...event, parsed: event.parsed.slice(0, longest) }, longest),
      truncated: true,
    };
  }
  if ("input" in event && event.input !== undefined && event.input.length > longest) {
    return { ...event, input: event.input.slice(0, longest), truncated: true };
  }
  if ("result" in event && event.result !== undefined && event.result.length > longest) {
    return { ...event, result: event.result.slice(0, longest), truncated: true };
  }
  return event;
}
