import { unescape } from "node:querystring";
import type { Context, MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { LinkedRun } from "../client/hub-requests";
import { claimedRun, type LinkAction, linkToken } from "../client/presentation/links";
import { forwarded } from "../client/presentation/origin";
import { isLoopback } from "../system/machine";
import { isSameSecret } from "../system/secrets";
import type { Call, CallEnv } from "./call";

/** The routes that links lead to. */
export const LINK_ROUTES: readonly (readonly [method: string, path: string, action: LinkAction])[] = [
  ["GET", "/instances/:id", "status"],
  ["GET", "/instances/:id/progress", "status"],
  ["DELETE", "/instances/:id", "purge"],
  ["POST", "/instances/:id/raiseevent/:event", "raiseEvent"],
  ["POST", "/instances/:id/cancel", "cancel"],
  ["POST", "/instances/:id/terminate", "terminate"],
  ["POST", "/instances/:id/suspend", "suspend"],
  ["POST", "/instances/:id/resume", "resume"],
  ["POST", "/instances/:id/rewind", "rewind"],
  ["POST", "/instances/:id/restart", "restart"],
];

/** Admits the holder of a link for this action, and holds the route to the link's run. */
export function acceptLink(action: LinkAction): MiddlewareHandler<CallEnv, "/instances/:id"> {
  return async (context, next) => {
    const call = context.env;
    const instanceId = context.req.param("id");
    const run = await presentedLink(call, instanceId, action);
    if (run) {
      context.set("scope", "link");
      // The status route checks the link against the row that it reads anyway.
      if (action === "status") context.set("link", run);
      else context.set("runId", await (await call.client()).linkedRun(instanceId, run));
    }
    await next();
  };
}

/** Runs before any body is read, and before another hub is opened for a caller without a link. */
export const admit: MiddlewareHandler<CallEnv> = async (context, next) => {
  const call = context.env;
  if (isLocalCaller(call) || (await presentsKey(call))) context.set("scope", "hub");
  if (context.var.scope === undefined) throw refusal(call, "The key is missing or does not open this route.");
  await next();
};

/** For the parameters of a link's route that go beyond its action, or its run. */
export function requireHubKey(context: Context<CallEnv>, parameter: string): void {
  if (context.var.scope !== "hub") throw refusal(context.env, `A link does not allow ${parameter}.`);
}

function refusal(call: Call, why: string): HTTPException {
  const how = "Send the hub's key in the x-functions-key header or as the code parameter.";
  return isKeyless(call)
    ? new HTTPException(403, { message: `Another site's page, or another host name, needs a key. ${how}` })
    : new HTTPException(401, { message: `${why} ${how}` });
}

async function presentsKey(call: Call): Promise<boolean> {
  for (const secret of offeredSecrets(call)) if (isSameSecret(secret, await call.setup.key())) return true;
  return false;
}

async function presentedLink(
  call: Call,
  instanceId: string,
  action: LinkAction,
): Promise<LinkedRun | undefined> {
  for (const token of offeredSecrets(call)) {
    const run = claimedRun(token);
    if (isSameSecret(token, linkToken(await call.setup.key(), { hub: call.hub, instanceId, run }, action)))
      return run;
  }
  return undefined;
}

/** Both places count: a caller that sends its function key with everything must still be able to follow links. */
function offeredSecrets({ request, query }: Call): string[] {
  // Keys are often base64, and a + that the caller did not encode arrives as a space.
  const codes = query.all("code").flatMap((code) => [code, code.replaceAll(" ", "+")]);
  // A header holds only Latin-1 and is trimmed, so a browser encodes the key.
  const header = request.headers.get("x-functions-key") ?? "";
  return [...new Set([header, unescape(header), ...codes])].filter(Boolean);
}

function isKeyless({ setup, hub }: Call): boolean {
  return setup.localDevelopment && (setup.isKeylessOn?.(hub.connectionName) ?? true);
}

/**
 * Any web page can make a browser call localhost. The browser names that page in `Origin` and
 * `Sec-Fetch-Site`, unless the page's own host name now resolves to this machine, and then it shows in `Host`.
 */
function isLocalCaller(call: Call): boolean {
  if (!isKeyless(call)) return false;
  const { request } = call;
  const { headers } = request;
  const hosts = [new URL(request.url).host, headers.get("host"), forwarded(request, "host")].filter(
    (host) => typeof host === "string",
  );
  const origin = headers.get("origin");
  const site = headers.get("sec-fetch-site") ?? "none";
  return (
    hosts.every(isLoopback) &&
    (site === "none" || site === "same-origin") &&
    (origin === null || hosts.some((host) => origin === `http://${host}` || origin === `https://${host}`))
  );
}
