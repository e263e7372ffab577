import { Hono } from "hono";
import type { LimitStatus } from "../../client/hub-limits";
import type { Waiter } from "../../model/limits";
import type { CallEnv } from "../call";
import type { LimitJson, LimitWaiterJson } from "../json/limits";
import { pageResponse, requestedPage } from "../paging";

const HOLDERS_SHOWN = 20;

export const limitRoutes = new Hono<CallEnv>()
  .get("/limits", async ({ env: call }) => {
    call.query.allowOnly("top");
    const page = await (await call.client()).limits.query(requestedPage(call));
    return pageResponse(page, (status) => JSON.stringify(limitJson(status)));
  })
  .get("/limits/:id/waiters", async ({ env: call, req }) => {
    call.query.allowOnly("top");
    const page = await (await call.client()).limits.waiters(req.param("id"), requestedPage(call));
    return pageResponse(page, (waiter) => JSON.stringify(waiterJson(waiter)));
  });

function limitJson({ id, rule, key, holders, waiting }: LimitStatus): LimitJson {
  return {
    id,
    kind: rule.kind,
    name: rule.name,
    key: key ?? null,
    limit: rule.limit,
    periodMs: rule.periodMs ?? null,
    holding: holders.length,
    holders: holders.slice(0, HOLDERS_SHOWN).map(({ instanceId, isRun, since }) => ({
      instanceId,
      kind: isRun ? "run" : "activity",
      since: new Date(since).toISOString(),
    })),
    waiting,
  };
}

/** Leaves out the activity's input. */
function waiterJson({ instanceId, item }: Waiter): LimitWaiterJson {
  return { instanceId, activity: item?.name ?? null };
}
