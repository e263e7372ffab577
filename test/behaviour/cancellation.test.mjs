import assert from "node:assert/strict";
import { test } from "node:test";
import { app, CanceledError, EntityId } from "perdure";
import { inBothStyles, registerJobs } from "./cancellable.mjs";
import { DAY, HOUR, MINUTE, playOnce, range, retry, scenario, SECOND, storageScenario } from "./scenario.mjs";

inBothStyles(
  "clean-up begins once the cancelled work has stopped, and the status is Canceled",
  async (stage, define) => {
    const { log, job, note, began } = registerJobs(stage, 100);
    define("order", function* () {
      try {
        yield job("charge").withRetry(retry(5));
      } catch (error) {
        assert.ok(error instanceof CanceledError);
        yield note(`caught ${error.reason}`);
        throw error;
      } finally {
        yield note("finally");
      }
    });
    const { client, reach } = await stage.start();
    const id = await client.startNew("order");
    await began();
    const askedAt = stage.clock.elapsed();
    await client.cancel(id, "no stock");
    await client.cancel(id, "again");
    assert.equal((await reach(id, "Canceled")).output, "no stock");
    assert.ok(stage.world.isReal || stage.clock.elapsed() - askedAt < 2 * SECOND);
    assert.deepEqual(log, ["charge began", "charge stopped", "caught no stock", "finally"]);
    await assert.rejects(client.waitForResult(id), /It is Canceled: no stock/);
    await client.cancel(id);
  },
  storageScenario,
);

inBothStyles("every kind of wait throws, and nothing that had not begun runs", async (stage, define) => {
  const { log, job } = registerJobs(stage);
  const failing = app.activity("failing", { handler: () => log.push("attempt") && assert.fail() });
  const waits = {
    sleep: (df) => df.sleep(30 * DAY),
    timer: (df) => df.createTimer(new Date(df.currentUtcDateTime.getTime() + DAY)),
    event: (df) => df.waitForExternalEvent("never", { timeoutMs: DAY, defaultValue: 1 }),
    retry: () => failing().withRetry(retry(9, { firstRetryIntervalInMilliseconds: 10 * MINUTE })),
    limited: (df) => df.Task.allSettled([job("first"), job("second")], { concurrency: 1 }),
  };
  define("waiter", function* ({ df }) {
    yield waits[df.getInput()](df);
  });
  const { client, reach } = await stage.start();
  for (const input of Object.keys(waits)) {
    const id = await client.startNew("waiter", { input });
    await stage.sleep(30 * SECOND);
    await client.cancel(id);
    await reach(id, "Canceled");
  }
  await stage.sleep(30 * MINUTE);
  assert.deepEqual(log, ["attempt", "first began", "first stopped"]);
});

scenario("a fan-out over two workers stops what runs, and drops what waits for a slot", async (stage) => {
  const { log, job, note, began } = registerJobs(stage);
  app.orchestration("wide", async () => {
    try {
      await Promise.all(range(60).map((index) => job(index)));
    } finally {
      await note("clean-up");
    }
  });
  const settings = { maxConcurrentActivityFunctions: 3 };
  const { client, reach } = await stage.start(settings);
  await stage.start(settings);
  const id = await client.startNew("wide");
  await began(6);
  await client.cancel(id);
  await reach(id, "Canceled");
  assert.equal(log.filter((line) => line.endsWith("began")).length, 6);
  assert.deepEqual(log.slice(12), ["clean-up"]);
});

inBothStyles("how the code takes its cancellation decides the status", async (stage, define) => {
  const broken = app.activity("broken", { handler: () => assert.fail("no refund") });
  define("handler", function* ({ df }) {
    try {
      yield df.waitForExternalEvent("never");
    } catch (cause) {
      const how = df.getInput();
      if (how === "wraps") throw new Error("Gave up.", { cause });
      if (how === "fails") yield broken();
      if (how === "continues") df.continueAsNew(how);
    }
    return "handled";
  });
  const { client, reach } = await stage.start();
  const expected = { returns: "Completed", wraps: "Canceled", continues: "Canceled", fails: "Failed" };
  for (const [input, status] of Object.entries(expected)) {
    const id = await client.startNew("handler", { input });
    await client.cancel(id);
    await reach(id, status);
  }
});

