import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { failureOf, is, MINUTE, never, range, scenario, SECOND, timer } from "./scenario.mjs";

const A = new EntityId("List", "a");
const B = new EntityId("List", "b");

/** A list of whatever it was sent. */
function registerList(stage) {
  app.entity("list", async ({ df }) => {
    const append = () => df.setState([...df.getState(() => []), df.getInput()]);
    switch (df.operationName) {
      case "append":
        append();
        break;
      case "appendSlowly":
        await stage.sleep(SECOND);
        append();
        break;
      case "appendAndThrow":
        append();
        df.signalEntity(B, "append", "from a failure");
        throw new RangeError("refused");
      case "forward":
        df.signalEntity(B, "append", df.getInput());
        break;
      case "hang":
        append();
        await never();
        break;
      case "delete":
        return df.destructOnExit();
    }
    df.return(df.getState());
  });
  app.orchestration("call", function* ({ df }) {
    return yield df.callEntity(A, ...df.getInput());
  });
}

scenario(
  "signals from a client, an orchestration and an entity apply once, in order",
  async (stage) => {
    registerList(stage);
    app.orchestration("signal", function* ({ df }) {
      for (const n of range(30)) df.signalEntity(A, "forward", n);
      return yield df.callEntity(A, "get");
    });
    const { client, run, state } = await stage.start();
    for (const n of range(30)) await client.signalEntity(A, "append", n);
    await run("signal");
    await stage.sleep(5 * SECOND);
    assert.deepEqual([await state(A), await state(B)], [range(30), range(30)]);
  },
  { shuffleMessages: true },
);

scenario("readEntityState shows a call's effect as soon as the call has returned", async (stage) => {
  registerList(stage);
  const read = app.activity("read", { handler: () => state(A) });
  app.orchestration("check", function* ({ df }) {
    for (const n of range(10)) assert.deepEqual(yield df.callEntity(A, "append", n), yield read());
  });
  const slowStatus = async (request, perform) => (
    is.statusWrite(request) && (await stage.sleep(SECOND)),
    perform()
  );
  const { run, state } = await stage.start({}, { intercept: slowStatus });
  await run("check");
});

for (const [maxEntityOperationBatchSize, batches] of [
  [5000, 1],
  [10, 3],
  [1, 30],
]) {
  scenario(
    `30 operations take ${batches} commits at a batch size of ${maxEntityOperationBatchSize}`,
    async (stage) => {
      registerList(stage);
      const { client, state } = await stage.start({}, { isWorker: false });
      for (const n of range(30)) await client.signalEntity(A, "append", n);
      let commits = 0;
      const count = (request, perform) => ((commits += Number(is.commit(request))), perform());
      await stage.start({ maxEntityOperationBatchSize }, { intercept: count });
      await stage.sleep(10 * SECOND);
      assert.deepEqual([await state(A), commits], [range(30), batches]);
    },
  );
}

scenario(
  "a failed operation is rolled back with its signals, and state set after an await is kept",
  async (stage) => {
    registerList(stage);
    const { client, state } = await stage.start({}, { isWorker: false });
    await client.signalEntity(A, "append", 1);
    await client.signalEntity(A, "appendAndThrow", 10);
    await client.signalEntity(A, "appendSlowly", 2);
    await stage.start();
    await stage.sleep(10 * SECOND);
    assert.deepEqual([await state(A), await state(B)], [[1, 2], undefined]);
    assert.ok(stage.logs.some(({ level, error }) => level === "error" && error === "refused"));
  },
);

scenario("without rollback, a failed operation's effects stay", async (stage) => {
  registerList(stage);
  app.orchestration("refused", function* ({ df }) {
    const { name, message } = yield* failureOf(df.callEntity(A, "appendAndThrow", 1));
    return [name, message];
  });
  const { run, state } = await stage.start({ rollbackEntityOperationsOnExceptions: false });
  assert.deepEqual(await run("refused"), ["RangeError", "refused"]);
  await stage.sleep(5 * SECOND);
  assert.deepEqual([await state(A), await state(B)], [[1], ["from a failure"]]);
});

scenario("functionTimeout fails an entity operation, and the entity carries on", async (stage) => {
  registerList(stage);
  const { run, fail } = await stage.start({}, { host: { functionTimeout: "00:01:00" } });
  assert.match((await fail("call", ["hang", 1])).output, /did not finish within 60 s/);
  assert.deepEqual(await run("call", ["append", 2]), [2]);
});

