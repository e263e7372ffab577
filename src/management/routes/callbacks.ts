import { type Context, Hono } from "hono";
import { RequestError } from "../../api/request-error";
import type { CallbackOutcome } from "../../client/hub-callbacks";
import { CALLBACK_ROUTE, instanceOfCallback } from "../../model/callback-url";
import { MAX_UPDATE_BYTES } from "../../model/updates";
import { readBody } from "../../system/read-body";
import { checkedJson, decodeText } from "../bodies";
import type { CallEnv } from "../call";
import { confirmationPage, noticePage } from "../callback-page";

/** Senders of webhooks commonly give up after ten seconds. */
const WAIT_MS = 8000;
const JSON_TYPE = /^application\/([\w.-]+\+)?json\s*(;|$)/i;
const FORM_TYPE = /^(application\/x-www-form-urlencoded|multipart\/form-data)\s*(;|$)/i;

const NOTICES: Record<CallbackOutcome, readonly [status: number, title: string, text: string]> = {
  accepted: [200, "Thank you", "Your answer has been accepted."],
  stored: [
    202,
    "Received",
    "Your answer is stored, but not yet accepted. Though it came in time, it can still lose to the link's expiry " +
      "or to another answer. Open the link again later to see whether it was used.",
  ],
  unknown: [404, "Unknown link", "This link is not known. Check that all of it was copied."],
  used: [409, "Already used", "This link has been used already."],
  expired: [410, "Expired", "This link has expired."],
  finished: [410, "No longer needed", "What this link was for has finished."],
};

/** Open to anyone, since the token is the key. A callback is always on the app's own hub, whatever the query says. */
export const callbackRoutes = new Hono<CallEnv>()
  // Mail scanners follow links, so this changes nothing.
  .get(CALLBACK_ROUTE, async ({ env: { setup }, req }) => {
    const instanceId = instanceOfCallback(req.param());
    if (instanceId === undefined) return noticePage(...NOTICES.unknown);
    const state = await (await setup.open(setup.hub)).updates.callbacks.state(instanceId, req.param("token"));
    return state === "open" ? confirmationPage(new URL(req.url).searchParams) : noticePage(...NOTICES[state]);
  })
  .post(CALLBACK_ROUTE, async (context) => {
    const { env: call, req } = context;
    const instanceId = instanceOfCallback(req.param());
    if (instanceId === undefined) return notice(context, "unknown");
    const value = await readValue(req.raw);
    const { callbacks } = (await call.setup.open(call.setup.hub)).updates;
    return notice(context, await callbacks.settle(instanceId, req.param("token"), value, WAIT_MS));
  });

function notice({ req }: Context<CallEnv>, outcome: CallbackOutcome): Promise<Response> | Response {
  const [status, title, text] = NOTICES[outcome];
  if (req.header("accept")?.includes("text/html")) return noticePage(status, title, text);
  return Response.json({ outcome, Message: text }, { status });
}

/** The task's value, as JSON. */
async function readValue(request: Request): Promise<string> {
  const bytes = await readBody(request, MAX_UPDATE_BYTES);
  if (!bytes) throw new RequestError("tooLarge", "A callback's body is larger than the limit of 1 MiB.");
  if (bytes.length === 0) return fieldsJson(new URL(request.url).searchParams);
  const type = request.headers.get("content-type") ?? "";
  if (JSON_TYPE.test(type)) return checkedJson(decodeText(bytes).trim());
  if (!FORM_TYPE.test(type)) return JSON.stringify(decodeText(bytes));
  const reading = new Response(bytes, { headers: { "Content-Type": type } }).formData();
  return fieldsJson(await reading.catch(() => refuse("The form cannot be read.")));
}

/** A name that is repeated gives a list. */
function fieldsJson(fields: Iterable<[string, unknown]>): string {
  const byName = new Map<string, string[]>();
  for (const [name, value] of fields) {
    if (typeof value !== "string") refuse("A callback takes no files.");
    const values = byName.get(name) ?? [];
    byName.set(name, values);
    values.push(value);
  }
  const entries = Array.from(byName, ([name, values]) => [name, values.length === 1 ? values[0] : values]);
  return JSON.stringify(Object.fromEntries(entries));
}

function refuse(message: string): never {
  throw new RequestError("invalid", message);
}
