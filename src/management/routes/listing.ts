import { Hono } from "hono";
import { checkOrder } from "../../client/filter-arguments";
import type { CallEnv } from "../call";
import { FILTER_PARAMETERS, instanceFilter } from "../instance-filter";
import type { VersionCountJson } from "../json/instances";
import { pageResponse, requestedPage } from "../paging";
import { statusJson } from "../responses";
import { payloadOptions } from "./status";

export const listingRoutes = new Hono<CallEnv>()
  .get("/instances", async ({ env: call }) => {
    const { query } = call;
    query.allowOnly(...FILTER_PARAMETERS, "order", "top", "showInput", "showOutput", "showDetails");
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.listing.query({
      ...instanceFilter(query),
      order: checkOrder(query.text("order")?.toLowerCase()),
      withHalfPurged: showDetails,
      ...payloadOptions(query),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => statusJson(status, { showDetails }));
  })
  .get("/versions", async ({ env: call }) => {
    call.query.allowOnly();
    const page = await (await call.client()).listing.countVersions(requestedPage(call).continuation);
    return pageResponse(page, (count) => JSON.stringify(count satisfies VersionCountJson));
  });