scenario(
  "work that ignores its signal is waited for until it times out, and late results are told",
  async (stage) => {
    const deaf = app.activity("deaf", { handler: (ms) => stage.sleep(ms).then(() => "receipt") });
    app.orchestration("stubborn", async ({ df }) => {
      const before = df.currentUtcDateTime;
      const error = await Promise.all([deaf(MINUTE), deaf(HOUR).withTimeout(2 * MINUTE)]).catch(
        (error) => error,
      );
      return [error.lateResults, Math.floor((df.currentUtcDateTime - before) / MINUTE)];
    });
    const { client } = await stage.start();
    const id = await client.startNew("stubborn");
    await stage.sleep(10 * SECOND);
    await client.cancel(id);
    await stage.sleep(10 * SECOND);
    assert.match((await client.getStatus(id)).waitingFor[0], /cancelled activity "deaf" to stop/);
    assert.deepEqual(await client.waitForResult(id), [[{ taskName: "deaf", result: "receipt" }], 2]);
  },
);

storageScenario("a cancelled activity does not wait for its turn in a crowded queue", async (stage) => {
  const { log, job, began } = registerJobs(stage, 0);
  app.orchestration("crowd", async ({ df }) =>
    Promise.all(range(df.getInput()).map(() => job(df.instanceId))),
  );
  const { client, reach } = await stage.start({
    maxConcurrentActivityFunctions: 1,
    perdure: { localActivities: false },
  });
  await client.startNew("crowd", { instanceId: "ahead", input: 3 });
  await began();
  await client.startNew("crowd", { instanceId: "behind", input: 40, timeoutMs: SECOND });
  assert.match((await reach("behind", "Failed")).output, /did not finish within 1 s/);
  assert.deepEqual(log, ["ahead began"]);
  await client.cancel("ahead");
  await reach("ahead", "Canceled");
  assert.deepEqual(log, ["ahead began", "ahead stopped"]);
});

inBothStyles("children are cancelled, and clean up before their parents", async (stage, define) => {
  const { log, job, note, began } = registerJobs(stage);
  const level = define("level", function* ({ df }) {
    const depth = df.getInput();
    try {
      yield depth < 2 ? level(depth + 1, `${df.instanceId}+`).withRetry(retry(3)) : job("leaf");
    } finally {
      yield note(depth);
    }
  });
  const { client, reach } = await stage.start();
  await client.startNew("level", { instanceId: "top", input: 0 });
  await began();
  await client.cancel("top");
  for (const id of ["top", "top+", "top++"]) await reach(id, "Canceled");
  assert.deepEqual(log.splice(0), ["leaf began", "leaf stopped", 2, 1, 0]);

  await client.startNew("level", { instanceId: "other", input: 1 });
  await began();
  await client.cancel("other+", "by hand");
  assert.match((await reach("other", "Failed")).output, /sub-orchestration was canceled: by hand/);
  assert.deepEqual(log, ["leaf began", "leaf stopped", 2, 1]);
});

scenario("a cancelled loser holds nothing up", async (stage) => {
  const { log, job } = registerJobs(stage, 5 * MINUTE);
  const child = app.orchestration("child", async ({ df }) => df.waitForExternalEvent("never"));
  const losers = (df) => [child(null, `${df.instanceId}+`), df.Task.all([job(df.instanceId)])];
  app.orchestration("async", async ({ df }) => {
    const tasks = [df.sleep(20 * SECOND), ...losers(df)];
    await Promise.race(tasks);
    for (const task of tasks) task.cancel();
    return tasks.map((task) => task.isCanceled);
  });
  app.orchestration("generator", function* ({ df }) {
    if (df.getInput()) return "again";
    const race = df.Task.any([df.sleep(20 * SECOND), ...losers(df)]);
    yield race;
    race.cancel();
    df.continueAsNew(true);
  });
  const { run, reach } = await stage.start();
  for (const [name, output] of Object.entries({ async: [false, true, true], generator: "again" })) {
    const startedAt = stage.clock.elapsed();
    assert.deepEqual(await run(name, null, { instanceId: name }), output);
    assert.ok(stage.clock.elapsed() - startedAt < MINUTE);
    await reach(`${name}+`, "Canceled");
  }
  await stage.sleep(6 * MINUTE);
  assert.deepEqual(log, ["async began", "generator began", "async stopped", "generator stopped"]);
});

