import { RequestError } from "./request-error";
import { toJson } from "./values";

const MAX_EMITTED_BYTES = 256 * 1024;
/** The most that an episode, or an activity, may have emitted and not yet stored. */
export const MAX_UNSTORED_BYTES = 16 * 1024 * 1024;

/** What `emit` stores of a value. Undefined becomes null. */
export function emittedJson(value: unknown): string {
  const json = toJson(value, "An emitted value") ?? "null";
  const bytes = Buffer.byteLength(json);
  if (bytes <= MAX_EMITTED_BYTES) return json;
  throw new RequestError("tooLarge", `An emitted value has ${bytes} bytes of JSON. The limit is 256 KiB.`);
}

/** As it counts against `MAX_UNSTORED_BYTES`. Even the smallest value takes some memory. */
export function unstoredBytes(json: string): number {
  return Buffer.byteLength(json) + 16;
}
