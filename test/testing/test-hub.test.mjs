import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createTestHub, StuckError } from "perdure/testing";
import { input, output } from "@azure/functions";
import * as df from "perdure";

const { app, EntityId } = df;
const DAY = 86_400_000;
const timer = ({ df }, ms) => df.createTimer(new Date(df.currentUtcDateTime.getTime() + ms));

const double = app.activity("double", { handler: (n) => n * 2 });
const twice = app.orchestration("twice", function* ({ df }) {
  df.log("starting");
  return yield double(yield double(df.getInput()));
});
const nap = app.orchestration("nap", function* (context) {
  yield timer(context, context.df.getInput());
  return context.df.currentUtcDateTime;
});
const approval = app.orchestration("approval", function* ({ df }) {
  df.setCustomStatus("asked");
  return yield df.waitForExternalEvent("approved");
});
const race = app.orchestration("race", function* (context) {
  const work = double(1);
  return (yield context.df.Task.any([work, timer(context, 60_000)])) === work ? "work" : "timer";
});
app.entity("counter", async ({ df }) => {
  await realSleep(5);
  df.setState(df.getState(() => 0) + df.getInput());
});

test("runs an orchestration and records its calls, history and log", async () => {
  const hub = createTestHub();
  assert.equal(await hub.run(twice, 3, { instanceId: "a" }), 12);
  assert.deepEqual(
    hub.calls(double).map(({ input, result }) => [input, result]),
    [
      [3, 6],
      [6, 12],
    ],
  );
  assert.equal((await hub.history("a")).filter(({ type }) => type === "TaskCompleted").length, 2);
  assert.equal(hub.logs.filter(({ message }) => message === "starting").length, 1);
});

test("traceReplayEvents lets the log through on every replay", async () => {
  const hub = createTestHub({ settings: { tracing: { traceReplayEvents: true } } });
  await hub.run(twice, 3);
  assert.equal(hub.logs.filter(({ message }) => message === "starting").length, 3);
});

test("a 30-day timer passes by itself while a test waits for the result", async () => {
  const hub = createTestHub({ now: new Date("2031-03-01T00:00:00Z") });
  assert.equal(await hub.run(nap, 30 * DAY), "2031-03-31T00:00:00.000Z");
});

test("time stands still until it is advanced", async () => {
  const hub = createTestHub();
  const id = await hub.client.startNew(nap, { input: 30 * DAY });
  await hub.advance({ days: 29, hours: 23, minutes: 59, seconds: 59 });
  assert.equal((await hub.client.getStatus(id)).runtimeStatus, "Running");
  await hub.advance(1000);
  assert.equal((await hub.client.getStatus(id)).runtimeStatus, "Completed");
  await assert.rejects(hub.advance({ day: 1 }), RangeError);
});

test("a request has had its effect when it resolves", async () => {
  const { client } = createTestHub();
  const id = await client.startNew(approval);
  assert.equal((await client.getStatus(id)).customStatus, "asked");
  await client.raiseEvent(id, "approved", true);
  assert.equal((await client.getStatus(id)).output, true);
});

test("the status is current while a short timer is pending", async () => {
  const { client } = createTestHub();
  const id = await client.startNew(nap, { input: 1000 });
  assert.equal((await client.getStatus(id)).runtimeStatus, "Running");
});

test("a replacement holds for its own hub only, and must name an activity", async () => {
  const hub = createTestHub().replace(double, (n) => n + 1);
  assert.deepEqual(await Promise.all([hub.run(twice, 3), createTestHub().run("twice", 3)]), [5, 12]);
  assert.throws(() => hub.replace("dubble", () => 0), /dubble/);
});

test("a failed instance rejects with its cause", async () => {
  const hub = createTestHub().replace(double, () => Promise.reject(new Error("out of numbers")));
  await assert.rejects(hub.run(twice, 1), { name: "NoResultError", message: /out of numbers/ });
  assert.equal(hub.calls()[0].error, "out of numbers");
});

test("time does not run past an activity or entity that does real work", async () => {
  const hub = createTestHub().replace(double, () => realSleep(30));
  assert.equal(await hub.run(race), "work");
  const counter = new EntityId("counter", "a");
  await hub.client.signalEntity(counter, "add", 2);
  await hub.settle();
  assert.equal((await hub.client.readEntityState(counter)).entityState, 2);
});

test("a replacement can take virtual time", async () => {
  const hub = createTestHub();
  hub.replace(double, () => hub.sleep({ minutes: 2 }));
  assert.equal(await hub.run(race), "timer");
});

test("an activity that hangs meets its timeout in real time", async () => {
  app.orchestration("impatient", function* () {
    yield double(1).withTimeout(40);
  });
  const hub = createTestHub().replace(double, () => new Promise(() => {}));
  await assert.rejects(hub.run("impatient"), /did not finish within/);
});

test("a wait that nothing will end fails, naming what is missing", async () => {
  await assert.rejects(createTestHub().run(approval), (error) => {
    assert.ok(error instanceof StuckError);
    assert.match(error.message, /approval instance .* waiting for .*approved/);
    return true;
  });
});

