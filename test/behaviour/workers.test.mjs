import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { failureOf, is, MINUTE, never, range, retry, scenario, SECOND, timer } from "./scenario.mjs";

const ONE_MINUTE_TIMEOUT = { host: { functionTimeout: "00:01:00" } };

/** Counts how many calls of `during` overlap. */
function gauge() {
  let running = 0;
  const meter = {
    most: 0,
    async during(work) {
      meter.most = Math.max(meter.most, ++running);
      return work.finally(() => running--);
    },
  };
  return meter;
}

function registerFan() {
  app.orchestration("fan", function* ({ df }) {
    return yield df.Task.all(range(df.getInput()).map((n) => df.callActivity("work", n)));
  });
}

scenario(
  "functionTimeout and a task's own timeout fail an activity like any error, and abort its signal",
  async (stage) => {
    const aborted = [];
    const hang = app.activity("hang", {
      handler(_, { signal, attempt }) {
        const startedAt = stage.clock.now();
        signal.addEventListener("abort", () =>
          aborted.push([attempt, stage.clock.now() - startedAt, signal.reason.name]),
        );
        return never();
      },
    });
    app.orchestration("impatient", function* () {
      return [
        (yield* failureOf(hang())).name,
        (yield* failureOf(hang().withTimeout(SECOND).withRetry(retry(2)))).name,
      ];
    });
    const { run } = await stage.start({ maxConcurrentActivityFunctions: 1 }, ONE_MINUTE_TIMEOUT);
    assert.deepEqual(await run("impatient"), ["TimeoutError", "TimeoutError"]);
    assert.deepEqual(aborted, [
      [1, MINUTE, "TimeoutError"],
      [1, SECOND, "TimeoutError"],
      [2, SECOND, "TimeoutError"],
    ]);
  },
);

scenario("functionTimeout fails an orchestrator that computes for too long", async (stage) => {
  let busyMs = 0;
  app.orchestration("busy", function* ({ df }) {
    busyMs += df.getInput();
    return "done";
  });
  const { system, run, fail } = await stage.start({}, ONE_MINUTE_TIMEOUT);
  system.clock.elapsed = () => stage.clock.elapsed() + busyMs;
  assert.equal(await run("busy", 10), "done");
  assert.match((await fail("busy", MINUTE + 1)).output, /did not finish within 60 s/);
});

scenario("an activity that outlasts every visibility timeout runs once", async (stage) => {
  let runs = 0;
  app.activity("work", { handler: () => stage.sleep(3 * MINUTE).then(() => runs++) });
  registerFan();
  await (await stage.start()).run("fan", 2);
  await stage.until(() => stage.messages().length === 0);
  assert.equal(runs, 2);
});

scenario("a worker keeps to its limits on activities and entities", async (stage) => {
  const [activities, entities] = [gauge(), gauge()];
  app.activity("work", { handler: () => activities.during(stage.sleep(300)) });
  app.entity("slow", () => entities.during(stage.sleep(SECOND)));
  registerFan();
  app.orchestration("callers", function* ({ df }) {
    yield df.Task.all(range(8).map((n) => df.callEntity(new EntityId("slow", `${n}`), "go")));
  });
  const { run } = await stage.start({ maxConcurrentActivityFunctions: 3, maxConcurrentEntityFunctions: 2 });
  await Promise.all([run("fan", 15), run("fan", 15), run("callers")]);
  assert.deepEqual([activities.most, entities.most], [3, 2]);
});

scenario("a worker keeps to its limit on orchestrations, and waiting ones take no slot", async (stage) => {
  const commits = gauge();
  const child = app.orchestration("child", function* (context) {
    yield timer(context, SECOND);
  });
  app.orchestration("parent", function* ({ df }) {
    yield df.Task.all(range(10).map(() => child()));
  });
  const intercept = (request, perform) =>
    is.commit(request) ? commits.during(stage.sleep(50).then(perform)) : perform();
  await (await stage.start({ maxConcurrentOrchestratorFunctions: 2 }, { intercept })).run("parent");
  assert.equal(commits.most, 2);
});

scenario(
  "slow activities spread over the workers, and each runs once as workers come and go",
  async (stage) => {
    const ranOn = [];
    registerFan();
    const start = (name) =>
      stage.start(
        { maxConcurrentActivityFunctions: 2, storageProvider: { partitionCount: 1 } },
        {
          functions: () =>
            app.activity("work", {
              handler: (n) => stage.sleep(3 * SECOND).then(() => ranOn.push([n, name]) && n),
            }),
        },
      );
    const first = await start("first");
    const { client } = await start("second");
    const id = await client.startNew("fan", { input: 40 });
    await stage.until(() => ranOn.length >= 10);
    await start("third");
    await first.stop();
    assert.deepEqual(await client.waitForResult(id), range(40));
    assert.equal(ranOn.length, 40);
    assert.equal(new Set(ranOn.map(([, name]) => name)).size, 3);
  },
);

