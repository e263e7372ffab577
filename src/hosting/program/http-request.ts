import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { lazy } from "../../system/lazy";

// `fetch` keeps a browser's rules: it refuses or rewrites some headers, adds others, and blocks some ports.

/** As in .NET, as is the pause after which a body goes although the server has not asked for it. */
const MAX_HEADER_BYTES = 64 * 1024;
const CONTINUE_PAUSE_MS = 1000;
/** Many servers close a connection after 5 idle seconds, Node's own limit, and a POST that meets that cannot be repeated. */
const IDLE_CONNECTION_MS = 2000;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 20;
/** These describe the request. Any other header could be a credential. */
const FOR_ANY_ORIGIN = /^(accept(-.+)?|content-(type|encoding|language)|range|user-agent)$/i;
const ABOUT_THE_BODY = /^(content-.+|expect|transfer-encoding)$/i;

const plain = lazy(() => connectionsOf(http));
const secure = lazy(() => connectionsOf(https));

/** With the global agent's options, such as its certificates and proxy. */
function connectionsOf(transport: typeof http | typeof https): {
  transport: typeof transport;
  agent: http.Agent;
} {
  const { options } = transport.globalAgent as https.Agent;
  return { transport, agent: new transport.Agent({ ...options, timeout: IDLE_CONNECTION_MS }) };
}

/** Its value goes on a line of its own, also if the name is repeated. */
export type Header = readonly [name: string, value: string];

export interface OutgoingRequest {
  readonly url: URL;
  readonly method: string;
  readonly headers: readonly Header[];
  readonly body: Buffer | undefined;
}

export function headerValue(headers: readonly Header[], name: string): string | undefined {
  return headers.find(([given]) => given.toLowerCase() === name)?.[1];
}

export function withoutHeader(headers: readonly Header[], name: string): Header[] {
  return headers.filter(([given]) => given.toLowerCase() !== name);
}

/** Sends one request as it is. Resolves once the response's headers have come. */
function send(outgoing: OutgoingRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const { url, method, body } = outgoing;
  return new Promise((resolve, reject) => {
    const options = { method, headers: wireHeaders(outgoing), signal, maxHeaderSize: MAX_HEADER_BYTES };
    const { transport, agent } = url.protocol === "https:" ? secure() : plain();
    const request = transport.request(url, { ...options, agent });
    let isAnswered = false;
    request.on("response", (response) => {
      isAnswered = true;
      resolve(response);
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      // A server may close an idle connection just as it is used again. Only a read is safe to repeat.
      const wasStale = request.reusedSocket && error.code === "ECONNRESET" && !isAnswered;
      if (wasStale && (method === "GET" || method === "HEAD")) resolve(send(outgoing, signal));
      else reject(error);
    });
    request.on("close", () => reject(new Error("the connection ended without a response")));
    if (request.hasHeader("expect")) sendWhenAsked(request, body);
    else sendBody(request, body);
  });
}

function sendBody(request: ClientRequest, body: Buffer | undefined): void {
  // Given the body in `end`, Node would garble a Content-Disposition that is not ASCII.
  if (body) request.write(body);
  request.end();
}

function sendWhenAsked(request: ClientRequest, body: Buffer | undefined): void {
  // Node writes these early headers in the socket's default encoding, and all others byte for byte.
  request.once("socket", (socket) => {
    socket.setDefaultEncoding("latin1");
    process.nextTick(() => socket.setDefaultEncoding("utf8"));
  });
  const proceed = (): void => {
    stopWaiting();
    sendBody(request, body);
  };
  const pause = setTimeout(proceed, CONTINUE_PAUSE_MS);
  const stopWaiting = (): void => {
    clearTimeout(pause);
    request.off("continue", proceed);
  };
  request.on("continue", proceed).on("close", stopWaiting);
  request.on("response", (response) => {
    stopWaiting();
    // A connection that still owes a body is of no further use.
    if (!request.writableEnded) response.on("close", () => request.destroy());
  });
}

function wireHeaders(request: OutgoingRequest): Record<string, string | string[]> {
  const byName = new Map<string, [name: string, values: string | string[]]>();
  for (const [name, value] of framed(request)) {
    // Node sends a byte for each character, so a value beyond Latin-1 is given as its UTF-8.
    const bytes = /[\u0100-\uffff]/.test(value) ? Buffer.from(value).toString("latin1") : value;
    const earlier = byName.get(name.toLowerCase());
    byName.set(name.toLowerCase(), earlier ? [earlier[0], [earlier[1], bytes].flat()] : [name, bytes]);
  }
  return Object.fromEntries(byName.values());
}

/** Under a wrong length, the server would cut the body short and take the rest for another request. */
function framed({ method, headers, body }: OutgoingRequest): readonly Header[] {
  const others = withoutHeader(headers, "content-length");
  const coding = headerValue(headers, "transfer-encoding");
  if (coding !== undefined) {
    if (/(^|[\s,])chunked$/i.test(coding)) return others;
    throw new Error("its Transfer-Encoding must end with chunked");
  }
  const hasLength = body !== undefined || others.length < headers.length || /^(POST|PUT|PATCH)$/.test(method);
  return hasLength ? [...others, ["Content-Length", String(body?.length ?? 0)]] : others;
}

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
