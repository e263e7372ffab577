import { Hono } from "hono";
import type { EntityStatus } from "../../client/hub-entities";
import type { CallEnv } from "../call";
import { pageResponse, requestedPage } from "../paging";
import { emptyResponse, jsonResponse, objectJson } from "../responses";
import { toAddress } from "./signals";

export const entityRoutes = new Hono<CallEnv>()
  .get("/entities/:name?", async ({ env: call, req }) => {
    const { query } = call;
    query.allowOnly("lastOperationTimeFrom", "lastOperationTimeTo", "fetchState", "top", "showDetails");
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.entities.query({
      name: req.param("name")?.toLowerCase(),
      updatedFrom: query.time("lastOperationTimeFrom"),
      updatedTo: query.time("lastOperationTimeTo"),
      fetchState: query.flag("fetchState"),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => entityJson(status, showDetails));
  })
  .get("/entities/:name/:key", async ({ env: call, req }) => {
    const status = await (await call.client()).entities.get(toAddress(req.param(), call));
    if (!status) return emptyResponse(404);
    return jsonResponse(
      200,
      call.query.flag("showDetails") ? entityJson(status, true) : (status.state ?? "null"),
    );
  });

function entityJson(status: EntityStatus, showDetails: boolean): string {
  const { entity, lockedBy, queuedOperations } = status;
  return objectJson({
    entityId: JSON.stringify({ name: entity.name, key: entity.key }),
    lastOperationTime: JSON.stringify(new Date(status.updatedAt)),
    state: status.state,
    details: showDetails ? JSON.stringify({ lockedBy, queuedOperations }) : undefined,
  });
}
