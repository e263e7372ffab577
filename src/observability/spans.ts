import {
  type Context,
  context,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from "@opentelemetry/api";
import type { Failure } from "../model/history";
import { excerpt } from "./excerpt";

const TRACE_PARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;

/** Never the active context, which in a worker belongs to whatever happened to wake it. */
export function contextOf(traceParent: string | undefined): Context {
  const [, traceId = "", spanId = "", flags = ""] = TRACE_PARENT.exec(traceParent ?? "") ?? [];
  const parent = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return isSpanContextValid(parent) ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
}

/** Asked for each time: one kept from start-up would miss an SDK registered through another copy of the API. */
export function tracer(): Tracer {
  return trace.getTracer("perdure");
}

export function markFailed(span: Span, { errorType, errorMessage, stackTrace }: Failure): void {
  const message = excerpt(errorMessage);
  span.setStatus({ code: SpanStatusCode.ERROR, message });
  span.setAttribute("error.type", errorType);
  span.recordException({ name: errorType, message, stack: stackTrace && excerpt(stackTrace) });
}

/** Runs an HTTP function in a span, under that of any HTTP instrumentation, or else under the caller's. */
export function traceHttpFunction(
  name: string,
  { method, headers }: Request,
  respond: () => Promise<Response>,
): Promise<Response> {
  const isNested = trace.getActiveSpan()?.isRecording() ?? false;
  const parent = isNested ? context.active() : contextOf(headers.get("traceparent") ?? undefined);
  const options = {
    kind: isNested ? SpanKind.INTERNAL : SpanKind.SERVER,
    attributes: { "faas.name": name, "faas.trigger": "http", "http.request.method": method },
  };
  return tracer().startActiveSpan(`http:${name}`, options, parent, async (span) => {
    let status = 500;
    try {
      const response = await respond();
      status = response.status;
      return response;
    } finally {
      span.setAttribute("http.response.status_code", status);
      if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
      span.end();
    }
  });
}
