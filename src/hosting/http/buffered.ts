import type { HttpRequest } from "@azure/functions";

const buffered = new WeakSet<HttpRequest>();

/** For a request that the host did not relay as it came. The host takes the response to such a one only whole. */
export function noteBuffered(request: HttpRequest): void {
  buffered.add(request);
}

export function isBuffered(request: HttpRequest): boolean {
  return buffered.has(request);
}
