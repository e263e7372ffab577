import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { EntityId } from "perdure";
import { HubClient } from "#src/client/hub-client";
import { interceptStorage } from "#src/storage/intercept";
import { openHub } from "#src/store/open-hub";
import { eventually, startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const RETRY = { firstRetryIntervalInMilliseconds: 1, maxNumberOfAttempts: 3 };
const mended = new Set();
let strayCalls = 0;

const orchestrators = {
  ...smallFunctions.orchestrators,
  *Generator(df) {
    const greeting = yield df.callActivity("Hello", df.getInput());
    yield df.callActivityWithRetry("Refuse", RETRY, { greeting });
  },
  async Async(df) {
    const greeting = await df.callActivity("Hello", df.getInput());
    await df.callActivityWithRetry("Refuse", RETRY, { greeting });
  },
  async Approval(df) {
    df.onUpdate("addNote", { handler() {} });
    const timer = df.createTimer(new Date(df.currentUtcDateTime.getTime() + 3_600_000));
    await Promise.race([df.waitForExternalEvent("Approved"), df.waitForExternalEvent("rejected"), timer]);
    timer.cancel();
    await df.callActivity("Hello");
    await df.waitForExternalEvent("shipped");
  },
  async Cancelled(df) {
    try {
      await df.callSubOrchestrator("Wait", "never");
    } finally {
      await df.callActivity("Hello", "clean-up");
    }
  },
  *Saga(df) {
    try {
      yield df.callSubOrchestrator("Charge", df.instanceId, `${df.instanceId}-charge`);
    } catch (error) {
      yield df.callActivity("Hello", "undo");
      throw error;
    }
    yield df.callActivity("Hello", "ship");
  },
  *Charge(df) {
    yield df.callActivity("Refuse", df.getInput());
  },
  *RetriedChild(df) {
    yield df.callSubOrchestratorWithRetry("Fail", { ...RETRY, maxNumberOfAttempts: 2 }, 7, "retried-child");
  },
  *Family(df) {
    yield df.Task.all(
      ["Echo", "Echo", "Echo", "Wait"].map((name, n) => df.callSubOrchestrator(name, "go", `kid-${n}`)),
    );
  },
  *Calls(df) {
    yield df.callEntity(new EntityId("Log", "calls"), "add", { amount: 5 });
    yield df.callHttp({
      method: "POST",
      url: "http://ada:SECRET@127.0.0.1:9/pay?order=7&code=SECRET&api_key=SECRET&sig=SECRET",
      headers: { Authorization: "Basic SECRET", "X-Shop": "SECRET", "Content-Type": "application/json" },
      body: { sku: "tea", password: "SECRET" },
    });
  },
  async Stray(df) {
    await df.callActivity("Hello", "stray");
    await new Promise((resolve) => setTimeout(resolve, 0, strayCalls++));
  },
  *Long(df) {
    yield df.callActivity("Hello", "first");
    const timers = Array.from({ length: 20_000 }, () =>
      df.createTimer(new Date(df.currentUtcDateTime.getTime() + 3_600_000)),
    );
    const go = df.waitForExternalEvent("go");
    yield df.Task.any([
      df.createTimer(df.currentUtcDateTime),
      ...timers.map((timer) => (timer.cancel(), timer)),
      go,
    ]);
    yield df.callSubOrchestrator("Echo", "last", "long-child");
  },
};
const activities = {
  ...smallFunctions.activities,
  Refuse(input) {
    if (!mended.has(input)) throw new Error("Declined");
  },
  "BuiltIn::HttpActivity": () => ({ statusCode: 200, content: "", headers: {} }),
};
const app = await startManagedApp({ ...smallFunctions, orchestrators, activities }, { defaultVersion: "2" });
after(app.stop);

/** The API of another process, which has this code and these settings, and counts what it does. */
async function inspector(code = orchestrators, overrides = {}) {
  const counts = { replays: 0, historyQueries: 0, writes: 0 };
  const storage = interceptStorage(app.hub.storage, ({ resource, operation, writes }, perform) => {
    if (writes) counts.writes++;
    if (operation === "query" && resource.endsWith("History")) counts.historyQueries++;
    return perform();
  });
  const hub = await openHub({
    settings: { ...app.hub.settings, ...overrides },
    system: app.hub.system,
    storage,
  });
  counts.writes = 0;
  const orchestrator = (name) => code[name] && ((df) => (counts.replays++, code[name](df)));
  const client = new HubClient(hub, { orchestrator, entity: () => undefined });
  const call = app.newCaller({ open: async () => client });
  const get = (path, init) => call("GET", `instances/${path}`, init);
  return {
    counts,
    get,
    json: async (path) => (await get(path)).json(),
    input: async (id, step) => {
      const response = await get(`${id}/steps/${step}/input`);
      return [response.headers.get("x-perdure-input-source") ?? response.status, await response.json()];
    },
  };
}
const { get, json, input, counts } = await inspector();

async function started(name, instanceId, status, input) {
  await app.client.startNew(name, { instanceId, input });
  await app.reaches(instanceId, status);
}

describe("steps", { concurrency: 4 }, () => {
  for (const style of ["Generator", "Async"]) {
    test(`of ${style} code have their inputs, and each retry its first attempt`, async () => {
      await started(style, style, "Failed", "Oslo");
      const { steps, unavailable, awaitedEvents } = await json(`${style}/steps`);
      assert.deepEqual([unavailable, awaitedEvents], [undefined, []]);
      assert.deepEqual(steps, [
        { id: 2, firstAttemptId: 1, retryOf: 1 },
        { id: 3, firstAttemptId: 1, attempt: 2, retryOf: 1 },
        { id: 4, firstAttemptId: 1, retryOf: 3 },
        { id: 5, firstAttemptId: 1, attempt: 3, retryOf: 3 },
        { id: 6, firstAttemptId: 1, retryOf: 5 },
      ]);
      assert.deepEqual(await input(style, 0), ["replayed", "Oslo"]);
      assert.deepEqual(await input(style, 5), ["replayed", { greeting: "Hello Oslo" }]);
      assert.equal(counts.writes, 0);
    });
  }

  test("name what is awaited, and are replayed only when the history has grown", async () => {
    const { json, counts, input } = await inspector();
    await started("Approval", "approval", "Running");
    const [first] = await Promise.all([json("approval/steps"), json("approval/steps")]);
    assert.deepEqual([first.awaitedEvents, first.updates], [["Approved", "rejected"], ["addNote"]]);
    const before = { ...counts };
    assert.deepEqual([await json("approval/steps"), counts], [first, before]);

    await app.client.raiseEvent("approval", "approved");
    await eventually(async () => assert.deepEqual((await json("approval/steps")).awaitedEvents, ["shipped"]));
    assert.deepEqual((await json("approval/steps")).steps, [{ id: 0, isCanceled: true }]);
    assert.deepEqual(await input("approval", 1), ["replayed", null]);
    await app.client.terminate("approval");
    await app.reaches("approval", "Terminated");
    const last = await json("approval/steps");
    assert.deepEqual([last.awaitedEvents, last.updates], [[], []]);

    await started("Wait", "approval", "Running", "reused");
    assert.deepEqual((await json("approval/steps")).awaitedEvents, ["reused"]);
  });

  test("follow a cancellation", async () => {
    await started("Cancelled", "cancelled", "Running");
    await app.client.cancel("cancelled");
    await app.reaches("cancelled", "Canceled");
    assert.deepEqual((await json("cancelled/steps")).steps, [{ id: 0, isCanceled: true }]);
    assert.deepEqual(await input("cancelled", 1), ["replayed", "clean-up"]);
  });

  test("follow a rewind, and still have the input of what it abandoned", async () => {
    await started("Saga", "saga", "Failed");
    assert.deepEqual((await json("saga/steps")).steps, []);
    mended.add("saga");
    await app.client.rewind("saga", "Mended", { force: true });
    await app.reaches("saga", "Completed");
    assert.deepEqual((await json("saga/steps")).steps, [
      { id: 2, firstAttemptId: 0, attempt: 2, retryOf: 0 },
    ]);
    assert.deepEqual(await input("saga", 1), ["replayed", "undo"]);
    assert.deepEqual(await input("saga", 3), ["replayed", "ship"]);
    const child = { instanceId: "saga-charge", runtimeStatus: "Completed" };
    assert.deepEqual(await json("saga/children"), [
      { id: 0, ...child },
      { id: 2, ...child },
    ]);
  });

  test("show an entity call, and an HTTP call without its secrets", async () => {
    await started("Calls", "calls", "Completed");
    assert.deepEqual(await input("calls", 0), ["stored", { amount: 5 }]);
    assert.deepEqual((await input("calls", 1))[1], {
      method: "POST",
      uri: "http://[redacted]@127.0.0.1:9/pay?order=7&code=[redacted]&api_key=[redacted]&sig=[redacted]",
      headers: { Authorization: "[redacted]", "X-Shop": "[redacted]", "Content-Type": "application/json" },
      content: '{"sku":"tea","password":"[redacted]"}',
    });
  });

  test("say why the code cannot be replayed, and keep what history knows", async () => {
    await started("Generator", "changed", "Failed", "Lima");
    const changed = {
      *Generator(df) {
        yield df.callActivity("Hello", df.getInput());
        yield df.callActivity("Another");
      },
    };
    const cases = [
      [await inspector({}), /no orchestrator named "Generator"/],
      [
        await inspector(orchestrators, { versionMatchStrategy: "Strict", defaultVersion: "3" }),
        /has version '2'/,
      ],
      [await inspector(changed), /no longer matches its history at action 1 .*activity "Another"\.$/],
    ];
    for (const [other, why] of cases) {
      const { unavailable, steps } = await other.json("changed/steps");
      assert.match(unavailable, why);
      assert.deepEqual(
        steps.map(({ id, retryOf }) => [id, retryOf]),
        [
          [3, 1],
          [5, 3],
        ],
      );
      const [status, { Message }] = await other.input("changed", 1);
      assert.deepEqual([status, Message], [409, unavailable]);
    }
    assert.deepEqual(await cases[2][0].input("changed", 0), ["replayed", "Lima"]);
  });

  test("say when code that was waiting now throws", async () => {
    await started("Wait", "throws-now", "Running");
    const { json } = await inspector({ Wait: () => orchestrators.Fail() });
    assert.match((await json("throws-now/steps")).unavailable, /now throws Error: Out of stock/);
  });

  test("do not repeat what code awaited that was not durable", async () => {
    await started("Stray", "stray", "Failed");
    const before = strayCalls;
    assert.match((await json("stray/steps")).unavailable, /not durable/);
    assert.deepEqual([(await input("stray", 0))[0], strayCalls], [409, before]);
  });

  test("refuse what does not exist, and a link", async () => {
    await started("Greet", "greet", "Completed");
    const answers = [
      ["absent/steps", 404],
      ["absent/children", 404],
      ["greet/steps/1/input", 404],
      ["greet/steps/0/input?executionId=earlier", 404],
      ["greet/steps/-1/input", 400],
      ["@log@calls/steps", 400],
    ];
    for (const [path, status] of answers) assert.equal((await get(path)).status, status, path);
    const { search } = new URL(app.client.createHttpManagementPayload("greet").statusQueryGetUri);
    const deployed = app.newCaller({ localDevelopment: false });
    for (const path of ["steps", "steps/0/input", "children"])
      assert.equal((await deployed("GET", `instances/greet/${path}${search}`)).status, 401);
  });
});

async function allChildren(path) {
  const children = [];
  let token;
  do {
    const response = await get(path, { headers: token && { "x-ms-continuation-token": token } });
    children.push(...(await response.json()));
    token = response.headers.get("x-ms-continuation-token");
  } while (token);
  return children;
}

describe("children", () => {
  test("have their own state, even after the parent has ended", async () => {
    await started("Family", "family", "Running");
    for (const id of ["kid-0", "kid-1", "kid-2"]) await app.reaches(id, "Completed");
    await app.reaches("kid-3", "Running");
    await app.client.terminate("family");
    await app.reaches("family", "Terminated");
    await app.client.purgeInstanceHistory("kid-1");
    await started("Echo", "kid-2", "Completed", "a stranger's");
    const children = await allChildren("family/children?top=3");
    assert.deepEqual(children, [
      { id: 0, instanceId: "kid-0", runtimeStatus: "Completed" },
      { id: 1, instanceId: "kid-1", runtimeStatus: null },
      { id: 2, instanceId: "kid-2", runtimeStatus: null, isReplaced: true },
      { id: 3, instanceId: "kid-3", runtimeStatus: "Running" },
    ]);
    assert.deepEqual(await json("family/children?from=2&top=1"), [children[2]]);
    assert.deepEqual(await input("family", 0), ["stored", "go"]);
    assert.deepEqual(await input("family", 2), ["replayed", "go"]);
  });

  test("that are retried are tied to their first attempt", async () => {
    await started("RetriedChild", "retrier", "Failed");
    assert.deepEqual((await json("retrier/steps")).steps[1], {
      id: 2,
      firstAttemptId: 0,
      attempt: 2,
      retryOf: 0,
    });
    assert.deepEqual(await json("retrier/children"), [
      { id: 0, instanceId: "retried-child", runtimeStatus: null, isReplaced: true },
      { id: 2, instanceId: "retried-child", runtimeStatus: "Failed" },
    ]);
  });

  test("are found past the start of a long history, which is all that is replayed", async () => {
    await app.client.waitForResult(await app.client.startNew("Long", { instanceId: "long" }));
    const { unavailable, length } = await json("long/steps");
    assert.match(unavailable, /Only the start/);
    assert.ok(length <= 20_000);
    assert.deepEqual(await input("long", 0), ["replayed", "first"]);
    const [child, ...others] = await allChildren("long/children");
    assert.deepEqual([child.instanceId, child.runtimeStatus, others], ["long-child", "Completed", []]);
    assert.equal((await input("long", child.id))[0], 409);
  });
});
