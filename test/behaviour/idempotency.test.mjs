import assert from "node:assert/strict";
import { test } from "node:test";
import { app, createClient, EntityId, UnconfirmedError } from "perdure";
import { startStorageProxy } from "../support/storage-proxy.mjs";
import { DAY, is, MINUTE, outage, playOnAzurite, playOnce, SECOND } from "./scenario.mjs";

const once = (name, body) => test(name, () => playOnce(body));
const account = (key) => new EntityId("account", key);

/** Gives how often each activity has run for each input. */
function register() {
  const runs = {};
  const count = (input) => (runs[input] = (runs[input] ?? 0) + 1);
  app.activity("ship", { handler: count });
  app.activity("refuse", { handler: (input) => assert.fail(`Try ${count(input)}`) });
  app.orchestration("order", async ({ df }) => df.callActivity("ship", df.getInput()));
  app.orchestration("broken", async ({ df }) => df.callActivity("refuse", df.getInput()));
  app.orchestration("inbox", async ({ df }) => {
    const seen = [];
    for (let item; (item = await df.waitForExternalEvent("item")) !== "end";) seen.push(item);
    return seen;
  });
  app.entity("account", ({ df }) => {
    if (df.operationName === "add") df.setState(df.getState(() => 0) + df.getInput());
    df.return(df.getState());
  });
  return runs;
}

/** Each prepares a target named `id`, and gives a keyed request and a check that it had one effect. */
const REQUESTS = {
  start: async ({ client }, id, runs) => ({
    send: (by) => by.startNew("order", { input: id, idempotencyKey: id }),
    check: async (started) => assert.deepEqual([await client.waitForResult(started), runs[id]], [1, 1]),
  }),
  async restart({ client, run }, id, runs) {
    await run("order", id, { instanceId: id });
    return {
      send: (by) => by.restart(id, { newInstanceId: id, idempotencyKey: "k" }),
      check: async () => assert.deepEqual([await client.waitForResult(id), runs[id]], [2, 2]),
    };
  },
  async event({ client }, id) {
    await client.startNew("inbox", { instanceId: id });
    return {
      send: (by) => by.raiseEvent(id, "item", 1, { idempotencyKey: "k" }),
      check: async (_, by) => {
        await by.raiseEvent(id, "item", "end");
        assert.deepEqual(await client.waitForResult(id), [1]);
      },
    };
  },
  signal: async ({ state }, id, _, stage) => ({
    send: (by) => by.signalEntity(account(id), "add", 1, { idempotencyKey: "k" }),
    check: async (_, by) => {
      await by.signalEntity(account(id), "add", 100);
      await stage.until(async () => (await state(account(id))) > 99);
      assert.equal(await state(account(id)), 101);
    },
  }),
  async rewind({ fail, reach }, id, runs) {
    await fail("broken", id, { instanceId: id });
    return {
      send: (by) => by.rewind(id, "again", { idempotencyKey: "k" }),
      check: async () => assert.match((await reach(id, "Failed")).output, /Try 2/, runs[id]),
    };
  },
};

for (const [kind, prepare] of Object.entries(REQUESTS)) {
  once(`a keyed ${kind} has one effect, whichever storage call of its first try fails`, async (stage) => {
    const runs = register();
    const worker = await stage.start();
    const other = await stage.start({}, { isWorker: false });
    let fault;
    const intercept = async (request, perform) => {
      if (request.args[0] === "doorbell" || !fault || fault.callsLeft-- !== 0) return perform();
      if (fault.isApplied) await perform();
      throw outage();
    };
    const first = await stage.start({}, { isWorker: false, intercept });
    for (let calls = 0, hasFailed = true; hasFailed; calls++) {
      for (const isApplied of [false, true]) {
        const { send, check } = await prepare(worker, `${calls}-${isApplied}`, runs, stage);
        fault = { callsLeft: calls, isApplied };
        const outcome = await send(first.client).catch((error) => error);
        fault = undefined;
        hasFailed = outcome instanceof Error;
        assert.ok(hasFailed || calls > 1);
        // A restart first reads its source, which can change nothing.
        if (hasFailed && !(kind === "restart" && calls === 0))
          assert.ok(outcome instanceof UnconfirmedError && outcome.mayHaveHappened, outcome);
        const [answer, racing] = await Promise.all([send(other.client), send(worker.client)]);
        assert.equal(racing, answer);
        await stage.sleep(10 * SECOND);
        assert.equal(await send(other.client), answer);
        await check(answer, other.client);
      }
    }
  });
}

