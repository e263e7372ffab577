import { checkName } from "../../api/arguments";
import type { CallHttpOptions, DurableHttpResponse, TokenSource } from "../../api/http-call";
import { toJson } from "../../api/values";
import type { Scheduler } from "../scheduler";
import { ActivityCall } from "./calls";

export const HTTP_ACTIVITY = "BuiltIn::HttpActivity";
export const REQUEST_TIMEOUT_MS = 240_000;
const NOT_FOR_POLLS = new Set(["x-functions-key", "content-length", "expect", "transfer-encoding"]);

/** The input of the built-in activity. */
export interface HttpCallRequest {
  readonly method: string;
  readonly uri: string;
  readonly headers?: Readonly<Record<string, string | string[]>>;
  readonly content?: string;
  readonly tokenSource?: TokenSource;
}

class HttpResponse implements DurableHttpResponse {
  constructor(
    readonly statusCode: number,
    readonly content: string,
    readonly headers: Record<string, string | string[]>,
  ) {}

  getHeader(name: string): string | string[] | undefined {
    return Object.entries(this.headers).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
  }
}

export class HttpCall extends ActivityCall {
  readonly #polls: boolean;

  constructor({ method, url, body, headers, tokenSource, ...options }: CallHttpOptions) {
    checkName(method, "callHttp's method");
    checkName(url, "callHttp's url");
    const content = typeof body === "string" ? body : toJson(body ?? undefined, "The request's body");
    const request: HttpCallRequest = { method, uri: url, headers, content, tokenSource };
    super(HTTP_ACTIVITY, toJson(request, "The HTTP request"), undefined, REQUEST_TIMEOUT_MS);
    this.#polls = options.enablePolling ?? options.asynchronousPatternEnabled ?? true;
  }

  protected override succeeded(result: unknown, scheduler: Scheduler): void {
    const { statusCode, content, headers } = result as DurableHttpResponse;
    const response = new HttpResponse(statusCode, content, headers ?? {});
    const poll = this.#polls && statusCode === 202 && pollFor(JSON.parse(this.input ?? "{}"), response);
    if (!poll) return this.complete(response, scheduler);
    // From here on the poll is the call, so a rewind never repeats a request that was accepted.
    this.input = JSON.stringify(poll);
    this.previous = undefined;
    this.pause(nextPollAt(response, scheduler), "HTTP poll", scheduler, () => this.attempt(scheduler));
  }
}

function pollFor(request: HttpCallRequest, response: HttpResponse): HttpCallRequest | undefined {
  const location = firstValue(response, "Location");
  if (!location || !URL.canParse(location, request.uri)) return undefined;
  const target = new URL(location, request.uri);
  if (target.protocol !== "https:" && target.protocol !== "http:") return undefined;
  // Any header could be a credential, so another origin gets none.
  if (target.origin !== new URL(request.uri).origin) return { method: "GET", uri: target.href };
  const headers = Object.entries(request.headers ?? {}).filter(
    ([name]) => !NOT_FOR_POLLS.has(name.toLowerCase()),
  );
  return {
    method: "GET",
    uri: target.href,
    headers: Object.fromEntries(headers),
    tokenSource: request.tokenSource,
  };
}

function nextPollAt(response: HttpResponse, { now, options }: Scheduler): number {
  const retryAfter = firstValue(response, "Retry-After")?.trim() ?? "";
  if (/^\d+(\.\d+)?$/.test(retryAfter)) return now + Number(retryAfter) * 1000;
  // A date without its zone would be read differently from one machine to the next.
  const date = retryAfter.endsWith("GMT") ? Date.parse(retryAfter) : NaN;
  return Number.isNaN(date) ? now + options.defaultHttpPollingIntervalMs : Math.max(date, now);
}

function firstValue(response: HttpResponse, header: string): string | undefined {
  return [response.getHeader(header)].flat()[0];
}
