import { Hono } from "hono";
import type { HubSchedules } from "../../client/hub-schedules";
import type { Call, CallEnv } from "../call";
import { emptyResponse } from "../responses";

export const scheduleRoutes = new Hono<CallEnv>()
  .get("/schedules", async ({ env: call }) => Response.json(await (await schedulesOf(call)).list()))
  .post("/schedules/:name/pause", async ({ env: call, req }) => {
    await (await schedulesOf(call)).pause(req.param("name"));
    return emptyResponse(202);
  })
  .post("/schedules/:name/resume", async ({ env: call, req }) => {
    await (await schedulesOf(call)).resume(req.param("name"));
    return emptyResponse(202);
  })
  .post("/schedules/:name/fire", async ({ env: call, req }) => {
    const fired = await (await schedulesOf(call)).fire(req.param("name"));
    return Response.json(fired, { status: 202 });
  });

async function schedulesOf(call: Call): Promise<HubSchedules> {
  call.query.allowOnly();
  return (await call.client()).schedules;
}
