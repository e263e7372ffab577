import { Hono } from "hono";
import type { EntityAddress } from "../../model/entity-protocol";
import type { Payload } from "../../model/history";
import { hasJsonType, readJson, readText } from "../bodies";
import type { CallEnv } from "../call";
import { pageResponse, requestedPage } from "../paging";
import { emptyResponse, entityJson, jsonResponse } from "../responses";

export const entityRoutes = new Hono<CallEnv>()
  .get("/entities/:name?", async ({ env: call, req }) => {
    const { query } = call;
    query.allowOnly("lastOperationTimeFrom", "lastOperationTimeTo", "fetchState", "top", "showDetails");
    const showDetails = query.flag("showDetails");
    const client = await call.client();
    const page = await client.queryEntities({
      name: req.param("name")?.toLowerCase(),
      updatedFrom: query.time("lastOperationTimeFrom"),
      updatedTo: query.time("lastOperationTimeTo"),
      fetchState: query.flag("fetchState"),
      ...requestedPage(call),
    });
    return pageResponse(page, (status) => entityJson(status, showDetails));
  })
  .get("/entities/:name/:key", async ({ env: call, req }) => {
    const status = await (await call.client()).entity(toAddress(req.param()));
    if (!status) return emptyResponse(404);
    return jsonResponse(
      200,
      call.query.flag("showDetails") ? entityJson(status, true) : (status.state ?? "null"),
    );
  })
  .post("/entities/:name/:key", async ({ env: call, req }) => {
    call.query.allowOnly("op", "deliverAt");
    const input = await readOperationInput(req.raw);
    const dueAt = call.query.time("deliverAt");
    const client = await call.client();
    await client.signalEntity(toAddress(req.param()), call.query.text("op") ?? "", input, dueAt);
    return emptyResponse(202);
  })
  .delete("/entities/:name/:key", async ({ env: call, req }) => {
    call.query.allowOnly();
    await (await call.client()).signalEntity(toAddress(req.param()), "delete", undefined);
    return emptyResponse(202);
  });

/** A path segment cannot be empty, so `$` stands for the empty key. */
function toAddress({ name, key }: EntityAddress): EntityAddress {
  return { name: name.toLowerCase(), key: key === "$" ? "" : key };
}

async function readOperationInput(request: Request): Promise<Payload> {
  if (hasJsonType(request)) return readJson(request);
  const text = await readText(request);
  return text === "" ? undefined : JSON.stringify(text);
}
