import { ApiError, refusalOf } from "./errors";
import { parseExactly } from "./exact-json";
import { hubKey, replaceKey } from "./key";
import { type Query, withQuery } from "./paths";

const API_URL = new URL("../", import.meta.url).href;
const CONTINUATION_HEADER = "x-ms-continuation-token";
/** A read of progress may be silent for 20 s, and a purge may wait 60 s for its instance to end. */
const PATIENCE_MS = { read: 30_000, change: 90_000 };

export interface RequestOptions {
  readonly query?: Query;
  /** The body as it was typed, so that no digit of a long number is lost. */
  readonly json?: string;
  readonly idempotencyKey?: string;
  readonly continuation?: string;
  readonly lastEventId?: string;
  readonly signal?: AbortSignal;
}

export interface Answer {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

export interface Part<Body> {
  readonly body: Body;
  readonly continuation: string | undefined;
}

type Method = "GET" | "POST" | "DELETE";

/** Asks the user for the hub's key when the app wants one. Fails with an `ApiError`. */
export async function send(method: Method, path: string, options: RequestOptions = {}): Promise<Answer> {
  for (;;) {
    const key = hubKey.value;
    const answer = await exchange(method, path, options, key);
    if (answer.status < 300) return answer;
    if (answer.status !== 401 && answer.status !== 403) throw refusalOf(answer.status, answer.text);
    await replaceKey(key);
  }
}

/** For a route whose answer may be continued. */
export async function sendForPart<Body>(
  method: Method,
  path: string,
  options: RequestOptions,
): Promise<Part<Body>> {
  const { text, headers } = await send(method, path, options);
  return { body: parseExactly(text) as Body, continuation: headers.get(CONTINUATION_HEADER) || undefined };
}

export async function read<Body>(path: string, options: RequestOptions): Promise<Body> {
  return (await sendForPart<Body>("GET", path, options)).body;
}

export async function* readParts<Body>(path: string, options: RequestOptions): AsyncGenerator<Part<Body>> {
  let { continuation } = options;
  do {
    const part = await sendForPart<Body>("GET", path, { ...options, continuation });
    yield part;
    continuation = part.continuation;
  } while (continuation);
}

/** Gives null if there is no such thing. */
export async function ifFound<Body>(reading: Promise<Body>): Promise<Body | null> {
  try {
    return await reading;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}

async function exchange(
  method: Method,
  path: string,
  options: RequestOptions,
  key: string | null,
): Promise<Answer> {
  const patienceMs = PATIENCE_MS[method === "GET" ? "read" : "change"];
  const timeout = AbortSignal.timeout(patienceMs);
  const request = new Request(API_URL + withQuery(path, options.query), {
    method,
    headers: headersFor(options, key),
    body: options.json || undefined,
    signal: AbortSignal.any(options.signal ? [options.signal, timeout] : [timeout]),
    // Or the browser would hold a read back until an earlier one of the same URL had been answered.
    cache: "no-store",
  });
  try {
    const response = await fetch(request);
    return { status: response.status, headers: response.headers, text: await response.text() };
  } catch {
    const silence = `The app did not answer within ${patienceMs / 1000} s.`;
    throw new ApiError(timeout.aborted ? silence : "The app cannot be reached.", undefined, true);
  }
}

function headersFor(options: RequestOptions, key: string | null): [string, string][] {
  const headers = {
    "content-type": "application/json",
    // A header cannot hold every character that a key can.
    "x-functions-key": key && encodeURIComponent(key),
    "idempotency-key": options.idempotencyKey,
    "last-event-id": options.lastEventId,
    [CONTINUATION_HEADER]: options.continuation,
  };
  return Object.entries(headers).filter((header): header is [string, string] => Boolean(header[1]));
}
