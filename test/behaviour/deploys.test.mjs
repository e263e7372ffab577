// Workers with different functions on one hub: a rolling deployment, a rollback, and two apps that met by accident.
import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { failureOf, MINUTE, range, scenario, SECOND, storageScenario } from "./scenario.mjs";

const tally = (key) => new EntityId("tally", String(key));
const waitsOf = async ({ client }, id) => (await client.getStatus(id)).waitingFor ?? [];

function addFunctions() {
  app.orchestration("added", function* ({ df }) {
    return yield df.callActivity("addedWork", df.getInput());
  });
  app.activity("addedWork", { handler: (n) => n * 2 });
  app.entity("tally", ({ df }) => {
    df.setState([...df.getState(() => []), df.getInput()]);
    df.return(df.getState());
  });
}

/** Both releases have this. Its input says which function it calls. */
function registerCaller() {
  app.orchestration("caller", function* ({ df }) {
    const calls = {
      activity: () => df.callActivity("addedWork", 4),
      child: () => df.callSubOrchestrator("added", 4),
      entity: () => df.callEntity(tally(df.instanceId), "add", 8),
    };
    return yield calls[df.getInput()]();
  });
}

for (const defaultVersion of [undefined, "2.0"]) {
  scenario(
    `in a rolling deploy ${defaultVersion ? "with" : "without"} a version, added functions run on the new worker`,
    async (stage) => {
      registerCaller();
      const old = await stage.start();
      const fresh = await stage.start({ defaultVersion }, { functions: addFunctions });
      const runs = range(20).map((n) => fresh.run("added", n));
      for (const n of range(20))
        for (const item of [1, 2]) await fresh.client.signalEntity(tally(n), "add", item);
      const calls = range(12).map((n) => old.run("caller", ["activity", "child", "entity"][n % 3]));

      assert.deepEqual(
        await Promise.all(runs),
        range(20).map((n) => n * 2),
      );
      assert.deepEqual((await Promise.all(calls)).flat(), Array(12).fill(8));
      for (const n of range(20))
        assert.deepEqual(
          await stage.until(async () => (await fresh.state(tally(n)))?.[1] && fresh.state(tally(n))),
          [1, 2],
        );
      assert.ok(stage.clock.elapsed() < 2 * MINUTE);
    },
  );
}

storageScenario(
  "an added orchestrator and entity run while the old worker owns every partition",
  async (stage) => {
    const onePartition = { storageProvider: { partitionCount: 1 } };
    await stage.start(onePartition);
    const fresh = await stage.start(onePartition, { functions: addFunctions });
    await fresh.client.signalEntity(tally("a"), "add", 1);
    assert.equal(await fresh.run("added", 1), 2);
    assert.deepEqual(await stage.until(() => fresh.state(tally("a"))), [1]);
  },
);

scenario(
  "across a rollback, work shows what it waits for, and runs when the functions return",
  async (stage) => {
    registerCaller();
    const fresh = await stage.start({}, { functions: addFunctions });
    await fresh.stop();
    await fresh.client.startNew("added", { instanceId: "start", input: 1 });
    for (const item of [1, 2, 3]) await fresh.client.signalEntity(tally("a"), "add", item);
    const old = await stage.start();
    for (const kind of ["activity", "child", "entity"])
      await old.client.startNew("caller", { instanceId: kind, input: kind });
    await stage.sleep(10 * MINUTE);

    assert.deepEqual(await waitsOf(old, "start"), ['a worker that has the orchestrator "added"']);
    assert.deepEqual(await waitsOf(old, "activity"), [
      'a worker that has the activity "addedWork"',
      'activity "addedWork"',
    ]);
    assert.deepEqual(await waitsOf(old, "@tally@a"), ['a worker that has the entity "tally"']);
    assert.deepEqual((await old.problems()).map(({ cause }) => cause).toSorted(), [
      "3 runs are on hold, for lack of a suitable worker or of a repair.",
      'Work is waiting for a worker that has the activity "addedWork"',
      'Work is waiting for a worker that has the entity "tally"',
      'Work is waiting for a worker that has the orchestrator "added"',
    ]);
    assert.equal(
      stage.logs.filter(({ level, message }) => level === "warn" && message.startsWith("Work is waiting"))
        .length,
      3,
    );

    const again = await stage.start({}, { functions: addFunctions });
    const results = ["start", "activity", "child", "entity"].map((id) =>
      again.client.waitForResult(id, { timeoutInMilliseconds: 2 * MINUTE }),
    );
    assert.deepEqual(await Promise.all(results), [2, 8, 8, [8]]);
    assert.deepEqual(await stage.until(() => again.state(tally("a"))), [1, 2, 3]);
    assert.deepEqual([await waitsOf(again, "@tally@a"), await again.problems()], [[], []]);
    await stage.until(() => stage.messages().length === 0);
  },
);

scenario(
  "work that waits for a function can be terminated, or purged, and leaves nothing behind",
  async (stage) => {
    registerCaller();
    const fresh = await stage.start({}, { functions: addFunctions });
    await fresh.stop();
    await fresh.client.startNew("added", { instanceId: "start" });
    await fresh.client.signalEntity(tally("a"), "add", 1);
    const { client, reach, problems } = await stage.start();
    await client.startNew("caller", { instanceId: "activity", input: "activity" });
    await stage.sleep(5 * MINUTE);
    for (const id of ["start", "activity"]) {
      await client.terminate(id);
      await reach(id, "Terminated");
    }
    assert.equal((await client.purgeInstanceHistory("@tally@a")).instancesDeleted, 1);
    await stage.until(() => stage.messages().length === 0);
    assert.deepEqual(await problems(), []);
  },
);