scenario("an entity can be deleted and made again, and is listed only while it exists", async (stage) => {
  registerList(stage);
  const { client, run } = await stage.start();
  const listed = async () =>
    (await client.listEntities({ name: "LIST", fetchState: true })).items.map(({ entityId, state }) => [
      entityId.key,
      state,
    ]);
  await run("call", ["append", 1]);
  assert.deepEqual(await listed(), [["a", [1]]]);
  await run("call", ["delete"]);
  assert.deepEqual([await listed(), (await client.readEntityState(A)).entityExists], [[], false]);
  assert.deepEqual(await run("call", ["append", 2]), [2]);
});

scenario("a delayed signal waits for its time, and holds up no other", async (stage) => {
  registerList(stage);
  const deliverAt = new Date(stage.clock.now() + 2 * MINUTE);
  app.orchestration("later", function* ({ df }) {
    df.signalEntity(A, "append", "later", { deliverAt });
    yield df.callEntity(A, "append", "now");
  });
  const { client, run, state } = await stage.start();
  await client.signalEntity(A, "append", "later", { deliverAt });
  await client.signalEntity(A, "append", "now");
  await run("later");
  await stage.sleep(deliverAt - stage.clock.now() - SECOND);
  assert.deepEqual(await state(A), ["now", "now"]);
  await stage.sleep(4 * SECOND);
  assert.deepEqual(await state(A), ["now", "now", "later", "later"]);
});

scenario("a signal delayed past the reorder window is delivered after later ones", async (stage) => {
  registerList(stage);
  const { client, state } = await stage.start({ entityMessageReorderWindowInMinutes: 1 });
  await client.signalEntity(A, "append", "later", { deliverAt: new Date(stage.clock.now() + 10 * MINUTE) });
  for (const n of range(18)) await client.signalEntity(A, "append", n).then(() => stage.sleep(MINUTE / 2));
  await stage.sleep(2 * MINUTE);
  assert.deepEqual(await state(A), [...range(18), "later"]);
});

scenario(
  "locked transfers in both directions neither deadlock nor lose money",
  async (stage) => {
    app.entity("account", ({ df }) => {
      if (df.operationName === "set") df.setState(df.getInput());
      df.return(df.getState(() => 100));
    });
    const account = (n) => new EntityId("account", String(n % 3));
    app.orchestration("transfer", function* ({ df }) {
      const [from, to] = df.getInput().map(account);
      const lock = yield df.lock(from, to);
      yield df.callEntity(from, "set", (yield df.callEntity(from, "get")) - 7);
      yield df.callEntity(to, "set", (yield df.callEntity(to, "get")) + 7);
      lock.release();
    });
    const { run, state } = await stage.start();
    await stage.start();
    await Promise.all(
      [
        [0, 1],
        ...range(6).flatMap((n) => [
          [n, n + 1],
          [n + 1, n],
        ]),
      ].map((pair) => run("transfer", pair)),
    );
    assert.deepEqual(await Promise.all(range(3).map((n) => state(account(n)))), [93, 107, 100]);
  },
  { shuffleMessages: true },
);

const WAYS_OUT = {
  release: (client) => client.raiseEvent("holder", "go", "release"),
  return: (client) => client.raiseEvent("holder", "go", "return"),
  throw: (client) => client.raiseEvent("holder", "go", "throw"),
  continueAsNew: (client) => client.raiseEvent("holder", "go", "continue"),
  terminate: (client) => client.terminate("holder"),
  purge: (client) => client.purgeInstanceHistory("holder"),
  replacement: (client) => client.startNew("holder", { instanceId: "holder", input: "no lock" }),
};

function registerHolder() {
  app.orchestration("holder", function* ({ df }) {
    if (df.getInput() === undefined) {
      const lock = yield df.lock(A, B);
      df.setCustomStatus("locked");
      const way = yield df.waitForExternalEvent("go");
      if (way === "return") return;
      if (way === "throw") throw new Error("gave up");
      if (way === "continue") return df.continueAsNew("no lock");
      lock.release();
    }
    yield df.waitForExternalEvent("never");
  });
  app.orchestration("next", function* ({ df }) {
    yield df.lock(B, A);
    return yield df.callEntity(A, "append", "next");
  });
}

