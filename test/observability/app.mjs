import { once } from "node:events";
import { trace } from "@opentelemetry/api";
import { app } from "perdure";

app.activity("greet", { handler: (name) => `Hello, ${name}!` });
app.activity("hang", { handler: () => new Promise(() => {}) });
/** Throws the error that its input names, once it is cancelled. */
app.activity("heed", {
  async handler(name, { signal }) {
    await once(signal, "abort");
    throw name ? Object.assign(new Error("Stopped"), { name }) : signal.reason;
  },
});
app.activity("refuse", {
  handler(text) {
    throw new RangeError(text);
  },
});
/** Makes a span of its own, as an instrumented library would. */
app.activity("lookUp", {
  async handler(_, context) {
    await Promise.resolve();
    trace.getTracer("app").startSpan("query").end();
    return context.traceContext?.traceParent ?? null;
  },
});

app.orchestration("hello", function* ({ df }) {
  return yield df.callActivity("greet", df.getInput());
});
app.orchestration("order", function* ({ df }) {
  const traceParent = yield df.callActivity("lookUp");
  yield df.waitForExternalEvent("paid");
  yield df.callSubOrchestrator("hello", "Ada", `${df.instanceId}:child`);
  return traceParent;
});
app.orchestration("failing", function* ({ df }) {
  yield df.callActivity("refuse", df.getInput() ?? "Out of stock");
});
app.orchestration("saga", function* ({ df }) {
  try {
    yield df.callActivity("refuse", "Declined");
  } finally {
    yield df.callActivity("greet", "and goodbye");
  }
});
app.orchestration("stuck", function* ({ df }) {
  yield df.callActivity("hang");
});
app.orchestration("working", async ({ df }) => df.callActivity("heed", df.getInput()));
app.orchestration("waiting", function* ({ df }) {
  return yield df.waitForExternalEvent("go");
});
app.orchestration("sleeping", function* ({ df }) {
  yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + 300_000));
});
app.orchestration("twice", function* ({ df }) {
  yield df.callActivity("greet", "again");
  if (!df.getInput()) df.continueAsNew(true);
});
app.entity("counter", ({ df }) => {
  if (df.operationName === "fail") throw new RangeError("It only counts.");
  df.setState(df.getState(() => 0) + 1);
});
