import { Hono } from "hono";
import type { EntityAddress } from "../../model/entity-protocol";
import type { Payload } from "../../model/history";
import { hasJsonType, readJson, readText } from "../bodies";
import type { Call, CallEnv } from "../call";
import { emptyResponse } from "../responses";

export const signalRoutes = new Hono<CallEnv>()
  .post("/entities/:name/:key", async ({ env: call, req }) => {
    call.query.allowOnly("op", "deliverAt");
    const input = await readOperationInput(req.raw);
    return signal(call, req.param(), call.query.text("op") ?? "", input);
  })
  .delete("/entities/:name/:key", ({ env: call, req }) => {
    call.query.allowOnly();
    return signal(call, req.param(), "delete", undefined);
  });

/** A path segment cannot be empty, so `$` stands for the empty key. */
export function toAddress({ name, key }: EntityAddress, { hasExactId }: Call): EntityAddress {
  return { name: name.toLowerCase(), key: key === "$" && !hasExactId ? "" : key };
}

async function signal(call: Call, named: EntityAddress, op: string, input: Payload): Promise<Response> {
  const dueAt = call.query.time("deliverAt");
  const client = await call.client();
  await client.signalEntity(toAddress(named, call), op, input, dueAt, {
    idempotencyKey: call.idempotencyKey,
  });
  return emptyResponse(202);
}

async function readOperationInput(request: Request): Promise<Payload> {
  if (hasJsonType(request)) return readJson(request);
  const text = await readText(request);
  return text === "" ? undefined : JSON.stringify(text);
}
