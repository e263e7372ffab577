import type { IncomingMessage } from "node:http";
import { type OutgoingRequest, send } from "./http-request";

const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 20;
/** These describe the request. Any other header could be a credential. */
const FOR_ANY_ORIGIN = /^(accept(-.+)?|content-(type|encoding|language)|range|user-agent)$/i;
const ABOUT_THE_BODY = /^(content-.+|expect|transfer-encoding)$/i;

/** Follows redirects as `fetch` does, except that `fetch` would hand a header such as `x-api-key` to any origin. */
export async function sendFollowing(first: OutgoingRequest, signal: AbortSignal): Promise<IncomingMessage> {
  let request = first;
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    const response = await send(request, signal);
    const { statusCode = 0, headers } = response;
    if (!REDIRECTS.has(statusCode) || headers.location === undefined) return response;
    response.destroy();
    request = redirected(request, statusCode, headers.location);
  }
  throw new Error(`it was redirected more than ${MAX_REDIRECTS} times`);
}

function redirected(request: OutgoingRequest, status: number, location: string): OutgoingRequest {
  // Headers are read as Latin-1, but servers that do not escape a location write it in UTF-8.
  const url = new URL(Buffer.from(location, "latin1").toString(), request.url);
  if (!/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error("it was redirected to a URL that is not HTTP, or that holds credentials");
  }
  const { method } = request;
  const becomesGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  const isTrusted = [request.url.origin, `https://${request.url.host}`].includes(url.origin);
  const headers = request.headers.filter(
    ([name]) => (isTrusted || FOR_ANY_ORIGIN.test(name)) && !(becomesGet && ABOUT_THE_BODY.test(name)),
  );
  return becomesGet ? { url, headers, method: "GET", body: undefined } : { ...request, url, headers };
}
