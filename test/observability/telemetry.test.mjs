import assert from "node:assert/strict";
import { before, beforeEach, describe, test } from "node:test";
import { metrics, SpanStatusCode } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { StorageError } from "#src/storage/errors";
import { observedHub } from "./observed-hub.mjs";

const TRACE_ID = "0af7651916cd43dd8448eb211c80319c";
const STARTER = `00-${TRACE_ID}-b7ad6b7169203331-01`;

/** Runs `order` to its end. Gives the trace context that its first activity saw. */
async function runOrder(hub, traceParent, midway) {
  await hub.start("order", "o", { traceParent });
  await hub.clock.advance(60_000);
  await midway?.();
  await hub.run(hub.client.raiseEvent("o", "paid"));
  return JSON.parse((await hub.end("o")).output);
}

test("without an SDK, the starter's trace context reaches activities as it is", async () => {
  for (const traceParent of [STARTER, undefined]) {
    const hub = await observedHub();
    await hub.addWorker();
    assert.equal(await runOrder(hub, traceParent), traceParent ?? null);
  }
});

describe("with a tracing SDK", () => {
  const exporter = new InMemorySpanExporter();
  before(() => new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register());
  beforeEach(() => exporter.reset());

  const named = (name) => exporter.getFinishedSpans().find((span) => span.name === name);
  const traceIds = () => [...new Set(exporter.getFinishedSpans().map((span) => span.spanContext().traceId))];
  function family() {
    const spans = exporter.getFinishedSpans();
    const parentOf = ({ parentSpanContext: parent }) =>
      spans.find((span) => span.spanContext().spanId === parent?.spanId)?.name ?? parent?.spanId;
    return spans.map((span) => `${parentOf(span)} > ${span.name}`).toSorted();
  }
  const ORDER_FAMILY = [
    "activity:lookUp > query",
    "b7ad6b7169203331 > start_orchestration:order",
    "start_orchestration:hello > activity:greet",
    "start_orchestration:hello > orchestration:hello",
    "start_orchestration:order > activity:lookUp",
    "start_orchestration:order > orchestration:order",
    "start_orchestration:order > start_orchestration:hello",
  ];

  for (const [name, settings] of Object.entries({
    "by default": {},
    "with every step replayed and queued": {
      extendedSessionsEnabled: false,
      perdure: { localActivities: false },
    },
  })) {
    test(`one trace, with each span once, outlives its worker ${name}`, async () => {
      const hub = await observedHub({ defaultVersion: "7", ...settings });
      const first = await hub.addWorker();
      const seen = await runOrder(hub, STARTER, () => (first.kill(), hub.addWorker()));

      assert.deepEqual(family(), ORDER_FAMILY);
      assert.deepEqual(traceIds(), [TRACE_ID]);
      assert.equal(seen, `00-${TRACE_ID}-${named("activity:lookUp").spanContext().spanId}-01`);
      const { attributes, duration } = named("orchestration:order");
      assert.deepEqual(attributes, {
        "durabletask.type": "orchestration",
        "durabletask.task.name": "order",
        "durabletask.task.instance_id": "o",
        "durabletask.task.version": "7",
        "durabletask.task.status": "Completed",
      });
      assert.ok(duration[0] >= 60);
    });
  }

  test("a first commit that fails leaves no span behind", async () => {
    const hub = await observedHub();
    let refusals = 0;
    await hub.addWorker({
      intercept: (request, send) =>
        request.operation === "transact" && refusals++ === 0
          ? Promise.reject(new StorageError("unavailable", "Busy"))
          : send(),
    });
    await runOrder(hub, STARTER);
    assert.ok(hub.logs.some(({ error }) => error === "Busy"));
    assert.deepEqual(family(), ORDER_FAMILY);
  });

  test("a start with no trace context, or a garbled one, begins one trace", async () => {
    for (const traceParent of [undefined, "nonsense"]) {
      exporter.reset();
      const hub = await observedHub();
      await hub.addWorker();
      await runOrder(hub, traceParent);
      assert.deepEqual([family().length, traceIds().length], [ORDER_FAMILY.length, 1]);
    }
  });

  test("a trace that is not sampled stays so", async () => {
    const hub = await observedHub();
    await hub.addWorker();
    assert.match(
      await runOrder(hub, STARTER.replace(/01$/, "00")),
      new RegExp(`^00-${TRACE_ID}-\\w{16}-00$`),
    );
    assert.deepEqual(family(), []);
  });

  test("failures and timeouts mark their spans", async () => {
    const hub = await observedHub({}, { host: { functionTimeout: "00:00:30" } });
    await hub.addWorker();
    await hub.end(await hub.start("failing", "f"));
    await hub.end(await hub.start("stuck", "s"));
    assert.deepEqual(named("activity:refuse").status, {
      code: SpanStatusCode.ERROR,
      message: "Out of stock",
    });
    assert.equal(named("activity:hang").attributes["error.type"], "TimeoutError");
    assert.equal(named("orchestration:failing").status.code, SpanStatusCode.ERROR);
  });

  test("a cancellation is no error", async () => {
    const hub = await observedHub();
    await hub.addWorker();
    await hub.cancelWork("w");
    for (const { status, attributes } of [named("activity:heed"), named("orchestration:working")])
      assert.deepEqual(
        [status.code, attributes["durabletask.task.status"]],
        [SpanStatusCode.UNSET, "Canceled"],
      );
  });

  test("distributedTracingEnabled false leaves only the app's own spans", async () => {
    const hub = await observedHub({ tracing: { distributedTracingEnabled: false } });
    await hub.addWorker();
    await runOrder(hub, STARTER);
    assert.deepEqual(family(), ["undefined > query"]);
  });
});

