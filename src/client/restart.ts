import { RequestError } from "../api/request-error";
import type { HubClient } from "./hub-client";
import type { OnRun, StartRequest } from "./hub-requests";
import { notFound } from "./refusals";

type StartExtras = Pick<StartRequest, "traceParent" | "onStarted">;

/** Makes a start or a restart with `extras` in its request, and gives the instance id. */
export type Start = (client: HubClient, extras: StartExtras) => Promise<string>;

export type RestartRequest = Pick<StartRequest, "instanceId" | "version"> & StartExtras;

/** Starts another run with the source's name, input, timeout and tags, and gives its id. */
export async function restartInstance(
  client: HubClient,
  sourceInstanceId: string,
  request: RestartRequest,
  { runId }: OnRun = {},
): Promise<string> {
  const source = await client.status(sourceInstanceId, { output: false, whole: true, runId });
  if (!source) throw new RequestError("invalid", notFound(sourceInstanceId).message);
  const replacesRunId = request.instanceId === sourceInstanceId ? runId : undefined;
  return client.start({
    ...request,
    name: source.name,
    input: source.input,
    timeoutMs: source.timeoutMs,
    tags: source.tags,
    sourceInstanceId,
    replacesRunId,
  });
}