scenario("a cancelled task fails once it has stopped, and leaves the others alone", async (stage) => {
  const { log, job, note } = registerJobs(stage);
  app.orchestration("one", async ({ df }) => {
    const [running, unbegun, wait] = [job("running"), job("unbegun"), df.waitForExternalEvent("go")];
    const outcomes = Promise.allSettled([running, wait, df.sleep(MINUTE)]);
    await df.sleep(20 * SECOND);
    for (const task of [running, unbegun, wait]) task.cancel();
    await running.catch(({ name }) => note(name));
    await unbegun.catch(({ name }) => note(name));
    return [(await outcomes).map(({ status }) => status), await df.waitForExternalEvent("go")];
  });
  const { client } = await stage.start();
  const id = await client.startNew("one");
  await stage.sleep(40 * SECOND);
  await client.raiseEvent(id, "go", "kept");
  assert.deepEqual(await client.waitForResult(id), [["rejected", "rejected", "fulfilled"], "kept"]);
  assert.deepEqual(log, ["running began", "running stopped", "CanceledError", "CanceledError"]);
});

inBothStyles(
  "a deadline cancels, lets the code clean up, and fails with a TimeoutError",
  async (stage, define) => {
    const { log, job, note } = registerJobs(stage, 0);
    const slow = define("slow", function* ({ df }) {
      if (!df.getInput()) return df.continueAsNew("job");
      try {
        yield job(df.getInput());
      } catch {
        yield note("clean-up");
      }
      return "handled";
    });
    define("parent", function* () {
      try {
        yield slow("child")
          .withTimeout(3 * SECOND)
          .withRetry(retry(2));
      } catch ({ name, message }) {
        return [name, message];
      }
    });
    const { client, fail, run, reach } = await stage.start({
      storageProvider: { maxQueuePollingInterval: "00:00:30" },
    });
    const startedAt = stage.clock.elapsed();
    const { instanceId, output } = await fail("slow", null, { timeoutMs: 3 * SECOND });
    assert.match(output, /did not finish within 3 s/);
    assert.ok(stage.clock.elapsed() - startedAt < 6 * SECOND);
    assert.deepEqual(log.splice(0), ["job began", "job stopped", "clean-up"]);
    await assert.rejects(client.rewind(instanceId), /ran out of time/);
    assert.match((await reach(await client.restart(instanceId), "Failed")).output, /within 3 s/);

    log.length = 0;
    assert.deepEqual(await run("parent"), ["TimeoutError", "The orchestration did not finish within 3 s."]);
    assert.equal(log.filter((line) => line === "clean-up").length, 2);
  },
);

scenario("a deadline counts from a delayed start, and leaves a later run of the id alone", async (stage) => {
  app.orchestration("nap", async ({ df }) => df.sleep(df.getInput()).then(() => "awake"));
  const { client, run } = await stage.start();
  const startAt = new Date(stage.clock.now() + 10 * MINUTE);
  assert.equal(await run("nap", MINUTE, { instanceId: "x", startAt, timeoutMs: 2 * MINUTE }), "awake");
  assert.equal(await run("nap", 5 * MINUTE, { instanceId: "x" }), "awake");
  for (const timeoutMs of [0, -1, NaN, Infinity, "5"])
    await assert.rejects(client.startNew("nap", { timeoutMs }), /timeoutMs must be/);
});

