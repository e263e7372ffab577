import { Hono } from "hono";
import type { SelectedInstance } from "../../api/bulk";
import { RequestError } from "../../api/request-error";
import { BATCH_SIZE } from "../../client/bulk/hub-bulk";
import { Tally } from "../../client/bulk/tally";
import {
  BULK_ACTIONS,
  checkBulkAction,
  hasCondition,
  type Target,
  toSelection,
} from "../../client/bulk/targets";
import { checkTime } from "../../client/refusals";
import { badContinuation } from "../../client/statuses";
import type { InstanceFilter } from "../../model/instance-filter";
import { readJson } from "../bodies";
import type { Call, CallEnv } from "../call";
import { FILTER_PARAMETERS, instanceFilter } from "../instance-filter";
import type { BulkBatchJson, BulkCountJson } from "../json/bulk";
import { continuedResponse, requestedPage } from "../paging";
import type { Query } from "../query";

/** Where a count or an action has got to. Its continuation token holds both. */
interface Place {
  readonly asOf: number;
  readonly from?: string;
}

export const bulkRoutes = new Hono<CallEnv>()
  .get("/bulk/:action", async ({ env: call, req }) => {
    const action = checkBulkAction(req.param("action").toLowerCase());
    checkParameters(call.query);
    const filter = requiredFilter(call.query);
    const { bulk } = await call.client();
    const { asOf, from } = placeIn(call) ?? { asOf: bulk.now() };
    const { count, continuation } = await bulk.count(action, filter, from);
    return answer({ count, asOf: new Date(asOf).toISOString() }, { asOf, from: continuation });
  })
  .post("/bulk/:action", async ({ env: call, req }) => {
    const { query } = call;
    const action = checkBulkAction(req.param("action").toLowerCase());
    checkParameters(query, "asOf", "most", ...BULK_ACTIONS[action].options);
    const options = {
      reason: query.text("reason"),
      recursive: query.flag("recursive"),
      force: query.flag("force"),
      most: query.count("most", Infinity, 0),
    };
    const target = await requestedTarget(call);
    const { bulk } = await call.client();
    const { asOf, from } = placeIn(call) ?? { asOf: query.time("asOf") ?? bulk.now() };
    checkTime(asOf, "asOf");

    const tally = new Tally();
    const job = { ...options, action, target, asOf, signal: req.raw.signal };
    const continuation = await bulk.runBatch(job, tally, from);
    const { done, skipped, leftToParents, failures, stopped } = tally.report;
    const batch = { done, skipped, leftToParents: leftToParents || undefined, failed: failures, stopped };
    return answer(batch, { asOf, from: continuation });
  });

function checkParameters(query: Query, ...others: readonly string[]): void {
  query.allowOnly(...FILTER_PARAMETERS, "all", ...others);
  query.refuseEmptyValues("reason");
}

function requiredFilter(query: Query): InstanceFilter {
  const filter = instanceFilter(query);
  if (hasCondition(filter) || query.flag("all")) return filter;
  throw new RequestError("invalid", "Give a filter, or all=true to mean every instance.");
}

async function requestedTarget({ query, request }: Call): Promise<Target> {
  const body = await readJson(request);
  if (body === undefined) return { filter: requiredFilter(query) };
  if (hasCondition(instanceFilter(query)) || query.flag("all"))
    throw new RequestError("invalid", "Give a filter in the query or a selection in the body, not both.");
  return { selection: selectionIn(body) };
}

function selectionIn(body: string): SelectedInstance[] {
  const { instances, ...others } = { ...(JSON.parse(body) as { instances?: unknown }) };
  if (!Array.isArray(instances) || Object.keys(others).length > 0)
    throw new RequestError("invalid", 'The body must be { "instances": [{ "instanceId", "runId" }] }.');
  if (instances.length <= BATCH_SIZE) return toSelection(instances);
  throw new RequestError("tooLarge", `One request may select at most ${BATCH_SIZE} instances.`);
}

function placeIn(call: Call): Place | undefined {
  const { continuation } = requestedPage(call);
  if (continuation === undefined) return undefined;
  const [, asOf, from] = /^(\d{1,15}) (.+)$/s.exec(continuation) ?? [];
  if (from !== undefined) return { asOf: Number(asOf), from };
  throw badContinuation();
}

function answer(json: BulkCountJson | BulkBatchJson, { asOf, from }: Place): Response {
  return continuedResponse(JSON.stringify(json), from && `${Math.floor(asOf)} ${from}`);
}
