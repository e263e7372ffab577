import { type Context, Hono } from "hono";
import { RequestError } from "../../api/request-error";
import { parseTags } from "../../api/tags";
import type { Start } from "../../client/hub-client";
import { runDigest } from "../../client/link-runs";
import { checkStatusHeaders, managementLinks } from "../../client/presentation/links";
import { activeTraceParent } from "../../client/trace-parent";
import { isFinal } from "../../model/instance-record";
import { isFault } from "../../storage/errors";
import { readJson } from "../bodies";
import type { Call, CallEnv } from "../call";
import { jsonResponse } from "../responses";
import { onNamedRun, runParameters } from "../shown-run";
import { statusResponse } from "./status";

/** Azure's front end closes a request that has been silent for this long. */
const LONGEST_WAIT_SECONDS = 230;
const TRACE_PARENT = /^00-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/;
const ANSWER_FLAGS = ["showDetails", "returnInternalServerErrorOnFailure"];

export const startRoutes = new Hono<CallEnv>()
  .post("/orchestrators/:name/:id?", async (context) => {
    const { env: call, req } = context;
    allowParameters(call, "version", "startAt", "timeoutMs", "tag", "onlyIfNew");
    const request = {
      name: req.param("name"),
      instanceId: req.param("id"),
      input: await readJson(req.raw),
      version: call.query.text("version"),
      startAt: call.query.time("startAt"),
      timeoutMs: call.query.count("timeoutMs", Infinity),
      tags: parseTags(call.query.all("tag")),
      onlyIfNew: call.query.flag("onlyIfNew"),
    };
    return startAndAnswer(context, (client, extras) => client.start({ ...request, ...extras }));
  })
  .post("/instances/:id/restart", (context) => {
    const { env: call, req } = context;
    allowParameters(call, "restartWithNewInstanceId", ...runParameters(context));
    const sourceId = req.param("id");
    const instanceId = call.query.flag("restartWithNewInstanceId", true) ? undefined : sourceId;
    return startAndAnswer(context, (client, extras) =>
      onNamedRun(context, sourceId, (runId) =>
        client.restart(sourceId, { instanceId, ...extras }, { runId }),
      ),
    );
  })
  .post("/instances/:id/restartwithoptions", (context) => {
    const { env: call, req } = context;
    allowParameters(call, "newInstanceId", "version", "runId");
    const sourceId = req.param("id");
    const target = { instanceId: call.query.text("newInstanceId"), version: call.query.text("version") };
    if (target.instanceId === undefined) throw new RequestError("invalid", "newInstanceId is required.");
    return startAndAnswer(context, (client, extras) =>
      onNamedRun(context, sourceId, (runId) => client.restart(sourceId, { ...target, ...extras }, { runId })),
    );
  });

function allowParameters({ query }: Call, ...own: readonly string[]): void {
  query.allowOnly(...own, "timeout", "pollingInterval", ...ANSWER_FLAGS);
}

async function startAndAnswer(context: Context<CallEnv>, start: Start): Promise<Response> {
  const call = context.env;
  // A refusal must start nothing, so all that shapes the answer is read first.
  const timeout = call.query.number("timeout", LONGEST_WAIT_SECONDS) ?? 0;
  const interval = call.query.number("pollingInterval", timeout) || 1;
  for (const flag of ANSWER_FLAGS) call.query.flag(flag);
  const client = await call.client();
  let runId = "";
  const instanceId = await start(client, {
    idempotencyKey: call.idempotencyKey,
    traceParent: traceParent(call),
    onStarted: (id) => (runId = id),
  });
  if (timeout > 0) {
    const wait = {
      timeoutMs: timeout * 1000,
      intervalMs: interval * 1000,
      signal: call.request.signal,
      runId,
    };
    // The start stands even if its run has since been replaced or purged, or cannot be read, so that is no error.
    const status = await client.waitForEnd(instanceId, wait).catch((error: unknown) => {
      if (!(error instanceof RequestError || isFault(error, "unavailable"))) throw error;
    });
    if (status?.runtimeStatus === "Completed") return jsonResponse(200, status.output ?? "null");
    if (status && isFinal(status.runtimeStatus)) return statusResponse(context, status);
  }
  const { setup, origin, hub } = call;
  const run = { by: "digest", digest: runDigest(runId) } as const;
  const links = managementLinks(origin + setup.basePath, await setup.key(), { hub, instanceId, run });
  const { id, statusQueryGetUri } = links;
  // Durable Functions has a rewind link in its client's payload, but not in this one.
  // Whoever holds only a restart link must not gain the means to steer the new run, such as to approve it.
  const shown =
    context.var.scope === "hub" ? { ...links, rewindPostUri: undefined } : { id, statusQueryGetUri };
  return jsonResponse(202, JSON.stringify(shown), checkStatusHeaders(statusQueryGetUri));
}

function traceParent({ request }: Call): string | undefined {
  return activeTraceParent() ?? request.headers.get("traceparent")?.match(TRACE_PARENT)?.[0];
}
