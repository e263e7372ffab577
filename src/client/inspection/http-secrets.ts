import { isSecret, REDACTED, withoutSecrets } from "../../replay/error-secrets";
import type { HttpCallRequest } from "../../replay/tasks/http-call";

/** Any other header of a request could be a credential. */
const HARMLESS_HEADER =
  /^(accept(-\w+)?|content-\w+|cache-control|if-[\w-]+|idempotency-key|prefer|traceparent|user-agent|x-(correlation|request)-id)$/i;
const USER_IN_URL = /^(\s*\w+:\/\/)[^/?#]*@/;
const QUERY_PARAMETER = /([?&])([^=&#]*)=[^&#]*/g;

/** The input of a `callHttp`, fit to be shown. */
export function withoutHttpSecrets(input: string): string {
  const { method, uri, headers, content, tokenSource } = JSON.parse(input) as HttpCallRequest;
  const shownHeaders = Object.entries(headers ?? {}).map(([name, value]) => [
    name,
    HARMLESS_HEADER.test(name) ? value : REDACTED,
  ]);
  return JSON.stringify({
    method,
    uri: shownUrl(uri),
    headers: headers && Object.fromEntries(shownHeaders),
    content: content && withoutSecrets(content),
    tokenSource,
  });
}

function shownUrl(url: string): string {
  const hideValue = (whole: string, mark: string, name: string): string =>
    /^code$/i.test(name) || isSecret(name, "", "headers") ? `${mark}${name}=${REDACTED}` : whole;
  return withoutSecrets(url.replace(USER_IN_URL, `$1${REDACTED}@`).replace(QUERY_PARAMETER, hideValue));
}
