import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { RequestError } from "../../api/request-error";
import type { HubClient } from "../../client/hub-client";
import { isFinal, RUNTIME_STATUSES } from "../../model/instance-record";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { Page } from "../../storage/port";
import type { Call, CallEnv, ManagementSetup } from "../call";
import { pageResponse, requestedPage } from "../paging";
import { emptyResponse } from "../responses";

/** Counting reads the whole Instances table, so one request counts only this many of its pages. */
const PAGES_PER_COUNT = 5;
const UNFINISHED = RUNTIME_STATUSES.filter((status) => !isFinal(status));

interface VersionCount {
  readonly name: string;
  readonly version: string | null;
  unfinished: number;
}

export const hubRoutes = new Hono<CallEnv>()
  .get("/functions", ({ env: call }) => {
    const { hub, namesOf } = ownHub(call);
    return Response.json({
      taskHub: hub.hubName,
      orchestrators: namesOf("orchestration"),
      activities: namesOf("activity"),
      entities: namesOf("entity"),
    });
  })
  .get("/health", async ({ env: call }) => Response.json(await ownHub(call).health()))
  .get("/versions", async ({ env: call }) => {
    call.query.allowOnly();
    const page = await countVersions(await call.client(), requestedPage(call).continuation);
    return pageResponse(page, (count) => JSON.stringify(count));
  })
  .all("/makeprimary", async ({ env: call }) => {
    call.query.allowOnly();
    const { makePrimary } = ownHub(call);
    if (!makePrimary)
      throw new HTTPException(500, { message: "There is no primary app while useAppLease is false." });
    await makePrimary();
    return emptyResponse(200);
  });

function ownHub({ setup, hub }: Call): ManagementSetup {
  if (hub !== setup.hub)
    throw new RequestError("invalid", "This route is only about the app's own task hub.");
  return setup;
}

async function countVersions(client: HubClient, from: string | undefined): Promise<Page<VersionCount>> {
  const query = { runtimeStatus: UNFINISHED, input: false, output: false, pageSize: MAX_PAGE_ROWS };
  const counts = new Map<string, VersionCount>();
  let continuation = from;
  for (let pages = 0; pages < PAGES_PER_COUNT; pages++) {
    const page = await client.query({ ...query, continuation });
    for (const { name, version = null } of page.items) {
      const key = JSON.stringify([name, version]);
      const count = counts.get(key) ?? { name, version, unfinished: 0 };
      count.unfinished++;
      counts.set(key, count);
    }
    continuation = page.continuation;
    if (continuation === undefined) break;
  }
  return { items: [...counts.values()], continuation };
}