scenario(
  "a delayed start is cancelled at once, a suspended one when resumed, and terminate ends a clean-up",
  async (stage) => {
    const { log, job, began } = registerJobs(stage);
    app.orchestration("tidy", async ({ df }) =>
      df.waitForExternalEvent("never").finally(() => job("clean-up")),
    );
    const { client, reach } = await stage.start();
    const delayed = await client.startNew("tidy", { startAt: new Date(stage.clock.now() + DAY) });
    await client.cancel(delayed, "early");
    assert.equal((await reach(delayed, "Canceled")).output, "early");

    const id = await client.startNew("tidy");
    await client.suspend(id);
    await client.cancel(id);
    await stage.sleep(MINUTE);
    assert.deepEqual(log, []);
    await client.resume(id);
    await began();
    await client.terminate(id);
    await reach(id, "Terminated");
  },
);

inBothStyles("a cancelled wait for a lock ends at once, and no lock is left held", async (stage, define) => {
  app.entity("account", ({ df }) => df.return("free"));
  const accounts = ["a", "b"].map((key) => new EntityId("account", key));
  define("locker", function* ({ df }) {
    try {
      yield df.lock(accounts.slice(df.getInput()));
    } catch {
      return yield df.callEntity(accounts[0], "get");
    }
    yield df.waitForExternalEvent("never");
  });
  define("prober", function* ({ df }) {
    yield df.lock(accounts);
  });
  const { client, reach, run } = await stage.start();
  const holder = await client.startNew("locker", { input: 1 });
  await stage.sleep(20 * SECOND);
  const waiter = await client.startNew("locker", { input: 0 });
  await stage.sleep(20 * SECOND);
  await client.cancel(waiter);
  assert.equal(await client.waitForResult(waiter), "free");
  await client.cancel(holder);
  await reach(holder, "Canceled");
  await run("prober");
});

scenario("a second copy of a cancelled activity does not begin during the clean-up", async (stage) => {
  const { log, job, began } = registerJobs(stage);
  app.orchestration("order", async ({ df }) => job("charge").finally(() => df.sleep(MINUTE)));
  const { client, hub, reach } = await stage.start({ perdure: { localActivities: false } });
  const send = hub.queues.sendWorkItem.bind(hub.queues);
  let item;
  hub.queues.sendWorkItem = (given) => send((item = given));
  const id = await client.startNew("order");
  await began();
  await client.cancel(id);
  await stage.sleep(20 * SECOND);
  await send(item);
  await reach(id, "Canceled");
  assert.deepEqual(log, ["charge began", "charge stopped"]);
});

test("a cancelled activity whose worker dies is not run again", () =>
  playOnce(async (stage) => {
    const { log, job, note, began } = registerJobs(stage, HOUR);
    app.orchestration("order", async () => job("charge").finally(() => note("clean-up")));
    const first = await stage.start();
    const id = await first.client.startNew("order");
    await began();
    await first.client.cancel(id);
    await stage.sleep(5 * SECOND);
    first.kill();
    const { reach } = await stage.start();
    await stage.sleep(10 * MINUTE);
    await reach(id, "Canceled");
    assert.deepEqual(log, ["charge began", "clean-up"]);
  }));

scenario(
  "a rewind starts again what the failing code cancelled, and a child that ran out of time",
  async (stage) => {
    let isBroken = true;
    const first = app.activity("first", {
      handler: () => stage.sleep(20 * SECOND).then(() => assert.ok(!isBroken)),
    });
    const second = app.activity("second", {
      handler: (_, { signal }) =>
        stage.sleep(isBroken ? 10 * MINUTE : 0, signal).then(() => signal.throwIfAborted()),
    });
    const child = app.orchestration("child", async () => second());
    app.orchestration("pair", async () => {
      const tasks = [first(), second(), child()];
      return Promise.all(tasks).finally(() => tasks.forEach((task) => task.cancel()));
    });
    app.orchestration("parent", async () => child().withTimeout(MINUTE));
    const { client, fail } = await stage.start();
    const failed = [await fail("pair"), await fail("parent")];
    await stage.sleep(MINUTE);
    isBroken = false;
    for (const { instanceId } of failed) {
      await client.rewind(instanceId);
      await client.waitForResult(instanceId);
    }
  },
);