test("it names what each branch of async code lacks, and what a clean-up does", async () => {
  app.orchestration("branching", async ({ df }) =>
    Promise.all(["paid", "packed"].map(async (name) => df.waitForExternalEvent(name))).finally(() =>
      df.waitForExternalEvent("refunded"),
    ),
  );
  const { client } = createTestHub();
  const id = await client.startNew("branching");
  await assert.rejects(client.waitForResult(id), {
    name: "StuckError",
    message: /waiting for event "paid"; event "packed"\./,
  });
  await client.cancel(id);
  await assert.rejects(client.waitForResult(id), { waitingFor: ['event "refunded"'] });
});

test("a wait for code that repeats for ever fails", async () => {
  app.orchestration("eternal", function* (context) {
    yield timer(context, 3 * DAY);
    context.df.continueAsNew();
  });
  await assert.rejects(createTestHub().run("eternal"), { name: "StuckError", message: /repeats for ever/ });
});

test("a wait with a timeout lets that much time pass", async () => {
  const hub = createTestHub();
  const startedAt = hub.now.getTime();
  const id = await hub.client.startNew(approval);
  await assert.rejects(hub.client.waitForResult(id, { timeoutInMilliseconds: DAY }), {
    name: "NoResultError",
  });
  assert.equal(hub.now.getTime() - startedAt, DAY);
});

test("a wait is not called stuck while the test is still advancing time", async () => {
  const hub = createTestHub();
  const result = hub.run(approval, undefined, { instanceId: "a" });
  await hub.advance({ hours: 1 });
  await hub.client.raiseEvent("a", "approved", "late");
  assert.equal(await result, "late");
});

test("code that is not deterministic fails, unless extended sessions are turned on", async () => {
  let runs = 0;
  app.orchestration("fickle", function* (context) {
    yield runs++ === 0 ? double(1) : timer(context, 1000);
    return "done";
  });
  await assert.rejects(createTestHub().run("fickle"), /double/);
  runs = 0;
  assert.equal(await createTestHub({ settings: { extendedSessionsEnabled: true } }).run("fickle"), "done");
});

test("callHttp can be answered, and polls as often as the settings say", async () => {
  app.orchestration("fetcher", function* ({ df }) {
    return (yield df.callHttp({ method: "GET", url: "http://127.0.0.1/job" })).content;
  });
  const settings = { httpSettings: { defaultAsyncRequestSleepTimeMilliseconds: DAY } };
  const hub = createTestHub({ settings });
  const startedAt = hub.now;
  hub.replaceHttp(({ uri }) =>
    uri.endsWith("/job") ? { statusCode: 202, headers: { location: `${uri}/1` } } : { content: "ready" },
  );
  assert.equal(await hub.run("fetcher"), "ready");
  assert.equal(Math.round((hub.now - startedAt) / DAY), 1);
});

test("an activity gets the hub's client, its outputs are kept, and a storage input is refused", async () => {
  const queue = output.storageQueue({ queueName: "results", connection: "Storage" });
  app.activity("relay", {
    extraInputs: [df.input.durableClient()],
    extraOutputs: [queue],
    async handler(_, context) {
      const client = df.getClient(context);
      context.extraOutputs.set(
        queue,
        await client.waitForResult(await client.startNew(nap, { input: 60_000 })),
      );
    },
  });
  app.activity("reader", {
    extraInputs: [input.storageBlob({ path: "a/b", connection: "Storage" })],
    handler() {},
  });
  app.orchestration("caller", function* ({ df }) {
    return yield df.callActivity(df.getInput());
  });
  const hub = createTestHub();
  await hub.run("caller", "relay");
  assert.deepEqual(
    hub.outputs.map(({ value }) => value),
    ["2030-01-01T00:01:00.000Z"],
  );
  await assert.rejects(hub.run("caller", "reader"), /Replace that activity/);
  assert.equal(await hub.replace("reader", () => "text").run("caller", "reader"), "text");
});

test("retention applies as time is advanced", async () => {
  const hub = createTestHub({ settings: { perdure: { retention: "7.00:00:00" } } });
  await hub.run(twice, 1);
  await hub.advance({ days: 6 });
  assert.equal((await hub.client.getStatusAll()).length, 1);
  await hub.advance({ days: 2 });
  assert.deepEqual(await hub.client.getStatusAll(), []);
});

test("a test runner's fake timers do not stop the hub", async (t) => {
  t.mock.timers.enable();
  assert.ok(await createTestHub().run(nap, DAY));
});

test("an activity's links for its caller's id are for its caller's run, though the id has been reused", async () => {
  const hub = createTestHub();
  const statusLink = (client) => client.createHttpManagementPayload("expense").statusQueryGetUri;
  let late;
  const mail = app.activity("mailLink", {
    extraInputs: [df.input.durableClient()],
    handler(_, context) {
      late = async () => {
        await df.getClient(context).getStatus("expense");
        return statusLink(df.getClient(context));
      };
    },
  });
  const expense = app.orchestration("expense", function* () {
    yield mail();
  });
  await hub.run(expense, undefined, { instanceId: "expense" });
  const own = statusLink(hub.client);
  await hub.client.startNew(approval, { instanceId: "expense" });
  assert.notEqual(statusLink(hub.client), own);
  assert.equal(await late(), own);
});
