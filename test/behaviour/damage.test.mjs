// Blobs, rows, tables and queues that someone has deleted.
import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { deletable } from "../support/deletable-storage.mjs";
import { failureOf, MINUTE, range, scenario, SECOND, timer } from "./scenario.mjs";

const LARGE = "large ".repeat(12_000);
const box = new EntityId("box", "a");

function register(stage) {
  app.activity("inflate", { handler: () => LARGE });
  app.activity("slow", { handler: () => stage.sleep(20 * SECOND) });
  app.orchestration("holder", function* ({ df }) {
    const text = df.getInput() ?? (yield df.callActivity("inflate"));
    yield df.waitForExternalEvent("go");
    return text.length;
  });
  app.orchestration("parent", function* ({ df }) {
    return (yield* failureOf(df.callSubOrchestrator("holder", undefined, "child"))).name;
  });
  app.orchestration("sleeper", function* (context) {
    yield timer(context, 3 * MINUTE);
    return "woke";
  });
  app.entity("box", ({ df }) => df.setState([...df.getState(() => []), df.getInput()]));
}

/** Deletes the blobs whose names match, and gives a function that puts them back. */
async function deleteBlobs({ hub }, pattern) {
  const { container } = hub.largeValues;
  const names = (await hub.largeValues.list("")).filter((name) => pattern.test(name));
  const blobs = await Promise.all(names.map((name) => container.get(name)));
  assert.ok(names.length > 0);
  await hub.largeValues.delete(names);
  return () => Promise.all(names.map((name, index) => container.put(name, blobs[index].content)));
}

/** Waits for the status and health to name the same cause, and gives it. */
async function heldFor(stage, { client, problems }, id) {
  const hold = await stage.until(async () =>
    (await client.getStatus(id)).waitingFor?.find((wait) => wait.startsWith("a repair: ")),
  );
  await stage.until(async () =>
    (await problems()).some(({ cause, instanceId }) => cause.endsWith(hold) && instanceId === id),
  );
  assert.ok(stage.logs.some(({ level, message }) => level === "error" && message.endsWith(hold)));
  return hold;
}

async function terminateAndPurge(stage, { client, reach, problems }, id) {
  await client.terminate(id, "damaged");
  assert.equal((await reach(id, "Terminated")).output, "damaged");
  assert.equal((await client.purgeInstanceHistory(id)).instancesDeleted, 1);
  await assert.rejects(client.getStatus(id), { refusal: "notFound" });
  assert.deepEqual(
    (await problems()).filter(({ instanceId }) => instanceId === id),
    [],
  );
}

/** Leaves the instance waiting in storage, and in no worker's memory. */
async function startHolder(stage, name = "holder") {
  register(stage);
  const first = await stage.start();
  await first.client.startNew(name, { instanceId: "a" });
  await stage.until(async () =>
    (await first.client.getStatusAll()).some(({ waitingFor }) => waitingFor?.[0] === 'event "go"'),
  );
  await first.stop();
  return stage.start();
}

scenario("a missing blob blocks its instance with the cause, until it is put back", async (stage) => {
  const worker = await startHolder(stage);
  const putBack = await deleteBlobs(worker, /history-/);
  await worker.client.raiseEvent("a", "go", null);
  assert.match(await heldFor(stage, worker, "a"), /The blob a\/history-.* is missing/);
  await assert.rejects(
    worker.client.getStatus("a", { showHistory: true }),
    /The blob a\/history-.* is missing/,
  );
  await putBack();
  assert.equal(await worker.client.waitForResult("a"), LARGE.length);
  assert.deepEqual(await worker.problems(), []);
});

const historyOf = ({ hub }) => hub.storage.table(hub.names.historyTable);
const spoilSentinel = (change) => async (worker) => {
  const { columns } = await historyOf(worker).get("child", "sentinel");
  await historyOf(worker).write("child", {
    kind: "upsert",
    rowKey: "sentinel",
    columns: { ...columns, ...change },
  });
};
const DAMAGE = {
  "a missing blob": [(worker) => deleteBlobs(worker, /history-/), /blob .* is missing/],
  "a blob that is not gzip": [
    async ({ hub }) =>
      hub.largeValues.container.put((await hub.largeValues.list("child/history-"))[0], Buffer.from("?")),
    /is not gzipped text/,
  ],
  "a missing row": [
    (worker) => historyOf(worker).delete("child", "2".padStart(16, "0")),
    /Rows of 'child' are missing/,
  ],
  "a missing sentinel": [
    (worker) => historyOf(worker).delete("child", "sentinel"),
    /history of 'child' is missing/,
  ],
  "a ledger whose blob is missing": [
    spoilSentinel({ PerdureLedgerBlobName: "child/gone.json.gz" }),
    /gone.json.gz is missing/,
  ],
  "a ledger that is not JSON": [spoilSentinel({ PerdureLedger: "{" }), /JSON that cannot be read/],
};

