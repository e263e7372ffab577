import { Hono } from "hono";
import { RequestError } from "../../api/request-error";
import type { HistoryEvent } from "../../model/history";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { CallEnv } from "../call";
import type { ChildJson, HistoryEventJson, HistoryJson, StepInputHeaders, StepsJson } from "../json/history";
import { pageResponse, requestedPage } from "../paging";
import { emptyResponse, jsonResponse } from "../responses";

const DEFAULT_CHILDREN = 100;
const LARGEST_HISTORY_PAGE = 5 * MAX_PAGE_ROWS;
const LARGEST_INDEX = 2 ** 31 - 1;

export const historyRoutes = new Hono<CallEnv>()
  .get("/instances/:id/history", async ({ env: call, req }) => {
    const { query } = call;
    query.allowOnly("from", "top", "maxValueLength");
    const from = query.count("from", LARGEST_INDEX, 0) ?? 0;
    const count = query.count("top", LARGEST_HISTORY_PAGE) ?? MAX_PAGE_ROWS;
    const slice = await (await call.client()).history(req.param("id"), { from, count });
    if (!slice) return emptyResponse(404);
    const longest = query.count("maxValueLength", LARGEST_INDEX) ?? Infinity;
    const events = slice.events.map((event) => withShortValues(event, longest));
    return Response.json({ ...slice, events } satisfies HistoryJson);
  })
  .get("/instances/:id/steps", async ({ env: call, req }) => {
    call.query.allowOnly();
    const { inspection } = await call.client();
    return Response.json((await inspection.steps(req.param("id"))) satisfies StepsJson);
  })
  .get("/instances/:id/steps/:stepId/input", async ({ env: call, req }) => {
    call.query.allowOnly("executionId");
    const { id, stepId } = req.param();
    const step = wholeNumber(stepId, "A step's id must be a whole number.");
    const { inspection } = await call.client();
    const { input = "null", source } = await inspection.input(id, step, call.query.text("executionId"));
    return jsonResponse(200, input, { "x-perdure-input-source": source } satisfies StepInputHeaders);
  })
  .get("/instances/:id/children", async ({ env: call, req }) => {
    call.query.allowOnly("from", "top");
    const from = call.query.count("from", LARGEST_INDEX, 0) ?? 0;
    const { pageSize = DEFAULT_CHILDREN, continuation = "0" } = requestedPage(call);
    const position = wholeNumber(continuation, "The continuation token is not one that this route gave.");
    const { inspection } = await call.client();
    const page = await inspection.children(req.param("id"), { from, pageSize, position });
    return pageResponse(page, (child) => JSON.stringify(child satisfies ChildJson));
  });

function wholeNumber(text: string, otherwise: string): number {
  if (/^\d{1,10}$/.test(text)) return Number(text);
  throw new RequestError("invalid", otherwise);
}

function withShortValues(event: HistoryEvent, longest: number): HistoryEventJson {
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
