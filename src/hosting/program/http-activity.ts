import { urlToHttpOptions } from "node:url";
import { fromJson, toJson } from "../../api/values";
import { REQUEST_TIMEOUT_MS } from "../../replay/tasks/http-call";
import { createCredential } from "../../storage/azure/credential";
import { errorText } from "../../system/logger";
import type { ActivityCode } from "../../worker/program";
import { encodeText } from "./charsets";
import { type Header, headerValue, type OutgoingRequest, sendFollowing, withoutHeader } from "./http-request";
import { readResponse } from "./http-response";

interface HttpCall {
  readonly method: string;
  readonly uri: string;
  readonly headers?: Readonly<Record<string, string | string[]>> | null;
  readonly content?: string | null;
  readonly tokenSource?: { readonly resource: string } | null;
}

const credential = createCredential({ kind: "default" });

/** The activity behind `callHttp`. Any answer is a result; only the lack of one is a failure. */
export const httpActivity: ActivityCode = async ({ input, signal: cancelled }) => {
  const call = fromJson(input) as HttpCall;
  const url = new URL(call.uri);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError(`callHttp cannot call a ${url.protocol} URL.`);
  const signal = AbortSignal.any([cancelled, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
  const bearer = call.tokenSource ? await token(call.tokenSource.resource, signal) : undefined;

  const method = call.method.toUpperCase();
  try {
    const response = await sendFollowing(toRequest(call, bearer), signal);
    return toJson(await readResponse(response, method), "The HTTP response");
  } catch (error) {
    const cause: unknown = signal.aborted ? signal.reason : error;
    const { code } = error as NodeJS.ErrnoException;
    // A host with several addresses fails with a code and no message. The query often holds a key.
    const reason = (errorText(cause) || String(code)).replaceAll(url.href, "the URL");
    throw Object.assign(new Error(`${method} ${url.origin}${url.pathname} failed: ${reason}`), { code });
  }
};

function toRequest(call: HttpCall, bearer: string | undefined): OutgoingRequest {
  // A key that was read from a file tends to end with a line break.
  let headers = Object.entries(call.headers ?? {}).flatMap(([name, values]) =>
    [values].flat().map((value: unknown): Header => [name, String(value).trim()]),
  );
  const addUnlessGiven = (name: string, value: string): void => {
    if (headerValue(headers, name.toLowerCase()) === undefined) headers.push([name, value]);
  };
  if (bearer) headers = [...withoutHeader(headers, "authorization"), ["Authorization", `Bearer ${bearer}`]];

  // As a header, a URL's credentials come under the rules for redirects.
  const url = new URL(call.uri);
  const { auth } = urlToHttpOptions(url);
  if (auth) addUnlessGiven("Authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
  url.username = url.password = "";

  addUnlessGiven("User-Agent", "Perdure");
  if (call.content) addUnlessGiven("Content-Type", "text/plain;charset=UTF-8");
  const body = call.content ? encodeText(call.content, headerValue(headers, "content-type")) : undefined;
  return { url, method: call.method.toUpperCase(), headers, body };
}

async function token(resource: string, abortSignal: AbortSignal): Promise<string> {
  const scope = resource.replace(/(\/(\.default)?)?$/, "/.default");
  return (await credential.getToken(scope, { abortSignal })).token;
}
