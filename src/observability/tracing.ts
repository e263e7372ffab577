import { type Attributes, context, ROOT_CONTEXT, type Span, SpanKind, trace } from "@opentelemetry/api";
import { CanceledError } from "../api/errors";
import { traceParentOf } from "../client/trace-parent";
import type { Payload } from "../model/history";
import { describeFailure } from "../replay/failures";
import type { Hub } from "../store/hub";
import { growingCache } from "../system/growing-cache";
import type { ActivityCall, ActivityCode, Program } from "../worker/program";
import { contextOf, markFailed, tracer } from "./spans";

// A span must end in the process that began it, and an orchestration outlives processes. So a run has two.
// The first is short, and its id is stored with the run as the parent of all that follows. The second is
// made at the end, and dated back to the start. Both follow commits, which replay never repeats.

export function traceOrchestrations({ events }: Hub): void {
  /** By their `traceparent`. The span of a run whose first commit is refused never ends, and so is never exported. */
  const uncommitted = growingCache<Span>(10_000);

  events.on("starting", ({ instanceId, name, version, createdAt, traceParent }, traceUnder) => {
    const attributes = describe("orchestration", name, instanceId, version);
    const options = { kind: SpanKind.CONSUMER, attributes, startTime: new Date(createdAt) };
    const span = tracer().startSpan(`start_orchestration:${name}`, options, contextOf(traceParent));
    const own = traceParentOf(span);
    // A span that the sampler dropped is stored too, so that the rest of its trace is dropped with it.
    traceUnder(own ?? traceParent);
    if (own && span.isRecording()) uncommitted.set(own, span);
  });

  events.on("committed", ({ instanceId, run, events: recorded }) => {
    uncommitted.get(run.traceParent ?? "")?.end(new Date());
    uncommitted.delete(run.traceParent ?? "");
    for (const event of recorded) {
      if (event.type !== "ExecutionCompleted") continue;
      const attributes = describe("orchestration", run.name, instanceId, run.version);
      const options = { attributes, startTime: new Date(run.createdAt) };
      const span = tracer().startSpan(`orchestration:${run.name}`, options, contextOf(run.traceParent));
      span.setAttribute("durabletask.task.status", event.status);
      if (event.failure) markFailed(span, event.failure);
      span.end(new Date(event.timestamp));
    }
  });
}

/** Gives a program whose activities each run with a span of their own active. */
export function traceActivities(program: Program): Program {
  return {
    ...program,
    activity(name) {
      const code = program.activity(name);
      return code && ((call) => runTraced(name, code, call));
    },
  };
}

function runTraced(name: string, code: ActivityCode, call: ActivityCall): Promise<Payload> {
  const attributes = describe("activity", name, call.instanceId, call.version);
  attributes["durabletask.task.attempt"] = call.attempt;
  const options = { kind: SpanKind.CONSUMER, attributes };
  const span = tracer().startSpan(`activity:${name}`, options, contextOf(call.traceParent));
  const run = (): Promise<Payload> => (span.isRecording() ? runRecorded(span, code, call) : code(call));
  return context.with(trace.setSpan(ROOT_CONTEXT, span), run);
}

async function runRecorded(span: Span, code: ActivityCode, call: ActivityCall): Promise<Payload> {
  const end = (error?: { cause: unknown }): void => {
    if (!span.isRecording()) return;
    if (call.signal.reason instanceof CanceledError) span.setAttribute("durabletask.task.status", "Canceled");
    else if (error) markFailed(span, describeFailure(error.cause));
    span.end();
  };
  // Code that has timed out, or was cancelled, may never return.
  call.signal.addEventListener("abort", () => end({ cause: call.signal.reason }));
  try {
    return await code({ ...call, traceParent: traceParentOf(span) });
  } catch (cause) {
    end({ cause });
    throw cause;
  } finally {
    end();
  }
}

function describe(type: string, name: string, instanceId: string, version: string | undefined): Attributes {
  return {
    "durabletask.type": type,
    "durabletask.task.name": name,
    "durabletask.task.instance_id": instanceId,
    "durabletask.task.version": version,
  };
}
