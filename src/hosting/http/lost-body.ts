import type { HttpRequest, HttpResponseInit } from "@azure/functions";

// Unless it streams a request, the Functions host passes a body on only if it has a Content-Length.

export const LOST_BODY = {
  status: 411,
  message:
    "The request's body did not arrive, because the Functions host drops a chunked one. " +
    "Send it with a Content-Length header.",
} as const;

export function isChunked(transferEncoding: string | null | undefined): boolean {
  return /chunked/i.test(transferEncoding ?? "");
}

export function isBodyLost({ method, headers, body }: HttpRequest): boolean {
  return body === null && isChunked(headers.get("transfer-encoding")) && !["GET", "HEAD"].includes(method);
}

export function refuseLostBody(): HttpResponseInit {
  return { status: LOST_BODY.status, jsonBody: { Message: LOST_BODY.message } };
}