for (const [name, [damage, cause]] of Object.entries(DAMAGE)) {
  scenario(`a child with ${name} is blocked cheaply, and can be terminated and purged`, async (stage) => {
    const worker = await startHolder(stage, "parent");
    await damage(worker);
    await worker.client.raiseEvent("child", "go", null);
    assert.match(await heldFor(stage, worker, "child"), cause);
    await stage.sleep(10 * MINUTE);
    const deliveries = () => stage.messages()[0].dequeueCount;
    const before = deliveries();
    await stage.sleep(5 * MINUTE);
    assert.ok(deliveries() - before <= 4);

    await terminateAndPurge(stage, worker, "child");
    assert.equal(await worker.client.waitForResult("a"), "TerminatedError");
    await stage.until(() => stage.messages().length === 0, 6 * MINUTE);
    assert.deepEqual(await worker.hub.largeValues.list("child/"), []);
  });

  scenario(`a parent is purged with its child that has ${name}`, async (stage) => {
    const worker = await startHolder(stage, "parent");
    await damage(worker);
    assert.equal((await worker.client.purgeInstanceHistory("a", { recursive: true })).instancesDeleted, 2);
    assert.deepEqual(stage.storage.dump().tables.TestHubNameHistory, []);
  });
}

scenario("a start whose input is missing is blocked, and spoils no list", async (stage) => {
  register(stage);
  const outsider = await stage.start({}, { isWorker: false });
  await outsider.client.startNew("holder", { instanceId: "a", input: LARGE });
  await deleteBlobs(outsider, /Input/);
  const worker = await stage.start();
  assert.match(await heldFor(stage, worker, "a"), /The blob a\/instance-.* is missing/);
  assert.equal((await worker.client.getStatusAll()).length, 1);
  await terminateAndPurge(stage, worker, "a");
});

scenario("a result that is missing is never given as another value", async (stage) => {
  app.orchestration("large", function* () {
    return LARGE;
  });
  const worker = await stage.start();
  const { client } = worker;
  await worker.run("large", undefined, { instanceId: "a" });
  await deleteBlobs(worker, /Output/);
  await assert.rejects(client.waitForResult("a"), /The blob a\/instance-.* is missing/);
  await assert.rejects(client.getStatus("a"), /The blob a\/instance-.* is missing/);
  assert.equal((await client.getStatusAll()).length, 1);
  assert.equal((await client.purgeInstanceHistory("a")).instancesDeleted, 1);
});

for (const [name, damage] of Object.entries({
  "state's blob": (worker) => deleteBlobs(worker, /./),
  history: (worker) => historyOf(worker).delete("@box@a", "sentinel"),
})) {
  scenario(`an entity without its ${name} keeps its signals until it is purged`, async (stage) => {
    register(stage);
    const first = await stage.start();
    await first.client.signalEntity(box, "add", LARGE);
    await stage.until(() => first.state(box));
    await first.stop();
    const worker = await stage.start();
    await damage(worker);
    await first.client.signalEntity(box, "add", 1);
    assert.match(await heldFor(stage, worker, "@box@a"), /is missing/);
    assert.equal((await worker.client.listEntities({ fetchState: true })).items.length, 1);
    assert.equal((await worker.client.purgeInstanceHistory("@box@a")).instancesDeleted, 1);
    assert.deepEqual(await stage.until(() => worker.state(box)), [1]);
  });
}

scenario(
  "a queued message whose blob is missing is reported, and an activity's is made again",
  async (stage) => {
    register(stage);
    app.activity("measure", { handler: (text) => text.length });
    app.orchestration("queued", function* ({ df }) {
      return yield df.Task.all([df.callActivity("slow"), df.callActivity("measure", LARGE)]);
    });
    const worker = await stage.start({ maxConcurrentActivityFunctions: 1 });
    await worker.client.startNew("holder", { instanceId: "a", input: "small" });
    await worker.client.startNew("queued", { instanceId: "b" });
    await stage.sleep(5 * SECOND);
    await worker.stop();
    await worker.client.raiseEvent("a", "go", LARGE);
    await deleteBlobs(worker, /^@messages/);

    const { client, problems } = await stage.start();
    assert.deepEqual(await client.waitForResult("b"), [null, LARGE.length]);
    assert.deepEqual((await client.getStatus("a")).waitingFor, [
      'event "go"',
      "possibly a message that was deleted from storage",
    ]);
    assert.ok(
      (await problems()).some(({ cause }) =>
        /It is for 'a', and its blob @messages.* is missing/.test(cause),
      ),
    );
    assert.ok(stage.messages(/unreadable/).length > 0);
  },
);

