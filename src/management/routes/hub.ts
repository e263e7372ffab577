import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { RequestError } from "../../api/request-error";
import type { Call, CallEnv, ManagementSetup } from "../call";
import type { FunctionsJson } from "../json/functions";
import { emptyResponse } from "../responses";

export const hubRoutes = new Hono<CallEnv>()
  .get("/functions", ({ env: call }) => {
    const { hub, namesOf } = ownHub(call);
    return Response.json({
      taskHub: hub.hubName,
      orchestrators: namesOf("orchestration"),
      activities: namesOf("activity"),
      entities: namesOf("entity"),
    } satisfies FunctionsJson);
  })
  .get("/health", async ({ env: call }) => Response.json(await ownHub(call).health()))
  .all("/makeprimary", async ({ env: call }) => {
    call.query.allowOnly();
    const { makePrimary } = ownHub(call);
    if (!makePrimary)
      throw new HTTPException(500, { message: "There is no primary app while useAppLease is false." });
    await makePrimary();
    return emptyResponse(200);
  });

function ownHub({ setup, hub }: Call): ManagementSetup {
  if (hub !== setup.hub)
    throw new RequestError("invalid", "This route is only about the app's own task hub.");
  return setup;
}
