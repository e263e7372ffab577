import { Hono } from "hono";
import type { HistoryEvent } from "../../model/history";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { CallEnv } from "../call";
import type { HistoryEventJson, HistoryJson } from "../json/history";
import { emptyResponse } from "../responses";

const LARGEST_HISTORY_PAGE = 5 * MAX_PAGE_ROWS;
const LARGEST_INDEX = 2 ** 31 - 1;

export const historyRoutes = new Hono<CallEnv>().get("/instances/:id/history", async ({ env: call, req }) => {
  const { query } = call;
  query.allowOnly("from", "top", "maxValueLength");
  const from = query.count("from", LARGEST_INDEX, 0) ?? 0;
  const count = query.count("top", LARGEST_HISTORY_PAGE) ?? MAX_PAGE_ROWS;
  const slice = await (await call.client()).history(req.param("id"), { from, count });
  if (!slice) return emptyResponse(404);
  const longest = query.count("maxValueLength", LARGEST_INDEX) ?? Infinity;
  const events = slice.events.map((event) => withShortValues(event, longest));
  return Response.json({ ...slice, events } satisfies HistoryJson);
});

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
