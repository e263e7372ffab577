// How the Functions host passes an HTTP request on to a worker's own server.
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { pipeline } from "node:stream/promises";

export function proxyHeaders(request, port, invocationId) {
  const { forwarded: _, ...headers } = request.headers;
  return {
    ...headers,
    host: `127.0.0.1:${port}`,
    "x-forwarded-host": request.headers.host,
    "x-forwarded-proto": "http",
    "x-ms-invocation-id": invocationId,
  };
}

/** Streams both ways. When one side hangs up, so does the other. */
export async function relay(request, response, port, headers) {
  const { method, url: path } = request;
  const outgoing = httpRequest({ host: "127.0.0.1", port, method, path, headers });
  response.on("close", () => response.writableFinished || outgoing.destroy());
  const [reply] = await once(request.pipe(outgoing), "response");
  await pipeline(reply, response.writeHead(reply.statusCode, reply.headers));
}