for (const [way, leave] of Object.entries(WAYS_OUT)) {
  scenario(`a lock keeps others out, and is released by ${way}`, async (stage) => {
    registerList(stage);
    registerHolder();
    const { client, state } = await stage.start({ overridableExistingInstanceStates: "AnyState" });
    await client.startNew("holder", { instanceId: "holder" });
    await stage.until(async () => (await client.getStatus("holder")).customStatus);
    await client.signalEntity(A, "append", "signal");
    const next = await client.startNew("next");
    await stage.sleep(40 * SECOND);
    assert.equal(await state(A), undefined);
    assert.match((await client.getStatus(next)).waitingFor.join(), /lock/);
    await leave(client);
    assert.deepEqual(await client.waitForResult(next, { timeoutInMilliseconds: 10 * SECOND }), [
      "signal",
      "next",
    ]);
  });
}

for (const way of ["terminate", "purge", "replacement"]) {
  scenario(`a lock that is granted after ${way} is given back`, async (stage) => {
    registerList(stage);
    registerHolder();
    app.orchestration("blocker", function* (context) {
      yield context.df.lock(B);
      yield timer(context, MINUTE);
    });
    const { client, run } = await stage.start({ overridableExistingInstanceStates: "AnyState" });
    await client.startNew("blocker");
    await stage.sleep(5 * SECOND);
    await client.startNew("holder", { instanceId: "holder" });
    await stage.sleep(5 * SECOND);
    await WAYS_OUT[way](client);
    assert.deepEqual(await run("next"), ["next"]);
  });
}

scenario("a rewound instance takes its lock again", async (stage) => {
  registerList(stage);
  let isBroken = true;
  const check = app.activity("check", { handler: () => assert.ok(!isBroken) });
  app.orchestration("locker", function* ({ df }) {
    yield df.lock(A);
    yield df.callEntity(A, "append", 1);
    yield check();
    return yield df.callEntity(A, "append", 3);
  });
  const { client, fail, run } = await stage.start();
  const { instanceId } = await fail("locker");
  await run("call", ["append", 2]);
  isBroken = false;
  await client.rewind(instanceId);
  assert.deepEqual(await client.waitForResult(instanceId), [1, 2, 3]);
  assert.deepEqual(await run("call", ["append", 4]), [1, 2, 3, 4]);
});

scenario("signals are not doubled by a kill between the commit and the delete", async (stage) => {
  registerList(stage);
  const { client, state } = await stage.start({}, { isWorker: false });
  for (const n of range(100, 1)) await client.signalEntity(A, "append", n);
  const doomed = await stage.start(
    {},
    { intercept: (request, perform, process) => (is.controlDelete(request) && process.kill(), perform()) },
  );
  await stage.until(() => !doomed.isAlive);
  await stage.start();
  await stage.until(() => stage.messages().length === 0);
  assert.deepEqual(await state(A), range(100, 1));
});

scenario("a stalled worker cannot overwrite what another has committed", async (stage) => {
  registerList(stage);
  let stall;
  const stalled = await stage.start(
    { extendedSessionIdleTimeoutInSeconds: 600 },
    {
      async intercept(request, perform) {
        if (stall === "at the next commit" && is.commit(request)) stall = "now";
        await stage.until(() => stall !== "now");
        return perform();
      },
    },
  );
  const { client, state } = await stage.start({}, { isWorker: false });
  await client.signalEntity(A, "append", "a");
  await stage.until(() => state(A));
  stall = "at the next commit";
  await client.signalEntity(A, "append", "c");
  await stage.until(() => stall === "now");
  const other = await stage.start();
  await other.client.signalEntity(A, "append", "b");
  await stage.until(async () => (await state(A)).includes("b"));
  stall = undefined;
  stage.isChaotic = true;
  await stage.until(() => stage.messages().length === 0);
  assert.deepEqual(
    (await stalled.state(A)).toSorted((x, y) => x.localeCompare(y)),
    ["a", "b", "c"],
  );
});

scenario(
  "an entity's clock is its worker's, and does not go back on a worker that is behind",
  async (stage) => {
    app.entity("clock", ({ df }) => df.return(df.currentUtcDateTime.getTime()));
    app.orchestration("ask", function* ({ df }) {
      return yield df.callEntity(new EntityId("clock", "a"), "read");
    });
    const ahead = await stage.start({}, { skewMs: MINUTE });
    const before = stage.clock.now() + MINUTE;
    const first = await ahead.run("ask");
    assert.ok(first >= before && first <= stage.clock.now() + MINUTE);
    await ahead.stop();

    const behind = await stage.start();
    const second = await behind.run("ask");
    assert.ok(stage.clock.now() < first && second >= first, `${second} follows ${first}`);
    await stage.sleep(2 * MINUTE);
    assert.ok((await behind.run("ask")) > first + MINUTE);
  },
);