test("each keyed request has one effect on Azurite, when the reply to each of its writes is lost", (t) =>
  playOnAzurite(async (stage, azurite) => {
    const proxy = await startStorageProxy(azurite);
    t.after(proxy.stop);
    const { hubName } = stage.mode;
    const runs = register();
    const worker = await stage.start();
    const client = await createClient({ connectionString: proxy.connectionString, hubName });
    for (const [id, prepare] of Object.entries(REQUESTS)) {
      const { send, check } = await prepare(worker, id, runs, stage);
      const dropped = new Set();
      proxy.fault = ({ kind, url }) =>
        (kind === "write" || kind === "send") && !dropped.has(url) && dropped.add(url) && "dropReply";
      const answer = await send(client);
      proxy.fault = undefined;
      assert.ok(dropped.size >= 2);
      assert.equal(await send(client), answer);
      await check(answer, client);
    }
  }));

once("the repeat of an event that was never sent is refused once its run has ended", async (stage) => {
  register();
  const { client, hubClient } = await stage.start();
  const intercept = (request, perform) => (is.controlSend(request) ? Promise.reject(outage()) : perform());
  const failing = await stage.start({}, { isWorker: false, intercept });
  const id = await client.startNew("inbox");
  const raise = (by, item) => by.raiseEvent(id, "item", JSON.stringify(item), { idempotencyKey: item });
  await assert.rejects(raise(failing.hubClient, "lost"), UnconfirmedError);
  await raise(hubClient, "end");
  assert.deepEqual(await client.waitForResult(id), []);
  await raise(hubClient, "end");
  await assert.rejects(raise(hubClient, "lost"), { refusal: "finished" });
});

once("a repeat gets its answer after the run has finished, been replaced or been purged", async (stage) => {
  const runs = register();
  const { client, run } = await stage.start();
  const start = () =>
    client.startNew("order", { input: "a", idempotencyKey: "k", startAt: new Date(stage.clock.now()) });
  const id = await start();
  await client.waitForResult(id);
  const restart = () => client.restart(id, { idempotencyKey: "k" });
  const copy = await restart();
  await client.waitForResult(copy);
  assert.equal(await client.waitForResult(await start()), 1);
  await run("order", "b", { instanceId: id });
  assert.equal(await start(), id);
  await client.purgeInstanceHistory(id);
  assert.deepEqual([await start(), await restart()], [id, copy]);
  await stage.sleep(MINUTE);
  assert.deepEqual(runs, { a: 2, b: 1 });

  await client.startNew("inbox", { instanceId: id });
  await client.raiseEvent(id, "item", "end", { idempotencyKey: "k" });
  await client.waitForResult(id);
  await client.startNew("inbox", { instanceId: id });
  await client.raiseEvent(id, "item", "end", { idempotencyKey: "k" });
  await client.raiseEvent(id, "item", 1);
  await client.raiseEvent(id, "item", "end");
  assert.deepEqual(await client.waitForResult(id), [1]);
});

once("a repeated start leaves alone a child that has taken its id", async (stage) => {
  const runs = register();
  app.orchestration("parent", async ({ df }) => df.callSubOrchestrator("order", "child", "shared"));
  const { run } = await stage.start();
  const start = () => run("order", "keyed", { instanceId: "shared", idempotencyKey: "k" });
  await start();
  await run("parent");
  await assert.rejects(start(), /Another run took the ID/);
  assert.deepEqual(runs, { keyed: 1, child: 1 });
});

once("a key belongs to one request of one target", async (stage) => {
  register();
  const { client, state } = await stage.start();
  const add = (key, amount, idempotencyKey, more) =>
    client.signalEntity(account(key), "add", amount, { idempotencyKey, ...more });
  await add("a", 1, "k");
  await add("b", 2, "k", { deliverAt: new Date(stage.clock.now() + SECOND) });
  await add("b", 2, "k", { deliverAt: new Date(stage.clock.now() + 9 * SECOND) });
  await assert.rejects(add("a", 5, "k"), { refusal: "invalid", message: /another request/ });
  for (const key of ["", " a", "é", "k".repeat(257), 7])
    await assert.rejects(add("a", 5, key), { refusal: "invalid", message: /1 to 256/ });
  await client.startNew("order", { input: "a", idempotencyKey: "k" });
  await assert.rejects(client.startNew("order", { input: "b", idempotencyKey: "k" }), { refusal: "invalid" });
  await stage.sleep(MINUTE);
  assert.deepEqual([await state(account("a")), await state(account("b"))], [1, 2]);
});

