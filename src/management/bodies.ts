import { RequestError } from "../api/request-error";
import { MAX_VALUE_BYTES } from "../api/values";
import type { Payload } from "../model/history";
import { errorText } from "../system/logger";
import { readBody } from "../system/read-body";

/** Room for a byte order mark, quotes and a line end around a value of the full size. */
const MAX_BODY_BYTES = MAX_VALUE_BYTES + 16;

export function hasJsonType(request: Request): boolean {
  return /^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "");
}

/** Drops a byte order mark. */
export async function readText(request: Request): Promise<string> {
  // Hono's `bodyLimit` copies the request, which fails for the light requests of its own Node server.
  const bytes = await readBody(request, MAX_BODY_BYTES);
  if (!bytes) throw new RequestError("tooLarge", "The request's body is larger than the limit of 64 MiB.");
  return decodeText(bytes);
}

export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new RequestError("invalid", "The request's body is not UTF-8 text.");
  }
}

/** The body's own text, so that no digit of a long number is lost. Undefined for an empty body. */
export async function readJson(request: Request): Promise<Payload> {
  const text = (await readText(request)).trim();
  return text === "" ? undefined : checkedJson(text);
}

export function checkedJson(text: string): string {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new RequestError("invalid", `Invalid JSON content: ${errorText(error)}`);
  }
  return text;
}
