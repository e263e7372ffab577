import { Hono } from "hono";
import type { HubClient } from "../../client/hub-client";
import { isFinal, RUNTIME_STATUSES } from "../../model/instance-record";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { Page } from "../../storage/port";
import type { CallEnv } from "../call";
import { FILTER_PARAMETERS, instanceFilter } from "../instance-filter";
import { pageResponse, requestedPage } from "../paging";
import { statusJson } from "../responses";
import { payloadOptions } from "./status";

/** Counting reads the whole Instances table, so one request counts only this many of its pages. */
const PAGES_PER_COUNT = 5;
const UNFINISHED = RUNTIME_STATUSES.filter((status) => !isFinal(status));

interface VersionCount {
  readonly name: string;
  readonly version: string | null;
  unfinished: number;
}

export const listingRoutes = new Hono<CallEnv>()
  .get("/instances", async ({ env: call }) => {
    const { query } = call;
    query.allowOnly(...FILTER_PARAMETERS, "top", "showInput", "showOutput", "showDetails");
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.listing.query({
      ...instanceFilter(query),
      ...payloadOptions(query),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => statusJson(status, { showDetails }));
  })
  .get("/versions", async ({ env: call }) => {
    call.query.allowOnly();
    const page = await countVersions(await call.client(), requestedPage(call).continuation);
    return pageResponse(page, (count) => JSON.stringify(count));
  });

async function countVersions(client: HubClient, from: string | undefined): Promise<Page<VersionCount>> {
  const query = { runtimeStatus: UNFINISHED, input: false, output: false, pageSize: MAX_PAGE_ROWS };
  const counts = new Map<string, VersionCount>();
  let continuation = from;
  for (let pages = 0; pages < PAGES_PER_COUNT; pages++) {
    const page = await client.listing.query({ ...query, continuation });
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
