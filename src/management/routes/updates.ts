import { Hono } from "hono";
import { RequestError } from "../../api/request-error";
import { UpdateFailedError, UpdateTimeoutError } from "../../api/update";
import { hasJsonType, readJson } from "../bodies";
import type { CallEnv } from "../call";
import { jsonResponse } from "../responses";
import { onNamedRun } from "../shown-run";

/** Azure's load balancer drops a request that is silent for 230 seconds. */
const LONGEST_WAIT_SECONDS = 200;

export const updateRoutes = new Hono<CallEnv>().post("/instances/:id/update/:name", async (context) => {
  const { env: call, req } = context;
  call.query.allowOnly("updateId", "timeout", "runId");
  // An unset variable in a script must not turn a repeat into a second update.
  call.query.refuseEmptyValues();
  const { id, name } = req.param();
  const seconds = call.query.number("timeout", LONGEST_WAIT_SECONDS);
  const input = await readJson(req.raw);
  if (input !== undefined && !hasJsonType(req.raw))
    throw new RequestError("invalid", "An update's Content-Type must be application/json.");
  const request = {
    name,
    input,
    updateId: call.query.text("updateId"),
    timeoutMs: seconds && seconds * 1000,
  };
  try {
    const { updates } = await call.client();
    const result = await onNamedRun(context, id, (runId) => updates.send(id, { ...request, runId }));
    return jsonResponse(200, result ?? "null");
  } catch (error) {
    if (error instanceof UpdateTimeoutError)
      return Response.json({ Message: error.message, updateId: error.updateId }, { status: 202 });
    if (!(error instanceof UpdateFailedError)) throw error;
    return Response.json({ Message: error.message, ExceptionType: error.cause.name }, { status: 422 });
  }
});
