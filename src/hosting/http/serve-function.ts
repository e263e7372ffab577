import { traceHttpFunction } from "../../observability/spans";
import { errorText } from "../../system/logger";
import { readBody } from "../../system/read-body";
import { parseIfJson } from "../bindings/bindings";
import { dataBindingsOf, invoke } from "../core/invoke";
import type { FunctionServices } from "../core/services";
import { refusal, toHttpRequest, toWebResponse, traceContextOf } from "./messages";
import type { RouteMatch } from "./router";

/** The Functions host's limit, which the same app setting changes there and here. */
const DEFAULT_BODY_LIMIT_BYTES = 100 * 1024 * 1024;

interface Call extends RouteMatch {
  readonly url: URL;
  readonly invocationId?: string;
  /** For the function to have in place of the request's own. */
  readonly signal?: AbortSignal;
}

/** Runs an HTTP function on a request that arrived as it was sent, not in an envelope. */
export function serveFunction(request: Request, call: Call, services: FunctionServices): Promise<Response> {
  const run = (): Promise<Response> => respond(request, call, services);
  return services.tracesHttp ? traceHttpFunction(call.route.target.name, request, run) : run();
}

async function respond(
  request: Request,
  { route: { target, template }, params, url, invocationId, signal = request.signal }: Call,
  services: FunctionServices,
): Promise<Response> {
  const limit = Number(process.env.FUNCTIONS_REQUEST_BODY_SIZE_LIMIT) || DEFAULT_BODY_LIMIT_BYTES;
  const body = await readBody(request, limit);
  if (!body) return refusal(413, `The request's body is larger than the limit of ${limit} bytes.`);

  const headers = Object.fromEntries(request.headers);
  const { inputs, outputs } = dataBindingsOf(target);
  const query = Object.fromEntries(url.searchParams);
  const outcome = await invoke(
    target,
    {
      invocationId,
      inputData: [],
      httpRequest: toHttpRequest({
        method: request.method,
        url: url.href,
        headers,
        params,
        paramNames: template.paramNames,
        body,
      }),
      signal,
      traceContext: traceContextOf(request.headers),
      bindingSources:
        inputs.length + outputs.length > 0
          ? [params, query, parseIfJson(new TextDecoder().decode(body)), { query, headers }]
          : undefined,
    },
    services,
  );
  try {
    if (outcome) return toWebResponse(outcome.httpResponse);
  } catch (error) {
    services.logger.error("The function's response is invalid", {
      function: target.name,
      error: errorText(error),
    });
  }
  if (signal.aborted) return refusal(503, errorText(signal.reason));
  // As with the host, the cause stays in the log: it may hold what callers should not see.
  return new Response(null, { status: 500 });
}
