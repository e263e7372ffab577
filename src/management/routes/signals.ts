import { Hono } from "hono";
import type { EntityAddress } from "../../model/entity-protocol";
import type { Payload } from "../../model/history";
import { hasJsonType, readJson, readText } from "../bodies";
import type { CallEnv } from "../call";
import { emptyResponse } from "../responses";

export const signalRoutes = new Hono<CallEnv>()
  .post("/entities/:name/:key", async ({ env: call, req }) => {
    call.query.allowOnly("op", "deliverAt");
    const input = await readOperationInput(req.raw);
    const dueAt = call.query.time("deliverAt");
    const client = await call.client();
    await client.signalEntity(toAddress(req.param()), call.query.text("op") ?? "", input, dueAt, {
      idempotencyKey: call.idempotencyKey,
    });
    return emptyResponse(202);
  })
  .delete("/entities/:name/:key", async ({ env: call, req }) => {
    call.query.allowOnly();
    await (
      await call.client()
    ).signalEntity(toAddress(req.param()), "delete", undefined, undefined, {
      idempotencyKey: call.idempotencyKey,
    });
    return emptyResponse(202);
  });

/** A path segment cannot be empty, so `$` stands for the empty key. */
export function toAddress({ name, key }: EntityAddress): EntityAddress {
  return { name: name.toLowerCase(), key: key === "$" ? "" : key };
}

async function readOperationInput(request: Request): Promise<Payload> {
  if (hasJsonType(request)) return readJson(request);
  const text = await readText(request);
  return text === "" ? undefined : JSON.stringify(text);
}