scenario("a wide fan-out does not hold up a small workflow", async (stage) => {
  app.activity("work", { handler: () => stage.sleep(SECOND) });
  registerFan();
  const { client, run } = await stage.start({ maxConcurrentActivityFunctions: 2 });
  await client.startNew("fan", { input: 100 });
  await stage.sleep(5 * SECOND);
  const startedAt = stage.clock.now();
  await run("fan", 1);
  // Through the queue, work is served in the order it came, so it waits for the rest of the 50 s and no longer.
  const limitMs = (stage.mode.perdure.localActivities ? 5 : 55) * SECOND;
  assert.ok(stage.clock.now() - startedAt < limitMs);
});

scenario("an idle instance stays in memory until its time is up or the room is needed", async (stage) => {
  const runs = [];
  app.orchestration("listener", function* ({ df }) {
    runs.push(df.instanceId);
    for (;;) df.setCustomStatus(yield df.waitForExternalEvent("ping"));
  });
  const { client } = await stage.start({
    extendedSessionsEnabled: true,
    extendedSessionIdleTimeoutInSeconds: 100,
    perdure: { sessionMemoryMegabytes: 1 },
  });
  let pings = 0;
  async function runsAfterPing(id) {
    await client.raiseEvent(id, "ping", ++pings);
    await stage.until(async () => (await client.getStatus(id)).customStatus === pings);
    return runs.filter((ran) => ran === id).length;
  }
  await client.startNew("listener", { instanceId: "a" });
  await stage.sleep(90 * SECOND);
  assert.equal(await runsAfterPing("a"), 1);
  await stage.sleep(110 * SECOND);
  assert.equal(await runsAfterPing("a"), 2);
  for (let count = 0; count < 5; count++) await client.startNew("listener", { input: "x".repeat(300_000) });
  await stage.sleep(10 * SECOND);
  assert.equal(await runsAfterPing("a"), 3);
});

scenario("after a kill, no committed step runs again", async (stage) => {
  const seen = [];
  const step = app.activity("step", { handler: (n) => stage.sleep(SECOND, void seen.push(n)) });
  app.orchestration("chain", function* () {
    for (const n of range(6)) yield step(n);
  });
  const first = await stage.start();
  const id = await first.client.startNew("chain");
  await stage.until(() => seen.length === 3);
  first.kill();
  await (await stage.start()).client.waitForResult(id, { timeoutInMilliseconds: MINUTE });
  assert.deepEqual(seen, [0, 1, 2, 2, 3, 4, 5]);
});

for (const kind of ["activity", "orchestrator", "entity"]) {
  scenario(
    `an ${kind} that kills every worker is failed in the end, and its neighbours are not`,
    async (stage) => {
      let kills = 0;
      const shared = new EntityId("fatal", "shared");
      const work = app.activity("work", { handler: (n) => stage.sleep(2 * SECOND).then(() => n) });
      app.orchestration("innocent", function* ({ df }) {
        const results = yield df.Task.all(range(3).map((n) => work(n)));
        return [...results, yield df.callEntity(shared, "harmless")];
      });
      app.orchestration("victim", function* ({ df }) {
        const calls = {
          activity: () => df.callActivity("fatalActivity"),
          orchestrator: () => df.callSubOrchestrator("fatalChild"),
          entity: () => df.callEntity(shared, "kill"),
        };
        return (yield* failureOf(calls[kind]())).message;
      });
      const functions = (process) => {
        const kill = () => process.isAlive && (kills++, process.kill());
        app.activity("fatalActivity", { handler: kill });
        app.orchestration("fatalChild", function* () {
          yield work(0);
          kill();
        });
        app.entity("fatal", ({ df }) => (df.operationName === "kill" ? kill() : df.return("fine")));
      };
      const { client } = await stage.start({}, { isWorker: false });
      const ids = await Promise.all(["victim", "innocent", "innocent"].map((name) => client.startNew(name)));
      const results = Promise.all(ids.map((id) => client.waitForResult(id)));
      let isOver = false;
      void Promise.allSettled([results]).then(() => (isOver = true));
      while (!isOver) {
        assert.ok(kills <= 12, `${kills} kills`);
        const worker = await stage.start({}, { functions });
        await stage.until(() => isOver || !worker.isAlive);
      }
      const [message, ...others] = await results;
      assert.match(message, /ended its worker's process 3 times/);
      assert.deepEqual(others, [
        [0, 1, 2, "fine"],
        [0, 1, 2, "fine"],
      ]);
    },
  );
}

scenario(
  "an entity operation that kills every worker takes no other operation of its batch along",
  async (stage) => {
    const list = new EntityId("list", "a");
    const functions = (process) =>
      app.entity("list", ({ df }) =>
        df.getInput() === "kill" ? process.kill() : df.setState([...df.getState(() => []), df.getInput()]),
      );
    const { client, state } = await stage.start({}, { isWorker: false });
    for (const input of [1, 2, "kill", 3, 4]) await client.signalEntity(list, "append", input);
    for (let kills = 0; stage.messages().length > 0; kills++) {
      assert.ok(kills <= 10, `${kills} kills`);
      const worker = await stage.start({}, { functions });
      await stage.until(() => !worker.isAlive || stage.messages().length === 0);
    }
    assert.deepEqual(await state(list), [1, 2, 3, 4]);
  },
);
