import { Hono } from "hono";
import type { ScheduleStatus } from "../../api/schedule";
import type { HubSchedules } from "../../client/hub-schedules";
import type { Call, CallEnv } from "../call";
import type { FiredJson, ScheduleJson } from "../json/schedules";
import { emptyResponse } from "../responses";

export const scheduleRoutes = new Hono<CallEnv>()
  .get("/schedules", async ({ env: call }) => {
    const schedules = await (await schedulesOf(call)).list();
    return Response.json(schedules.map(scheduleJson));
  })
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
    return Response.json(fired satisfies FiredJson, { status: 202 });
  });

async function schedulesOf(call: Call): Promise<HubSchedules> {
  call.query.allowOnly();
  return (await call.client()).schedules;
}

function scheduleJson({ nextTime, lastRun, lastSkippedTime, ...rest }: ScheduleStatus): ScheduleJson {
  return {
    ...rest,
    nextTime: nextTime && nextTime.toISOString(),
    lastRun: lastRun && { ...lastRun, time: lastRun.time.toISOString() },
    lastSkippedTime: lastSkippedTime && lastSkippedTime.toISOString(),
  };
}