scenario("a name that no worker has had fails promptly, but a signal to it is kept", async (stage) => {
  app.orchestration("mistyped", function* ({ df }) {
    df.signalEntity(tally("a"), "add", 1);
    const tasks = [
      df.callActivity("addedWork"),
      df.callSubOrchestrator("added"),
      df.callEntity(tally("a"), "add", 2),
    ];
    const names = [];
    for (const task of tasks) names.push((yield* failureOf(task)).name);
    return names;
  });
  const { run } = await stage.start();
  const outsider = await stage.start({}, { isWorker: false });
  assert.deepEqual(await run("mistyped"), Array(3).fill("UnknownFunctionError"));
  assert.match((await outsider.fail("added")).output, /'added' doesn't exist/);
  assert.ok(stage.clock.elapsed() < 15 * SECOND);

  await stage.sleep(10 * MINUTE);
  await stage.start({}, { functions: addFunctions });
  assert.deepEqual(await stage.until(() => outsider.state(tally("a"))), [1]);
});

scenario(
  "a signal that a killed worker had sent is not applied again after a long rollback",
  async (stage) => {
    app.entity("tally", ({ df }) => df.setState(df.getState(() => 0) + df.getInput()));
    app.activity("slow", { handler: () => stage.sleep(2 * SECOND) });
    app.orchestration("pay", function* ({ df }) {
      df.signalEntity(tally("a"), "add", 100);
      yield df.callActivity("slow");
    });
    const fresh = await stage.start({ defaultVersion: "2.0" });
    const id = await fresh.client.startNew("pay");
    await stage.sleep(300);
    fresh.kill();
    const old = await stage.start({ defaultVersion: "1.0" });
    for (const _ of range(45))
      await stage.sleep(MINUTE).then(() => old.client.signalEntity(tally("a"), "add", 0));
    await old.stop();
    const again = await stage.start({ defaultVersion: "2.0" });
    await again.reach(id, "Completed");
    await stage.sleep(MINUTE);
    assert.equal(await again.state(tally("a")), 100);
  },
);

/** An app whose orchestrator and activity both answer with its name. */
function startApp(
  stage,
  name,
  { env, packageName = name, orchestration = name, activity = `${name}Work` } = {},
) {
  const functions = () => {
    app.orchestration(orchestration, function* ({ df }) {
      return [name, ...(yield df.Task.all(range(3).map(() => df.callActivity(activity))))];
    });
    app.activity(activity, { handler: () => stage.sleep(SECOND).then(() => name) });
  };
  return stage.start(
    { maxConcurrentActivityFunctions: 2 },
    { env: env?.(name), app: packageName, functions },
  );
}

const sharingLogs = (stage) =>
  stage.logs.filter(({ level, message }) => level === "warn" && /shares the task hub/.test(message));

for (const [how, names] of Object.entries({
  "different functions": {},
  "different functions and no package names": { packageName: "" },
  // Their default hub names are the same, and one of them holds the app lease.
  "site names that differ in a hyphen": {
    env: (name) => ({ WEBSITE_SITE_NAME: name === "shop" ? "Test-HubName" : "TestHubName" }),
  },
  "functions of the same names": { orchestration: "main", activity: "work" },
})) {
  scenario(
    `two apps with ${how} on one hub each run their own work, and say that they share it`,
    async (stage) => {
      const apps = { shop: await startApp(stage, "shop", names), blog: await startApp(stage, "blog", names) };
      await Promise.all(
        Object.entries(apps).flatMap(([name, { run }]) =>
          range(10).map(async () =>
            assert.deepEqual(await run(names.orchestration ?? name), Array(4).fill(name)),
          ),
        ),
      );
      assert.equal(sharingLogs(stage).length, 2);
      for (const { problems } of Object.values(apps))
        assert.match(
          (await problems()).at(-1).cause,
          /shares the task hub TestHubName with another app.*hubName/,
        );
    },
  );
}

scenario(
  "an app's work waits out its restart, though another app has functions of the same names",
  async (stage) => {
    const names = { orchestration: "main" };
    const shop = await startApp(stage, "shop", names);
    await startApp(stage, "blog", names);
    await shop.stop();
    const id = await shop.client.startNew("main");
    await stage.sleep(5 * MINUTE);
    assert.deepEqual(await waitsOf(shop, id), ['a worker of the app "shop"']);
    const { client } = await startApp(stage, "shop", names);
    assert.deepEqual(await client.waitForResult(id), Array(4).fill("shop"));
  },
);

scenario(
  "a new release does not pass for another app, and a renamed app names its hub to go on",
  async (stage) => {
    registerCaller();
    const old = await stage.start({}, { app: "shop" });
    const fresh = await stage.start({}, { app: "shop", functions: addFunctions });
    await stage.sleep(MINUTE);
    await Promise.all([old.stop(), fresh.stop()]);
    const id = await fresh.client.startNew("added", { input: 1 });
    const renamed = await stage.start({ hubName: "TestHubName" }, { functions: addFunctions });
    assert.equal(await renamed.client.waitForResult(id), 2);
    assert.deepEqual(sharingLogs(stage), []);
  },
);

scenario("an activity that a failed run left waiting shows in its status and in health", async (stage) => {
  app.orchestration("failing", function* ({ df }) {
    yield df.Task.any([df.callActivity("addedWork", 1), df.waitForExternalEvent("fail")]);
    throw new Error("No");
  });
  await (await stage.start({}, { functions: addFunctions })).stop();
  const old = await stage.start();
  const id = await old.client.startNew("failing");
  await old.client.raiseEvent(id, "fail", null);
  await old.reach(id, "Failed");
  await stage.sleep(2 * MINUTE);
  assert.deepEqual(await waitsOf(old, id), ['a worker that has the activity "addedWork"']);
  assert.equal((await old.problems())[0].instanceId, id);
});