scenario("a second copy of a large message that was handled is no damage", async (stage) => {
  register(stage);
  const intercept = async ({ operation, resource, args }, perform) => {
    if (operation === "send") await stage.storage.queue(resource).send(args[0], 60);
    return perform();
  };
  const { client, problems } = await stage.start();
  await client.startNew("holder", { instanceId: "a", input: "small" });
  await (await stage.start({}, { isWorker: false, intercept })).client.raiseEvent("a", "other", LARGE);
  await stage.until(() => stage.messages().length === 0);
  assert.deepEqual([await problems(), (await client.getStatus("a")).waitingFor], [[], ['event "go"']]);
});

/** Starts `sleeper` as "a" and `holder` as "b", and deletes resources under a worker that is running or is not. */
async function loseResources(stage, pattern, isRunning) {
  stage.isChaotic = true;
  stage.world.storage = deletable(stage.storage);
  register(stage);
  const first = await stage.start();
  await first.client.startNew("sleeper", { instanceId: "a" });
  await first.client.startNew("holder", { instanceId: "b", input: "small" });
  await stage.sleep(2 * MINUTE);
  if (!isRunning) await first.stop();
  const { historyTable, instancesTable, controlQueues, workItemQueue } = first.hub.names;
  const lost = [historyTable, instancesTable, ...controlQueues, workItemQueue].filter((name) =>
    pattern.test(name),
  );
  for (const name of lost) stage.world.storage.drop(name);
  assert.deepEqual(
    (await first.problems()).map(({ cause }) => /^The \w+ (\S+) is missing/.exec(cause)?.[1] ?? cause),
    isRunning ? lost : [...lost, "No worker is running."],
  );
  const worker = isRunning ? first : await stage.start();
  await stage.until(async () =>
    (await worker.problems()).some(({ cause }) => cause.includes(`${lost[0]} was deleted`)),
  );
  return worker;
}

for (const isRunning of [true, false]) {
  const when = isRunning ? "under a worker" : "between workers";

  scenario(`queues deleted ${when} are made anew, and their timers still fire`, async (stage) => {
    const { client } = await loseResources(stage, /control|workitems/, isRunning);
    assert.equal(await client.waitForResult("a"), "woke");
    await stage.until(async () =>
      /deleted from storage/.test((await client.getStatus("b")).waitingFor.at(-1)),
    );
    await client.raiseEvent("b", "go", null);
    assert.equal(await client.waitForResult("b"), 5);
  });

  scenario(`an Instances table deleted ${when} is rebuilt from the histories`, async (stage) => {
    const { client, reach } = await loseResources(stage, /Instances/, isRunning);
    assert.equal((await reach("a", "Completed")).output, "woke");
    assert.equal((await reach("b", "Running")).input, "small");
    await client.raiseEvent("b", "go", null);
    assert.equal(await client.waitForResult("b"), 5);
  });

  scenario(`a History table deleted ${when} blocks its instances, which can be purged`, async (stage) => {
    const worker = await loseResources(stage, /History/, isRunning);
    for (const id of ["a", "b"]) assert.match(await heldFor(stage, worker, id), /history of '.' is missing/);
    await terminateAndPurge(stage, worker, "a");
    assert.equal((await worker.client.purgeInstanceHistory("b")).instancesDeleted, 1);
    assert.equal(await worker.run("sleeper"), "woke");
  });
}

scenario("a deleted work-item queue loses no activity", async (stage) => {
  stage.isChaotic = true;
  stage.world.storage = deletable(stage.storage);
  register(stage);
  app.orchestration("fan", function* ({ df }) {
    return (yield df.Task.all(range(6).map(() => df.callActivity("slow")))).length;
  });
  const { client, hub } = await stage.start({ maxConcurrentActivityFunctions: 1 });
  const id = await client.startNew("fan");
  await stage.sleep(10 * SECOND);
  stage.world.storage.drop(hub.names.workItemQueue);
  assert.equal(await client.waitForResult(id), 6);
});

scenario("a purge with no worker gets past a deleted History table in a few requests", async (stage) => {
  stage.world.storage = deletable(stage.storage);
  app.orchestration("quick", function* () {});
  const { client, hub, run, stop } = await stage.start();
  await run("quick", undefined, { instanceId: "a" });
  await stop();
  stage.world.storage.drop(hub.names.historyTable);
  const before = stage.world.requestCount;
  assert.equal((await client.purgeInstanceHistory("a")).instancesDeleted, 1);
  assert.ok(stage.world.requestCount - before < 40);
});

