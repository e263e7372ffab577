import { RequestError } from "../api/request-error";
import type { RestartRequest, StartRequest } from "./hub-requests";
import { notFound } from "./refusals";
import type { InstanceStatus } from "./statuses";

/** The start that repeats `source`. With `runId`, it may replace only that run. */
export function restartOf(
  sourceInstanceId: string,
  source: InstanceStatus | undefined,
  request: RestartRequest,
  runId: string | undefined,
): StartRequest {
  if (!source) throw new RequestError("invalid", notFound(sourceInstanceId).message);
  const { name, input, timeoutMs, tags } = source;
  const replacesRunId = request.instanceId === sourceInstanceId ? runId : undefined;
  return { ...request, name, input, timeoutMs, tags, sourceInstanceId, replacesRunId };
}
