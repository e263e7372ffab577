import type { HttpRequest, HttpResponseInit } from "@azure/functions";

// Unless it streams a request, the Functions host passes a body on only if it has a Content-Length.

export const LOST_BODY = {
  status: 411,
  message:
    "The request's body did not arrive, because the Functions host drops a chunked one. " +
    "Send it with a Content-Length header.",
} as const;

const BODY_READERS = ["arrayBuffer", "blob", "clone", "formData", "json", "text"];

export function isChunked(transferEncoding: string | null | undefined): boolean {
  return /chunked/i.test(transferEncoding ?? "");
}

export function isBodyLost({ method, headers, body }: HttpRequest): boolean {
  return body === null && isChunked(headers.get("transfer-encoding")) && !["GET", "HEAD"].includes(method);
}

export function refuseLostBody(): HttpResponseInit {
  return { status: LOST_BODY.status, jsonBody: { Message: LOST_BODY.message } };
}

/** Runs a function that may have no use for the lost body. Gives undefined if it tries to read it, which fails. */
export async function unlessBodyIsRead(
  request: HttpRequest,
  run: () => unknown,
): Promise<{ result: unknown } | undefined> {
  let wasRead = false;
  const read = (): never => {
    wasRead = true;
    throw new Error(LOST_BODY.message);
  };
  Object.defineProperty(request, "body", { get: read });
  for (const name of BODY_READERS) Object.defineProperty(request, name, { value: read });
  try {
    const result = await run();
    return wasRead ? undefined : { result };
  } catch (error) {
    if (wasRead) return undefined;
    throw error;
  }
}
