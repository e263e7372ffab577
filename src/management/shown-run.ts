import type { Context } from "hono";
import { RequestError } from "../api/request-error";
import { isRefusal } from "../client/refusals";
import type { CallEnv } from "./call";

/** What a route about one run allows beside its own parameters. A link names its run already. */
export function runParameters(context: Context<CallEnv>): string[] {
  return context.var.runId === undefined ? ["runId"] : [];
}

/**
 * Gives `act` the run that the caller means, if a link or the `runId` parameter names one. With the parameter, the
 * refusal says so if another run has the id. A link's holder learns nothing of other runs.
 */
export async function onNamedRun<Result>(
  context: Context<CallEnv>,
  instanceId: string,
  act: (runId: string | undefined) => Promise<Result>,
): Promise<Result> {
  const call = context.env;
  if (context.var.runId !== undefined) return act(context.var.runId);
  const runId = call.query.filledText("runId");
  try {
    return await act(runId);
  } catch (error) {
    // A restart reports a missing source as invalid.
    if (runId === undefined || !(isRefusal(error, "notFound") || isRefusal(error, "invalid"))) throw error;
    const current = await (await call.client()).status(instanceId, { input: false, output: false });
    if (!current || current.runId === runId) throw error;
    throw new RequestError("conflict", `Another run now has the ID '${instanceId}', and was left as it is.`);
  }
}