once("a key is remembered for six days, and its rows then go", async (stage) => {
  register();
  const afterDays = async (days) => {
    const { client, state, stop, sweep } = await stage.start({}, { skewMs: days * DAY });
    const id = await client.startNew("order", { input: "a", idempotencyKey: "k" });
    await client.signalEntity(account("a"), "add", 1, { idempotencyKey: "k" });
    await stage.sleep(MINUTE);
    await client.purgeInstanceHistory(id);
    await sweep();
    await stop();
    return [id, await state(account("a"))];
  };
  const [id] = await afterDays(0);
  assert.deepEqual(await afterDays(5.9), [id, 1]);
  const [later, balance] = await afterDays(6.1);
  assert.notEqual(later, id);
  assert.equal(balance, 2);

  const rowsLeft = async () =>
    (await stage.storage.table("TestHubNamePerdure").query({ where: [] })).items.filter(({ partitionKey }) =>
      /receipt|keyedRun/.test(partitionKey),
    ).length;
  assert.equal(await rowsLeft(), 4);
  await (await stage.start({}, { skewMs: 14 * DAY })).sweep();
  await stage.until(async () => (await rowsLeft()) === 0, 30 * MINUTE);
});

once(
  "under format 1, an unconfirmed signal can be repeated only while its mark is sure to last",
  async (stage) => {
    register();
    await stage.start({}, { isWorker: false });
    await stage.pretendOldWorker(DAY);
    let isDown = false;
    const intercept = (request, perform) =>
      isDown && is.controlSend(request) ? Promise.reject(outage()) : perform();
    const { state } = await stage.start();
    const { client } = await stage.start({}, { isWorker: false, intercept });
    const add = (amount) =>
      client.signalEntity(account("a"), "add", amount, { idempotencyKey: `k${amount}` });
    isDown = true;
    for (const amount of [1, 10]) await assert.rejects(add(amount), { mayHaveHappened: true });
    isDown = false;
    await add(1);
    for (let minute = 0; minute < 40; minute++) {
      await stage.sleep(MINUTE);
      await client.signalEntity(account("a"), "add", 0);
    }
    await add(1);
    await assert.rejects(add(10), { refusal: "conflict", mayHaveHappened: true });
    await stage.sleep(MINUTE);
    assert.equal(await state(account("a")), 1);
  },
);

once("only a request with a key pays for it", async (stage) => {
  let calls = 0;
  const intercept = (request, perform) => (
    (calls += Number(request.args[0] !== "doorbell" && !request.resource.endsWith("-wake"))),
    perform()
  );
  const { client } = await stage.start({}, { isWorker: false, intercept });
  const costs = async (instanceId, idempotencyKey) => {
    const counts = [];
    for (const send of [
      () => client.startNew("inbox", { instanceId, idempotencyKey }),
      () => client.raiseEvent(instanceId, "item", 1, { idempotencyKey }),
      () => client.signalEntity(account(instanceId), "add", 1, { idempotencyKey }),
    ]) {
      calls = 0;
      await send();
      counts.push(calls);
    }
    return counts;
  };
  await costs("first");
  assert.deepEqual(await costs("plain"), [2, 2, 1]);
  assert.deepEqual(await costs("keyed", "k"), [4, 4, 2]);
});

test("odd ids and keys are kept apart on Azurite", () =>
  playOnAzurite(async (stage) => {
    register();
    const { client, state } = await stage.start();
    const odd = [" ", "a ", "a", ".", "..", "$", "100%", "%24"];
    const large = (id) => id.padStart(50_000, "x");
    await Promise.all(
      odd.map(async (id, index) => {
        await client.startNew("order", { instanceId: id, input: large(id), idempotencyKey: "k" });
        await client.signalEntity({ name: "account", key: id }, "add", index + 1, { idempotencyKey: "k" });
        await client.waitForResult(id);
      }),
    );
    for (const [index, id] of odd.entries()) {
      assert.equal(await stage.until(() => state({ name: "account", key: id })), index + 1);
      assert.equal((await client.getStatus(id)).input, large(id));
      assert.deepEqual(await client.purgeInstanceHistory(id), { instancesDeleted: 1 });
    }
  }));
