import { Hono } from "hono";
import type { EntityStatus } from "../../client/hub-entities";
import type { CallEnv } from "../call";
import type { EntityDetailsJson, EntityJson } from "../json/entities";
import { pageResponse, requestedPage } from "../paging";
import { emptyResponse, jsonResponse, objectJson } from "../responses";
import { toAddress } from "./signals";

export const entityRoutes = new Hono<CallEnv>()
  .get("/entities/:name?", async ({ env: call, req }) => {
    const { query } = call;
    query.allowOnly(
      "keyPrefix",
      "locked",
      "includeStateless",
      "lastOperationTimeFrom",
      "lastOperationTimeTo",
      "fetchState",
      "top",
      "showDetails",
    );
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.entities.query({
      name: req.param("name")?.toLowerCase(),
      keyPrefix: query.text("keyPrefix"),
      locked: query.optionalFlag("locked"),
      includeStateless: query.flag("includeStateless"),
      updatedFrom: query.time("lastOperationTimeFrom"),
      updatedTo: query.time("lastOperationTimeTo"),
      fetchState: query.flag("fetchState"),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => entityJson(status, showDetails));
  })
  .get("/entities/:name/:key", async ({ env: call, req }) => {
    const includeStateless = call.query.flag("includeStateless");
    const status = await (
      await call.client()
    ).entities.get(toAddress(req.param(), call), { includeStateless });
    if (!status) return emptyResponse(404);
    return jsonResponse(
      200,
      call.query.flag("showDetails") ? entityJson(status, true) : (status.state ?? "null"),
    );
  });

function entityJson(status: EntityStatus, showDetails: boolean): string {
  const { entity } = status;
  return objectJson({
    entityId: JSON.stringify({ name: entity.name, key: entity.key }),
    lastOperationTime: JSON.stringify(new Date(status.updatedAt)),
    state: status.state,
    details: showDetails ? JSON.stringify(detailsJson(status)) : undefined,
  } satisfies Record<keyof EntityJson, unknown>);
}

function detailsJson({
  exists,
  lockedBy,
  queuedOperations,
  waitingFor,
  lastFailure,
}: EntityStatus): EntityDetailsJson {
  return {
    exists,
    lockedBy,
    queuedOperations,
    waitingFor: waitingFor.length > 0 ? waitingFor : undefined,
    lastFailure: lastFailure && { ...lastFailure, time: lastFailure.time.toISOString() },
  };
}