describe("with a metrics SDK", () => {
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })();
  before(() => metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] })));

  async function points(hubName, metric) {
    const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics;
    const found = scope.metrics.find(({ descriptor }) => descriptor.name === metric);
    return (found?.dataPoints ?? []).filter(({ attributes }) => attributes["durabletask.hub"] === hubName);
  }

  test("episodes, activities, ends and failures are counted by name", async () => {
    const hub = await observedHub({ hubName: "Counted", extendedSessionsEnabled: false });
    await hub.addWorker();
    for (const name of ["hello", "hello", "failing"]) await hub.end(await hub.start(name));
    const counts = async (metric) =>
      Object.fromEntries(
        (await points("Counted", metric)).map(({ attributes, value }) => [
          attributes["durabletask.task.name"],
          value.count ?? value,
        ]),
      );
    assert.deepEqual(await counts("perdure.episode.duration"), { hello: 4, failing: 2 });
    assert.deepEqual(await counts("perdure.activity.duration"), { greet: 2, refuse: 1 });
    assert.deepEqual(await counts("perdure.orchestration.duration"), { hello: 2, failing: 1 });
    assert.deepEqual(await counts("perdure.failures"), { refuse: 1, failing: 1 });
  });

  test("cancelled work has a status of its own, and is no failure", async () => {
    const hub = await observedHub({ hubName: "Stopped" });
    await hub.addWorker();
    await hub.cancelWork("w");
    for (const metric of ["perdure.activity.duration", "perdure.orchestration.duration"]) {
      const [{ attributes }] = await points("Stopped", metric);
      assert.equal(attributes["durabletask.task.status"], "Canceled");
    }
    assert.deepEqual(await points("Stopped", "perdure.failures"), []);
  });

  test("queue wait is the time that no worker was there, and leaves out a timer's own delay", async () => {
    const hub = await observedHub({
      hubName: "Late",
      storageProvider: { maxQueuePollingInterval: "00:00:05" },
    });
    await hub.start("sleeping", "s");
    await hub.clock.advance(100_000);
    await hub.addWorker();
    await hub.clock.advance(400_000);
    const [{ value }] = await points("Late", "perdure.queue.wait");
    assert.equal(value.count, 2);
    assert.ok(value.max >= 100 && value.max < 110 && value.min < 10, JSON.stringify(value));
  });
});
