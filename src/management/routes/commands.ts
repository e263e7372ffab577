import { type Context, Hono } from "hono";
import { RequestError } from "../../api/request-error";
import type { OnRun } from "../../client/hub-requests";
import { isRefusal } from "../../client/refusals";
import { isFinal } from "../../model/instance-record";
import { requireHubKey } from "../access";
import { hasJsonType, readJson, readText } from "../bodies";
import type { Call, CallEnv } from "../call";
import { emptyResponse } from "../responses";
import { FILTER_PARAMETERS, instanceFilter } from "../instance-filter";

/** The commands that take a reason, each with its flags. */
const COMMANDS = [
  ["cancel"],
  ["terminate", "recursive"],
  ["rewind", "force"],
  ["suspend"],
  ["resume"],
] as const;

export const commandRoutes = new Hono<CallEnv>()
  .post("/instances/:id/raiseevent/:event", async ({ env: call, req, var: { runId } }) => {
    // A link may be another service's webhook, which adds parameters of its own. The link's token vouches for the rest.
    if (runId === undefined) call.query.allowOnly();
    const { id, event } = req.param();
    const client = await call.client();
    try {
      await client.raiseEvent(id, event, await readEventData(req.raw), { runId });
    } catch (error) {
      if (!isRefusal(error, "invalid")) throw error;
      // A missing or finished instance is reported ahead of a bad body.
      const status = await client.status(id, { input: false, output: false, runId });
      if (!status) return emptyResponse(404);
      if (isFinal(status.runtimeStatus)) return emptyResponse(410);
      throw error;
    }
    return emptyResponse(202);
  })
  .delete("/instances/:id", async (context) => {
    const { env: call, req } = context;
    await checkPurge(call, "recursive");
    const options = commandOptions(context, ["recursive"]);
    return purgedResponse(await (await call.client()).purge(req.param("id"), options));
  })
  .delete("/instances", async ({ env: call }) => {
    await checkPurge(call, ...FILTER_PARAMETERS);
    const filter = instanceFilter(call.query);
    if (filter.createdFrom === undefined) {
      return Response.json("A purge needs the createdTimeFrom query parameter.", { status: 400 });
    }
    return purgedResponse(await (await call.client()).purgeMany(filter));
  });

for (const [command, ...flags] of COMMANDS) {
  commandRoutes.post(`/instances/:id/${command}`, async (context) => {
    const { env: call, req } = context;
    call.query.allowOnly("reason", ...flags);
    const options = commandOptions(context, flags);
    await (await call.client())[command](req.param("id"), call.query.text("reason"), options);
    return emptyResponse(202);
  });
}

/** Any part of a purge that was passed over could be what the caller meant to spare instances with. */
async function checkPurge({ query, request }: Call, ...parameters: readonly string[]): Promise<void> {
  query.allowOnly(...parameters);
  query.refuseEmptyValues();
  if (!/^\s*(\{\s*\}|null)?\s*$/.test(await readText(request)))
    throw new RequestError("invalid", "A purge takes its parameters in the query string, not in a body.");
}

async function readEventData(request: Request): Promise<string> {
  if (!hasJsonType(request))
    throw new RequestError("invalid", "An event's Content-Type must be application/json.");
  const data = await readJson(request);
  if (data === undefined) throw new RequestError("invalid", "Invalid JSON content: send null for no data.");
  return data;
}

/** A link is held to its run, and may set no flag. */
function commandOptions(context: Context<CallEnv>, flags: readonly string[]): OnRun {
  const set = flags.filter((name) => context.env.query.flag(name));
  for (const name of set) requireHubKey(context, name);
  return { runId: context.var.runId, ...Object.fromEntries(flags.map((name) => [name, set.includes(name)])) };
}

function purgedResponse(instancesDeleted: number): Response {
  return instancesDeleted === 0 ? emptyResponse(404) : Response.json({ instancesDeleted });
}
