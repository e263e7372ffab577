import { type Cookie, HttpRequest, HttpResponse, type HttpResponseInit } from "@azure/functions";
import type { InvocationRequest } from "../core/core-api";
import { isChunked } from "./lost-body";
import { paramsOf, type RequestParts } from "./params";

/** Statuses whose response may not have a body. */
const BODILESS = [204, 205, 304];
/** The server frames the body it really sends. */
const FRAMING_HEADERS = ["connection", "content-length", "keep-alive", "transfer-encoding"];

const finiteBodies = new WeakSet<object>();

export function toHttpRequest(parts: RequestParts): HttpRequest {
  const { method, url, headers, body } = parts;
  // A chunked body that was empty must not look like one that was lost.
  const hasBody = body && (body.length > 0 || isChunked(headers["transfer-encoding"]));
  const data = hasBody && !["GET", "HEAD"].includes(method) ? { bytes: body } : undefined;
  return new HttpRequest({ method, url, headers, params: paramsOf(parts), body: data });
}

export function traceContextOf(headers: Headers): InvocationRequest["traceContext"] {
  const traceParent = headers.get("traceparent");
  return traceParent ? { traceParent, traceState: headers.get("tracestate") ?? undefined } : undefined;
}

/** Takes what an HTTP function returned. A body that is a stream stays one. */
export function toWebResponse(returned: unknown): Response {
  if (returned === undefined || returned === null) return new Response(null, { status: 204 });
  if (typeof returned !== "object") {
    throw new TypeError(
      "An HTTP function must return an object with any of status, headers, body and cookies.",
    );
  }
  const response =
    returned instanceof HttpResponse ? returned : new HttpResponse(returned as HttpResponseInit);
  const headers = new Headers(response.headers);
  for (const name of FRAMING_HEADERS) headers.delete(name);
  for (const cookie of response.cookies) headers.append("set-cookie", formatCookie(cookie));
  const body = BODILESS.includes(response.status) ? null : response.body;
  if (body && response.headers.has("content-length")) finiteBodies.add(body);
  return new Response(body, { status: response.status, headers });
}

/** Whether the function gave a Content-Length, which shows that its stream will end. */
export function willEnd({ body }: Response): boolean {
  return body !== null && finiteBodies.has(body);
}

function formatCookie({
  name,
  value,
  expires,
  maxAge,
  domain,
  path,
  sameSite,
  secure,
  httpOnly,
}: Cookie): string {
  const attributes = {
    Expires: expires === undefined ? undefined : new Date(expires).toUTCString(),
    "Max-Age": maxAge,
    Domain: domain,
    Path: path ?? "/",
    SameSite: sameSite,
  };
  return [
    `${encodeURIComponent(name)}=${encodeURIComponent(value)}`,
    ...Object.entries(attributes)
      .filter(([, setting]) => setting !== undefined)
      .map(([attribute, setting]) => `${attribute}=${String(setting).replaceAll(";", "%3B")}`),
    ...(secure ? ["Secure"] : []),
    ...(httpOnly ? ["HttpOnly"] : []),
  ].join("; ");
}

export function refusal(status: number, message: string): Response {
  return Response.json({ Message: message }, { status });
}
