import assert from "node:assert/strict";
import { test } from "node:test";
import { durableFunctions } from "#src/registration/registry";
import { HubClient } from "#src/client/hub-client";
import { createProgram } from "#src/hosting/program/create-program";
import { openHub } from "#src/store/open-hub";
import { observe } from "#src/observability/observe";
import { silentLogger } from "#src/system/logger";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { eventually } from "../support/app-process.mjs";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";
import "./app.mjs";
import { startTopic } from "./topic.mjs";

const HOUR = 3_600_000;

/** Requests are real, while pauses and the brief waits pass only when the test moves the clock. */
async function notifyingHub(eventGrid, answer, envFor = () => ({ TopicKey: "s3cret" })) {
  const topic = await startTopic(answer);
  const env = envFor(topic.settings);
  const world = createVirtualWorld();
  const { clock } = world;
  const notifications = { eventGrid: { ...topic.settings, ...eventGrid } };
  const settings = settingsFrom({ hubName: "Shop", extendedSessionsEnabled: false, notifications }, { env });
  const warnings = [];
  const logger = { ...silentLogger, warn: (message, fields) => warnings.push({ message, ...fields }) };
  const hub = await clock.run(openHub({ ...world.spawn({ logger }), settings }));
  const { program, notifier } = observe(hub, createProgram(durableFunctions, { logger }), { env });
  await clock.run(new Worker(hub, program, { ownership: createOwnership(hub) }).start());
  const client = new HubClient(hub);
  const end = (instanceId) => clock.run(client.waitForEnd(instanceId, { timeoutMs: HOUR }));
  const run = async (name) => end(await clock.run(client.start({ name, instanceId: `${name}-1` })));
  return { topic, clock, client, notifier, warnings, run, end };
}

const ONLY_COMPLETED = { publishEventTypes: ["Completed"], publishRetryInterval: "00:01:00" };

test("each start and end is posted once, in Durable Functions' form", async () => {
  const { topic, clock, client, notifier, run, end } = await notifyingHub();
  await run("hello");
  await run("failing");
  await clock.run(client.signalEntity({ name: "counter", key: "k" }, "add"));
  await clock.run(client.start({ name: "waiting", instanceId: "w" }));
  await clock.run(client.terminate("w", "Not needed"));
  await end("w");
  await clock.run(client.start({ name: "waiting", instanceId: "c" }));
  await clock.run(client.cancel("c", "No stock"));
  await end("c");
  await notifier.flush();

  const events = topic.requests.map(({ events: [only] }) => only);
  assert.deepEqual(
    events.map(({ data, subject }) => `${data.instanceId} ${subject.split("/")[2]}`).toSorted(),
    [
      "c Canceled",
      "c Running",
      "failing-1 Failed",
      "failing-1 Running",
      "hello-1 Completed",
      "hello-1 Running",
      "w Running",
      "w Terminated",
    ],
  );
  assert.match(events.find(({ data }) => data.runtimeStatus === "Failed").data.reason, /Out of stock/);
  assert.equal(events.find(({ data }) => data.runtimeStatus === "Canceled").data.reason, "No stock");
  const { id, eventTime, ...rest } = events.find(({ data }) => data.runtimeStatus === "Terminated");
  assert.deepEqual(rest, {
    subject: "durable/orchestrator/Terminated",
    eventType: "orchestratorEvent",
    dataVersion: "1.0",
    data: {
      hubName: "Shop",
      functionName: "waiting",
      instanceId: "w",
      reason: "Not needed",
      runtimeStatus: "Terminated",
    },
  });
  assert.equal(events.filter((event) => event.id === id).length, 1);
  assert.ok(Math.abs(Date.parse(eventTime) - clock.now()) < 60_000);
  assert.equal(topic.requests[0].headers["aeg-sas-key"], "s3cret");
});

for (const [what, answer, settings, tries, isLost] of [
  ["nothing is retried by default", () => 503, {}, 1, true],
  ["503 is retried as often as asked", () => 503, { publishRetryCount: 2 }, 3, true],
  [
    "a broken connection is retried",
    (count) => (count === 1 ? "drop" : 200),
    { publishRetryCount: 3 },
    2,
    false,
  ],
  ["a listed status is retried", () => 429, { publishRetryCount: 1, publishRetryHttpStatus: [429] }, 2, true],
  ["any other status is not", () => 401, { publishRetryCount: 3, publishRetryHttpStatus: [429] }, 1, true],
  ["a redirect is not followed", () => 307, {}, 1, true],
]) {
  test(what, async () => {
    const { topic, clock, notifier, warnings, run } = await notifyingHub(
      Object.assign({}, ONLY_COMPLETED, settings),
      answer,
    );
    await run("hello");
    await notifier.flush();
    await clock.advance(50_000);
    await notifier.flush();
    assert.equal(topic.requests.length, 1, "no retry comes before its interval");
    for (let round = 0; round < 4; round++) {
      await clock.advance(60_000);
      await notifier.flush();
    }
    assert.equal(topic.requests.length, tries);
    assert.equal(new Set(topic.requests.map(({ events }) => events[0].id)).size, 1);
    assert.deepEqual(
      warnings.map(({ instanceId }) => instanceId),
      isLost ? ["hello-1"] : [],
    );
    assert.doesNotMatch(JSON.stringify(warnings), /s3cret/);
  });
}

test("a stop gives a waiting retry its last try", async () => {
  const { topic, notifier, run } = await notifyingHub({ ...ONLY_COMPLETED, publishRetryCount: 9 }, () => 503);
  await run("hello");
  await notifier.flush();
  await notifier.stop();
  assert.equal(topic.requests.length, 2);
});

test("a silent topic holds up no instance, and a stop for five seconds", async (t) => {
  const { topic, clock, notifier, warnings, run } = await notifyingHub({}, () => new Promise(() => {}));
  t.after(() => topic.server.closeAllConnections());
  assert.equal((await run("hello")).runtimeStatus, "Completed");
  await eventually(() => topic.requests.length === 2);
  const startedAt = clock.elapsed();
  await clock.run(notifier.stop());
  assert.equal(clock.elapsed() - startedAt, 5000);
  assert.deepEqual(warnings, [{ message: "Stopping with notifications undelivered", count: 2 }]);
});

test("a token that cannot be had is tried again, and then reported", async (t) => {
  // No credential has this name, so none is asked.
  process.env.AZURE_TOKEN_CREDENTIALS = "none";
  t.after(() => delete process.env.AZURE_TOKEN_CREDENTIALS);
  const { clock, notifier, warnings, run } = await notifyingHub(
    { ...ONLY_COMPLETED, publishRetryCount: 1 },
    undefined,
    ({ topicEndpoint }) => ({ EventGrid__topicEndpoint: topicEndpoint.replace("http:", "https:") }),
  );
  assert.equal((await run("hello")).runtimeStatus, "Completed");
  await notifier.flush();
  assert.deepEqual(warnings, []);
  await clock.advance(60_000);
  await eventually(() => warnings.length === 1);
  assert.match(warnings[0].error, /^cannot get a token: .*AZURE_TOKEN_CREDENTIALS/);
});
