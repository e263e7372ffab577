import assert from "node:assert/strict";
import { test } from "node:test";
import { observedHub } from "./observed-hub.mjs";

const linesOf = (hub, instanceId) => hub.logs.filter((line) => line.instanceId === instanceId);
const messagesOf = (hub, instanceId) => linesOf(hub, instanceId).map(({ message }) => message);

test("a run logs its start and its end, with sizes in place of values, and nothing for a step", async () => {
  const hub = await observedHub({ defaultVersion: "2", extendedSessionsEnabled: false });
  await hub.addWorker();
  await hub.end(await hub.start("hello", "a", { input: '"Zoë"' }));

  const [started, { durationMs, ...completed }, ...more] = linesOf(hub, "a");
  const shared = { level: "info", instanceId: "a", name: "hello", version: "2" };
  assert.deepEqual(started, { ...shared, message: "Orchestration started", inputBytes: 6 });
  assert.deepEqual(completed, { ...shared, message: "Orchestration completed", outputBytes: 14 });
  assert.ok(durationMs > 0);
  assert.deepEqual(more, []);
});

test("debug adds the steps, and still no values", async () => {
  const hub = await observedHub({}, { logsSteps: true });
  await hub.addWorker();
  await hub.end(await hub.start("hello", "a", { input: '"secret"' }));
  const expected = [
    "Activity completed",
    "Activity scheduled",
    "Orchestration completed",
    "Orchestration started",
  ];
  assert.deepEqual(messagesOf(hub, "a").toSorted(), expected);
  assert.doesNotMatch(JSON.stringify(hub.logs), /secret/);
});

test("traceInputsAndOutputs logs values, cut short", async () => {
  const hub = await observedHub({ tracing: { traceInputsAndOutputs: true } });
  await hub.addWorker();
  await hub.end(await hub.start("hello", "a", { input: '"Ada"' }));
  await hub.end(await hub.start("hello", "b", { input: JSON.stringify("x".repeat(100_000)) }));
  assert.deepEqual(
    linesOf(hub, "a").map(({ input, output }) => input ?? output),
    ['"Ada"', '"Hello, Ada!"'],
  );
  assert.equal(linesOf(hub, "b")[0].input.length, 4001);
});

test("failures name their cause, and a rewind shows", async () => {
  const hub = await observedHub();
  await hub.addWorker();
  await hub.end(await hub.start("failing", "a"));
  await hub.run(hub.client.rewind("a"));
  await hub.end("a");
  const failures = linesOf(hub, "a").filter(({ message }) => message === "Activity failed");
  assert.deepEqual(
    failures.map(({ level, name, attempt, errorType, error }) => [level, name, attempt, errorType, error]),
    [1, 2].map((attempt) => ["warn", "refuse", attempt, "RangeError", "Out of stock"]),
  );
  assert.deepEqual(
    messagesOf(hub, "a").filter((message) => message.startsWith("Orchestration")),
    ["started", "failed", "rewound", "failed"].map((what) => `Orchestration ${what}`),
  );
});

test("interruptions and continueAsNew are logged, and entities are not", async () => {
  const hub = await observedHub();
  await hub.addWorker();
  await hub.run(hub.client.signalEntity({ name: "counter", key: "k" }, "add"));
  await hub.end(await hub.start("twice", "t"));
  await hub.start("waiting", "w");
  for (const request of ["suspend", "resume", "terminate"]) {
    await hub.run(hub.client[request]("w", `to ${request}`));
    await hub.clock.advance(60_000);
  }
  assert.deepEqual(
    messagesOf(hub, "t"),
    ["started", "continued as new", "completed"].map((what) => `Orchestration ${what}`),
  );
  assert.deepEqual(
    linesOf(hub, "w").map(({ reason }) => reason),
    [undefined, "to suspend", "to resume", "to terminate"],
  );
  assert.equal((await hub.run(hub.client.entities.get({ name: "counter", key: "k" }))).state, "1");
  assert.deepEqual(linesOf(hub, "@counter@k"), []);
});

test("a cancellation and a deadline are logged, and only an activity that breaks as it stops has failed", async () => {
  const hub = await observedHub();
  await hub.addWorker();
  const shown = (id) =>
    linesOf(hub, id)
      .slice(1)
      .map(
        ({ level, message, reason, timeoutMs, errorType }) =>
          `${level} ${message}: ${reason ?? timeoutMs ?? errorType}`,
      );
  const [asked, ended] = ["asked to cancel", "canceled"].map(
    (what) => `info Orchestration ${what}: Not needed`,
  );
  for (const name of [undefined, "AbortError", "RangeError"]) await hub.cancelWork(name ?? "plain", name);
  for (const id of ["plain", "AbortError"]) assert.deepEqual(shown(id), [asked, ended]);
  assert.deepEqual(shown("RangeError"), [asked, "warn Activity failed: RangeError", ended]);

  await hub.end(await hub.start("working", "late", { timeoutMs: 60_000 }));
  assert.deepEqual(shown("late"), [
    "info Orchestration reached its deadline: 60000",
    "error Orchestration failed: TimeoutError",
  ]);
});