scenario("a failed run whose history is gone is not run afresh by a rewind", async (stage) => {
  let runs = 0;
  app.activity("charge", { handler: () => runs++ });
  app.orchestration("failing", function* ({ df }) {
    yield df.callActivity("charge");
    throw new Error("No");
  });
  const worker = await stage.start();
  await worker.fail("failing", undefined, { instanceId: "a" });
  await historyOf(worker).delete("a", "sentinel");
  await worker.client.rewind("a");
  assert.match(await heldFor(stage, worker, "a"), /history of 'a' is missing/);
  assert.equal(runs, 1);
});

scenario(
  "a start makes a deleted Instances table anew, and a sweep does so for the table of notes",
  async (stage) => {
    stage.isChaotic = true;
    stage.world.storage = deletable(stage.storage);
    app.orchestration("quick", function* () {
      return "done";
    });
    const { hub, run, sweep, problems } = await stage.start();
    stage.world.storage.drop(hub.names.instancesTable);
    assert.equal(await run("quick"), "done");
    stage.world.storage.drop(hub.names.notesTable);
    await sweep();
    assert.match((await problems())[0].cause, /TestHubNamePerdure was deleted/);
    assert.equal((await stage.start()).hub.takeover, undefined);
  },
);

for (const what of ["row", "table"]) {
  scenario(
    `an Instances ${what} deleted under instances that are in memory is written again`,
    async (stage) => {
      stage.isChaotic = true;
      stage.world.storage = deletable(stage.storage);
      register(stage);
      app.orchestration("chain", function* ({ df }) {
        for (const _ of range(5)) yield df.callActivity("slow");
        return "done";
      });
      const { client, hub, reach } = await stage.start();
      await client.startNew("chain", { instanceId: "busy" });
      await client.startNew("holder", { instanceId: "idle" });
      await stage.sleep(25 * SECOND);
      if (what === "table") stage.world.storage.drop(hub.names.instancesTable);
      else await hub.storage.table(hub.names.instancesTable).delete("busy", "");
      assert.equal((await reach("busy", "Completed")).output, "done");
      await reach("idle", "Running");
    },
  );
}

scenario(
  "the start that finds the Instances table deleted does not replace a running instance",
  async (stage) => {
    stage.isChaotic = true;
    stage.world.storage = deletable(stage.storage);
    const { client, hub } = await startHolder(stage);
    stage.world.storage.drop(hub.names.instancesTable);
    await assert.rejects(client.startNew("holder", { instanceId: "a" }), { refusal: "conflict" });
    await stage.until(() => client.getStatus("a").catch(() => undefined), 10 * SECOND);
  },
);

scenario("a recursive terminate that follows a blocked event ends the instance", async (stage) => {
  const worker = await startHolder(stage);
  await deleteBlobs(worker, /history-/);
  await worker.client.raiseEvent("a", "go", null);
  await heldFor(stage, worker, "a");
  await worker.client.terminate("a", "damaged", { recursive: true });
  await worker.reach("a", "Terminated");
});

scenario("what a sender sends after a lost message does not wait for it", async (stage) => {
  register(stage);
  const sender = await stage.start({}, { isWorker: false });
  const first = await stage.start();
  await sender.client.startNew("holder", { instanceId: "a", input: "small" });
  await first.reach("a", "Running");
  await first.stop();
  await sender.client.raiseEvent("a", "go", LARGE);
  await sender.client.signalEntity(box, "add", LARGE);
  await deleteBlobs(sender, /^@messages/);
  await stage.start();
  await stage.sleep(10 * SECOND);
  await sender.client.raiseEvent("a", "go", null);
  await sender.client.signalEntity(box, "add", 1);
  assert.equal(await sender.client.waitForResult("a", { timeoutInMilliseconds: MINUTE }), 5);
  assert.deepEqual(await stage.until(() => sender.state(box), MINUTE), [1]);
});

scenario(
  "several workers that notice one loss run a lost activity once more, not once each",
  async (stage) => {
    stage.isChaotic = true;
    stage.world.storage = deletable(stage.storage);
    let runs = 0;
    app.activity("long", { handler: () => (runs++, stage.sleep(MINUTE)) });
    app.orchestration("one", function* ({ df }) {
      yield df.callActivity("long");
    });
    const [{ client, hub }] = await Promise.all(range(4).map(() => stage.start()));
    const id = await client.startNew("one");
    await stage.until(() => runs === 1);
    stage.world.storage.drop(hub.names.workItemQueue);
    await client.waitForResult(id);
    assert.equal(runs, 2);
  },
);
