import { type Context, Hono } from "hono";
import { RequestError } from "../../api/request-error";
import { isRefusal, notFound } from "../../client/refusals";
import { isFinal } from "../../model/instance-record";
import { requireHubKey } from "../access";
import { hasJsonType, readJson, readText } from "../bodies";
import type { Call, CallEnv } from "../call";
import { emptyResponse } from "../responses";
import { onNamedRun, runParameters } from "../shown-run";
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
  .post("/instances/:id/raiseevent/:event", async (context) => {
    const { env: call, req } = context;
    // A link may be another service's webhook, which adds parameters of its own. The link's token vouches for the rest.
    if (context.var.runId === undefined) call.query.allowOnly("runId");
    const { id, event } = req.param();
    const client = await call.client();
    await onNamedRun(context, id, async (runId) => {
      try {
        const options = { runId, idempotencyKey: call.idempotencyKey };
        await client.raiseEvent(id, event, await readEventData(req.raw), options);
      } catch (error) {
        if (!isRefusal(error, "invalid")) throw error;
        // A missing or finished instance is reported ahead of a bad body.
        const status = await client.status(id, { input: false, output: false, runId });
        if (!status) throw notFound(id);
        throw isFinal(status.runtimeStatus) ? new RequestError("finished", error.message) : error;
      }
    });
    return emptyResponse(202);
  })
  .delete("/instances/:id", async (context) => {
    const { env: call, req } = context;
    await checkPurge(call, "recursive", ...runParameters(context));
    const flags = commandFlags(context, ["recursive"]);
    const id = req.param("id");
    return onNamedRun(context, id, async (runId) => {
      const instancesDeleted = await (await call.client()).purge(id, { runId, ...flags });
      if (instancesDeleted === 0) throw notFound(id);
      return purgedResponse(instancesDeleted);
    });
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
    call.query.allowOnly("reason", ...flags, ...runParameters(context));
    const options = { idempotencyKey: call.idempotencyKey, ...commandFlags(context, flags) };
    const id = req.param("id");
    const client = await call.client();
    await onNamedRun(context, id, (runId) =>
      client[command](id, call.query.text("reason"), { runId, ...options }),
    );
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

/** A link may set no flag. */
function commandFlags(context: Context<CallEnv>, flags: readonly string[]): Record<string, boolean> {
  const set = flags.filter((name) => context.env.query.flag(name));
  for (const name of set) requireHubKey(context, name);
  return Object.fromEntries(flags.map((name) => [name, set.includes(name)]));
}

function purgedResponse(instancesDeleted: number): Response {
  return instancesDeleted === 0 ? emptyResponse(404) : Response.json({ instancesDeleted });
}
