import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { context, trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { EntityId } from "#src/api/entity-id";
import { BASE_URL, eventually, startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const app = await startManagedApp(smallFunctions);
const { client } = app;
after(app.stop);

const LONG_AGO = new Date(0);
const request = { url: "https://shop.example/api/order?code=function-key", headers: new Headers() };
const refusedWith = (status) => ({
  message: new RegExp(
    `^The operation failed with an unexpected status code: ${status}\\. Details: \\{"Message":`,
  ),
});

async function started(name, instanceId, runtimeStatus, options) {
  await client.startNew(name, { instanceId, ...options });
  return app.reaches(instanceId, runtimeStatus);
}

describe("starting", () => {
  test("gives a random id, and the status has dates and parsed values", async () => {
    const instanceId = await client.startNew("greet", { input: "Oslo", version: "2.1" });
    assert.match(instanceId, /^[\da-f]{32}$/);
    const { createdTime, lastUpdatedTime, completedTime, name, ...status } = await app.reaches(
      instanceId,
      "Completed",
    );
    assert.ok(createdTime instanceof Date && createdTime <= lastUpdatedTime && createdTime <= completedTime);
    assert.equal(name.toLowerCase(), "greet");
    assert.deepEqual(status, {
      instanceId,
      version: "2.1",
      runtimeStatus: "Completed",
      input: "Oslo",
      output: "Hello Oslo",
      customStatus: { step: 1 },
      history: undefined,
    });
  });

  test("keeps falsy inputs, and strings that look like JSON", async () => {
    for (const input of [0, false, "", null, '{"a":1}', "12"]) {
      assert.equal(await client.waitForResult(await client.startNew("Echo", { input })), input);
    }
  });

  test("takes a registered orchestration, and a number as the id", async () => {
    const echo = Object.assign(() => {}, { functionName: "Echo" });
    assert.equal(await client.startNew(echo, { instanceId: 1234, input: 5 }), "1234");
    assert.equal(await client.waitForResult(1234), 5);
  });

  test("refuses bad requests in the words of durable-functions", async () => {
    await assert.rejects(client.startNew(""), {
      message: "orchestratorFunctionName must be a valid string.",
    });
    await assert.rejects(client.startNew("Nobody"), refusedWith(400));
    await assert.rejects(client.startNew("Echo", { instanceId: "a/b" }), refusedWith(400));
    await assert.rejects(client.startNew("Echo", { input: 1n }), /cannot be serialised/);
    await assert.rejects(client.startNew("Echo", { startAt: new Date(NaN) }), /startAt must be a valid Date/);
    await client.startNew("Wait", { instanceId: "taken" });
    await assert.rejects(client.startNew("Wait", { instanceId: "taken" }), {
      refusal: "conflict",
      message: /status code: 409.*already exists/,
    });
  });

  test("a delayed start stays Pending until its time", async () => {
    const startAt = new Date(Date.now() + 400);
    const instanceId = await client.startNew("Echo", { startAt });
    const distant = await client.startNew("Echo", { startAt: new Date("2999-01-01") });
    assert.ok((await app.reaches(instanceId, "Completed")).lastUpdatedTime >= startAt);
    const { runtimeStatus, history } = await client.getStatus(distant, { showHistory: true });
    assert.deepEqual([runtimeStatus, history], ["Pending", undefined]);
  });

  test("of many callers of startOrGet one creates the instance, however soon it ends", async () => {
    const start = (input) => client.startOrGet("Echo", { instanceId: "single", input });
    const results = await Promise.all(Array.from({ length: 20 }, (_, index) => start(index)));
    assert.equal(results.filter(({ created }) => created).length, 1);
    assert.equal(
      await client.waitForResult("single"),
      results.findIndex(({ created }) => created),
    );
    assert.deepEqual(await start("late"), { instanceId: "single", created: false });
  });

  test("restart keeps the name and input, under the id that is asked for", async () => {
    const first = await started("Echo", "source", "Completed", { input: [1] });
    const randomId = await client.restart("source");
    assert.notEqual(randomId, "source");
    assert.deepEqual(await client.waitForResult(randomId), [1]);
    assert.equal(await client.restart("source", { newInstanceId: "copy", version: "7" }), "copy");
    assert.equal((await app.reaches("copy", "Completed")).version, "7");
    assert.equal(await client.restart("source", false), "source");
    assert.ok((await app.reaches("source", "Completed")).createdTime > first.createdTime);
    await assert.rejects(client.restart("nobody"), refusedWith(400));
    await assert.rejects(client.restart("source", {}), { message: "newInstanceId must be a valid string." });
  });

  test("restart and waitForResult use a large value itself where the status shows its URL", async (t) => {
    const linking = await startManagedApp(smallFunctions, {
      storageProvider: { fetchLargeMessagesAutomatically: false },
    });
    t.after(linking.stop);
    const input = "x".repeat(100_000);
    const source = await linking.client.startNew("Echo", { input });
    assert.match((await linking.reaches(source, "Completed")).output, /^http/);
    assert.equal(await linking.client.waitForResult(await linking.client.restart(source)), input);
  });

  test("carries the active span's trace, or else the invocation's", async (t) => {
    new NodeTracerProvider().register();
    t.after(() => [trace, context].forEach((global) => global.disable()));
    const invocation = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
    const traced = app.newClient({ traceParent: invocation });
    const storedTrace = async () => (await app.hub.instances.get(await traced.startNew("Wait"))).traceParent;
    assert.equal(await storedTrace(), invocation);
    await trace.getTracer("test").startActiveSpan("starter", async (span) => {
      const { traceId, spanId } = span.spanContext();
      assert.equal(await storedTrace(), `00-${traceId}-${spanId}-01`);
    });
  });

  test("waits for a hub that is still opening", async () => {
    let finishOpening;
    const opened = new Promise((resolve) => (finishOpening = resolve));
    const early = app.newClient({ open: (hub) => opened.then(() => app.open(hub)) });
    const starting = early.startNew("Echo", { input: "early" });
    finishOpening();
    assert.equal(await client.waitForResult(await starting), "early");
  });
});

describe("reading", () => {
  before(async () => {
    await started("Echo", "list-1", "Completed", { version: "1", input: "one" });
    await started("Echo", "list-2", "Completed", { version: "2" });
    await started("Wait", "list-3", "Running", { version: "2" });
    await client.signalEntity(new EntityId("Log", "listed"), "add");
  });

  test("an unknown instance has no status", async () => {
    await assert.rejects(client.getStatus("nobody"), { message: /HTTP 404 response.*nobody/ });
    await assert.rejects(client.waitForResult("nobody"), { message: /HTTP 404 response.*nobody/ });
  });

  test("showHistory and showInput work", async () => {
    await started("Greet", "shown", "Completed", { input: "Lima" });
    const status = await client.getStatus("shown", {
      showHistory: true,
      showHistoryOutput: true,
      showInput: false,
    });
    assert.equal(status.input, null);
    assert.deepEqual(
      status.history.map(({ EventType, Input, Result }) => [EventType, Input, Result]),
      [
        ["ExecutionStarted", undefined, undefined],
        ["TaskCompleted", undefined, "Hello Lima"],
        ["ExecutionCompleted", undefined, "Hello Lima"],
      ],
    );
  });

  test("the status says what the instance waits for", async () => {
    await eventually(async () => assert.match((await client.getStatus("list-3")).waitingFor.join(), /go/));
  });

  test("lists hold dates, and no entities", async () => {
    await eventually(async () =>
      assert.ok((await client.readEntityState(new EntityId("Log", "listed"))).entityExists),
    );
    const all = await client.getStatusAll();
    assert.ok(all.some(({ instanceId }) => instanceId === "list-1"));
    assert.ok(
      all.every(({ instanceId, createdTime }) => !instanceId.startsWith("@") && createdTime instanceof Date),
    );
  });

  test("every filter narrows the list, and time bounds are inclusive", async () => {
    const ids = async (filter) =>
      (await client.getStatusBy({ instanceIdPrefix: "list-", ...filter })).map(
        ({ instanceId }) => instanceId,
      );
    assert.deepEqual(await ids({ runtimeStatus: [] }), ["list-1", "list-2", "list-3"]);
    assert.deepEqual(await ids({ name: "Echo" }), ["list-1", "list-2"]);
    assert.deepEqual(await ids({ version: "2" }), ["list-2", "list-3"]);
    assert.deepEqual(await ids({ runtimeStatus: ["Running", "Failed"] }), ["list-3"]);
    const { createdTime } = await client.getStatus("list-2");
    assert.deepEqual(await ids({ createdTimeFrom: createdTime, createdTimeTo: createdTime }), ["list-2"]);
    await assert.rejects(ids({ runtimeStatus: ["Done"] }), /'Done' is not a runtime status/);
  });

  test("pages join up", async () => {
    const options = { instanceIdPrefix: "list-", pageSize: 2, showOutput: false };
    const first = await client.listInstances(options);
    const second = await client.listInstances({ ...options, continuationToken: first.continuationToken });
    assert.deepEqual(
      [first, second].map(({ items }) =>
        items.map(({ instanceId, input, output }) => [instanceId, input, output]),
      ),
      [
        [
          ["list-1", "one", null],
          ["list-2", null, null],
        ],
        [["list-3", null, null]],
      ],
    );
    assert.equal(second.continuationToken, undefined);
  });

  test("waitForResult fails with the status when there is no result", async () => {
    await assert.rejects(client.waitForResult(await client.startNew("Fail")), {
      name: "NoResultError",
      message: /It is Failed: .*Out of stock/,
    });
    const timedOut = await client
      .waitForResult("list-3", { timeoutInMilliseconds: 10 })
      .catch((error) => error);
    assert.equal(timedOut.status.runtimeStatus, "Running");
    const stop = new AbortController();
    const waiting = client.waitForResult("list-3", { signal: stop.signal });
    stop.abort(new Error("Enough"));
    await assert.rejects(waiting, { message: "Enough" });
  });
});

describe("steering", () => {
  const commands = {
    raiseEvent: (id) => client.raiseEvent(id, "go", 1),
    terminate: (id) => client.terminate(id, "why"),
    suspend: (id) => client.suspend(id, "why"),
    resume: (id) => client.resume(id, "why"),
  };
  for (const [name, command] of Object.entries(commands)) {
    test(`${name} fails on an unknown instance, and does nothing to a finished one`, async () => {
      await assert.rejects(command("nobody"), { message: "No instance with ID 'nobody' found." });
      await started("Echo", `finished-${name}`, "Completed");
      assert.equal(await command(`finished-${name}`), undefined);
    });
  }

  test("event names and reasons may hold any character", async () => {
    const text = "a/b?c#d&e=%20 é";
    const waiting = await client.startNew("Wait", { input: text });
    await client.raiseEvent(waiting, text, { ok: false });
    assert.deepEqual(await client.waitForResult(waiting), { ok: false });
    await started("Wait", "stopped", "Running");
    await client.terminate("stopped", text);
    assert.equal((await app.reaches("stopped", "Terminated")).output, text);
    await assert.rejects(client.raiseEvent(waiting, "", 1), { message: "eventName must be a valid string." });
  });

  test("suspend and resume refuse the state that they would bring about", async () => {
    await started("Wait", "paused", "Running");
    await assert.rejects(client.resume("paused"), refusedWith(409));
    await client.suspend("paused");
    await app.reaches("paused", "Suspended");
    await assert.rejects(client.suspend("paused"), refusedWith(409));
    await client.resume("paused");
    await app.reaches("paused", "Running");
  });

  test("rewind revives only a failed instance", async () => {
    await started("Flaky", "revived", "Failed");
    await client.rewind("revived", "fixed");
    assert.equal((await app.reaches("revived", "Completed")).output, "Second try");
    await assert.rejects(client.rewind("revived"), refusedWith(410));
    await started("Wait", "unrevived", "Running");
    await assert.rejects(client.rewind("unrevived"), refusedWith(409));
    await assert.rejects(client.rewind("nobody"), { message: "No instance with ID 'nobody' found." });
  });

  test("terminate and purge reach children when told to", async () => {
    await client.startNew("Parent", { instanceId: "family" });
    await app.reaches("family-child", "Running");
    await client.terminate("family", "done", { recursive: true });
    await app.reaches("family-child", "Terminated");
    assert.deepEqual(await client.purgeInstanceHistory("family", { recursive: true }), {
      instancesDeleted: 2,
    });
    assert.deepEqual(await client.purgeInstanceHistory("family-child"), { instancesDeleted: 0 });
  });

  test("a filtered purge needs a start time, and never widens its filter", async () => {
    await started("Echo", "purge-done", "Completed");
    await started("Wait", "purge-busy", "Running");
    const purge = (filter) => client.purgeInstanceHistoryBy({ instanceIdPrefix: "purge-", ...filter });
    await assert.rejects(purge({}), refusedWith(400));
    assert.deepEqual(await purge({ createdTimeFrom: LONG_AGO, runtimeStatus: ["Running"] }), {
      instancesDeleted: 0,
    });
    await assert.rejects(purge({ createdTimeFrom: LONG_AGO, createdTimeTo: new Date(NaN) }), /valid Date/);
    assert.deepEqual(await purge({ createdTimeFrom: LONG_AGO }), { instancesDeleted: 1 });
    assert.equal((await client.getStatus("purge-busy")).runtimeStatus, "Running");
  });
});

describe("entities", () => {
  const hasState = (entity, state, where) =>
    eventually(async () =>
      assert.deepEqual((await client.readEntityState(entity, where)).entityState, state),
    );

  test("signals apply in order, and a delayed one not before its time", async () => {
    const log = new EntityId("LOG", "Mixed Case");
    assert.equal((await client.readEntityState(log)).entityExists, false);
    await client.signalEntity(log, "first", 0);
    await client.signalEntity(log);
    const deliverAt = new Date(Date.now() + 300);
    await client.signalEntity(log, "late", 3, { deliverAt });
    await hasState(log, [
      ["first", 0],
      ["", null],
      ["late", 3],
    ]);
    const { items } = await client.listEntities({ name: "Log", fetchState: true });
    const listed = items.find(({ entityId }) => entityId.toString() === log.toString());
    assert.equal(listed.state.length, 3);
    assert.ok(listed.lastOperationTime >= deliverAt);
    await assert.rejects(client.signalEntity(new EntityId("Nobody", "x"), "op"), refusedWith(400));
  });

  test("TaskHubOptions reach another hub", async () => {
    const where = { taskHubName: "Other" };
    const log = new EntityId("Log", "abroad");
    await client.signalEntity(log, "add", 1, where);
    await hasState(log, [["add", 1]], where);
    assert.equal((await client.readEntityState(log)).entityExists, false);

    const other = app.newClient({ hub: { hubName: "Other", connectionName: "AzureWebJobsStorage" } });
    const instanceId = await other.startNew("Wait");
    await client.raiseEvent(instanceId, "go", "from Main", where);
    assert.equal(await other.waitForResult(instanceId), "from Main");
  });
});

describe("HTTP responses", () => {
  test("links are on the request's origin, encode the id, and hold no key", async () => {
    const response = client.createCheckStatusResponse(request, "a b&é");
    const links = await response.json();
    assert.equal(response.status, 202);
    assert.equal(response.headers.get("retry-after"), "10");
    assert.equal(response.headers.get("content-type"), "application/json");
    assert.equal(response.headers.get("location"), links.statusQueryGetUri);
    const instance = "https://shop.example/api/durabletask/instances/a%20b%26%C3%A9";
    const token = new URL(links.statusQueryGetUri).searchParams.get("code");
    const query = `taskHub=Main&connection=AzureWebJobsStorage&code=`;
    const withoutTokens = Object.entries(links).map(([name, url]) => [name, url.replace(/(?<=code=).+/, "")]);
    assert.deepEqual(Object.fromEntries(withoutTokens), {
      id: "a b&é",
      statusQueryGetUri: `${instance}?${query}`,
      sendEventPostUri: `${instance}/raiseEvent/{eventName}?${query}`,
      cancelPostUri: `${instance}/cancel?reason={text}&${query}`,
      terminatePostUri: `${instance}/terminate?reason={text}&${query}`,
      rewindPostUri: `${instance}/rewind?reason={text}&${query}`,
      purgeHistoryDeleteUri: `${instance}?${query}`,
      restartPostUri: `${instance}/restart?${query}`,
      suspendPostUri: `${instance}/suspend?reason={text}&${query}`,
      resumePostUri: `${instance}/resume?reason={text}&${query}`,
    });
    assert.ok(!token.includes(app.hub.format.secret) && token !== "function-key");
    assert.ok(
      client.createHttpManagementPayload("x").statusQueryGetUri.startsWith(`${BASE_URL}/instances/x?`),
    );
    assert.deepEqual(client.uniqueWebhookOrigins, ["http://localhost:7071"]);
  });

  test("waiting gives the output, the status of another end, or the links", async () => {
    async function wait(instanceId, options) {
      const response = await client.waitForCompletionOrCreateCheckStatusResponse(
        request,
        instanceId,
        options,
      );
      return [response.status, await response.json()];
    }
    assert.deepEqual(await wait(await client.startNew("Echo", { input: "out" })), [200, "out"]);
    const [failedCode, failed] = await wait(await client.startNew("Fail"));
    assert.deepEqual([failedCode, failed.runtimeStatus], [500, "Failed"]);

    const slow = await client.startNew("Wait");
    const [slowCode, links] = await wait(slow, {
      timeoutInMilliseconds: 20,
      retryIntervalInMilliseconds: 10,
    });
    assert.deepEqual([slowCode, links.id], [202, slow]);
    await client.terminate(slow, "enough");
    const [stoppedCode, stopped] = await wait(slow);
    assert.deepEqual([stoppedCode, stopped.runtimeStatus, stopped.output], [200, "Terminated", "enough"]);
    await assert.rejects(
      wait(slow, { timeoutInMilliseconds: 500 }),
      /Total timeout 500 \(ms\) should be bigger/,
    );
  });
});
