// An entity's long queue lies in pages: each job costs the same however many wait, and none loses its place.
import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { MINUTE, range, scenario, SECOND, storageScenario } from "../behaviour/scenario.mjs";

const list = new EntityId("list", "a");
const LIST_ID = "@list@a";
const padded = (item, length = 1000) => `${item}`.padEnd(length, ".");

function registerList() {
  app.entity("list", ({ df }) => df.setState([...df.getState(() => []), df.getInput().replace(/\.+$/, "")]));
}

/** Gives a function that releases the lock. */
async function holdLock(stage, { client }) {
  await client.startNew("holder", { instanceId: "holder" });
  await stage.until(async () => (await client.getStatus("holder")).customStatus === "holding");
  return () => client.raiseEvent("holder", "release");
}

function registerHolder({ calls = true } = {}) {
  app.orchestration("holder", function* ({ df }) {
    yield df.lock(list);
    df.setCustomStatus("holding");
    yield df.waitForExternalEvent("release");
    if (calls) yield df.callEntity(list, "add", "holder");
  });
}

async function signalInTurn({ client }, items, length) {
  for (const item of items) await client.signalEntity(list, "add", padded(item, length));
}

const queueOf = async ({ hub }) => JSON.parse((await hub.instances.get(LIST_ID))?.customStatus ?? "{}");
const untilQueued = (stage, process, size) =>
  stage.until(async () => (await queueOf(process)).queueSize === size, 30 * MINUTE);
const untilApplied = (stage, { state }, count) =>
  stage.until(async () => ((await state(list))?.length === count ? state(list) : undefined), 30 * MINUTE);
const backlogRows = ({ hub }) => hub.history.sideRows.range(LIST_ID, "queue", "queuf", 1000);
const names = (count, first) => range(count, first).map(String);

storageScenario("a long queue keeps its order, lets the holder pass, and leaves no rows", async (stage) => {
  registerList();
  registerHolder();
  const worker = await stage.start();
  const release = await holdLock(stage, worker);
  await signalInTurn(worker, range(20));
  await signalInTurn(worker, [20], 40_000);
  await signalInTurn(worker, range(10, 21));
  await untilQueued(stage, worker, 31);
  assert.ok((await backlogRows(worker)).length > 3);
  await release();
  assert.deepEqual(await untilApplied(stage, worker, 32), ["holder", ...names(31)]);
  assert.deepEqual(await backlogRows(worker), []);
  assert.deepEqual(await worker.hub.largeValues.list(`${LIST_ID}/side-`), []);
});

scenario("a short queue has no rows of its own", async (stage) => {
  registerList();
  registerHolder();
  const worker = await stage.start();
  await holdLock(stage, worker);
  await signalInTurn(worker, range(30), 1);
  await untilQueued(stage, worker, 30);
  assert.deepEqual(await backlogRows(worker), []);
});

scenario(
  "a call that was sent before its lock was granted passes the pages in front of it",
  async (stage) => {
    registerList();
    registerHolder();
    app.orchestration("eager", function* ({ df }) {
      const lock = df.lock(list);
      yield df.Task.any([lock, df.waitForExternalEvent("call")]);
      yield df.Task.all([lock, df.callEntity(list, "add", "eager")]);
    });
    const worker = await stage.start();
    const release = await holdLock(stage, worker);
    await worker.client.startNew("eager", { instanceId: "eager" });
    await untilQueued(stage, worker, 1);
    await signalInTurn(worker, range(20));
    await untilQueued(stage, worker, 21);
    await worker.client.raiseEvent("eager", "call");
    await untilQueued(stage, worker, 22);
    await signalInTurn(worker, range(10, 20));
    await untilQueued(stage, worker, 32);
    await release();
    assert.deepEqual(await untilApplied(stage, worker, 32), ["holder", "eager", ...names(30)]);
    assert.deepEqual(await backlogRows(worker), []);
  },
);

scenario("waiters that are terminated deep in the queue hold nobody up", async (stage) => {
  registerList();
  registerHolder();
  app.orchestration("waiter", function* ({ df }) {
    yield df.lock(list);
    yield df.callEntity(list, "add", df.instanceId);
  });
  const worker = await stage.start();
  const release = await holdLock(stage, worker);
  for (const [index, instanceId] of names(60).entries()) {
    await worker.client.startNew("waiter", { instanceId });
    await untilQueued(stage, worker, index + 1);
  }
  const survivors = names(60).filter((id) => id % 3 === 0);
  for (const id of names(60)) if (!survivors.includes(id)) await worker.client.terminate(id, "stop");
  await stage.sleep(10 * SECOND);
  await release();
  assert.deepEqual(await untilApplied(stage, worker, 21), ["holder", ...survivors]);
  await stage.until(async () => Object.keys(await queueOf(worker)).join() === "entityExists");
});

scenario("calls fail past a long queue of signals that wait for the entity's code", async (stage) => {
  registerHolder({ calls: false });
  app.orchestration("caller", function* ({ df }) {
    yield df.callEntity(list, "add", "called");
  });
  const old = await stage.start();
  const user = await stage.start({}, { isWorker: false });
  const release = await holdLock(stage, old);
  for (const round of range(3)) {
    await signalInTurn(user, range(30, round * 30));
    await old.client.startNew("caller", { instanceId: `caller-${round}` });
    await untilQueued(stage, old, (round + 1) * 31);
  }
  await release();
  for (const round of range(3)) await old.reach(`caller-${round}`, "Failed");
  await old.fail("caller");
  await untilQueued(stage, old, 90);
  await old.stop();
  const worker = await stage.start({}, { functions: registerList });
  assert.deepEqual(await untilApplied(stage, worker, 90), names(90));
  assert.deepEqual(await backlogRows(worker), []);
});

scenario("an operation in a page that kills its worker fails alone", async (stage) => {
  registerHolder();
  const functions = (process) =>
    app.entity("list", ({ df }) => {
      const item = df.getInput().replace(/\.+$/, "");
      if (item !== "9") return df.setState([...df.getState(() => []), item]);
      process.kill();
      return new Promise(() => {});
    });
  const user = await stage.start({}, { isWorker: false });
  let worker = await stage.start({}, { functions });
  const release = await holdLock(stage, user);
  await signalInTurn(user, range(20));
  await untilQueued(stage, user, 20);
  await release();
  await stage.until(async () => {
    if (!worker.isAlive) worker = await stage.start({}, { functions });
    return (await user.state(list))?.length === 20;
  }, 120 * MINUTE);
  assert.deepEqual(await user.state(list), ["holder", ...names(20).filter((item) => item !== "9")]);
});

/** Leaves an entity blocked by the loss of its second page, with a call behind it. */
async function losePage(stage) {
  registerList();
  registerHolder();
  app.orchestration("caller", function* ({ df }) {
    yield df.callEntity(list, "add", "called");
  });
  const worker = await stage.start();
  const release = await holdLock(stage, worker);
  await signalInTurn(worker, range(20));
  await untilQueued(stage, worker, 20);
  await worker.client.startNew("caller", { instanceId: "caller" });
  await untilQueued(stage, worker, 21);
  const [, { key, text }] = await backlogRows(worker);
  const table = stage.storage.table(worker.hub.names.historyTable);
  const row = await table.get(LIST_ID, `side-${key}`);
  await table.delete(LIST_ID, row.rowKey, row.etag);
  await release();
  const { waitingFor } = await stage.until(async () => {
    const record = await worker.hub.instances.get(LIST_ID);
    return record.waitingFor.length > 0 && record;
  });
  assert.match(waitingFor[0], /^a repair: Waiting operations of '@list@a' are missing/);
  const putBack = () => table.write(LIST_ID, { kind: "insert", rowKey: row.rowKey, columns: row.columns });
  return { worker, putBack, lost: JSON.parse(text).map(({ request }) => request.input.replace(/\D/g, "")) };
}

scenario("a missing page blocks its entity until it is put back", async (stage) => {
  const { worker, putBack } = await losePage(stage);
  await putBack();
  assert.deepEqual(await untilApplied(stage, worker, 22), ["holder", ...names(20), "called"]);
});

scenario("a purge gives up a missing page, and the rest of the queue goes on", async (stage) => {
  const { worker, lost } = await losePage(stage);
  const execution = async () => (await worker.hub.history.readHead(LIST_ID)).executionId;
  const purged = await execution();
  await worker.client.purgeInstanceHistory(LIST_ID);
  assert.notEqual(await execution(), purged, "A reader would take the row's copy for the state");
  await worker.reach("caller", "Completed");
  assert.deepEqual(await worker.state(list), [...names(20).filter((item) => !lost.includes(item)), "called"]);
});

scenario("a purge takes the pages of signals that wait for code", async (stage) => {
  app.orchestration("signaller", function* ({ df }) {
    for (const item of range(12)) df.signalEntity(list, "add", padded(item, item === 5 ? 40_000 : 1000));
  });
  const worker = await stage.start();
  await worker.run("signaller");
  await untilQueued(stage, worker, 12);
  await worker.client.purgeInstanceHistory(LIST_ID);
  assert.deepEqual(await backlogRows(worker), []);
  assert.deepEqual(await worker.hub.largeValues.list(LIST_ID), []);
});

scenario("a purge spares the large inputs of a queue that it keeps", async (stage) => {
  registerHolder({ calls: false });
  const old = await stage.start();
  const user = await stage.start({}, { isWorker: false });
  const release = await holdLock(stage, old);
  await signalInTurn(user, range(2), 40_000);
  await untilQueued(stage, old, 2);
  await old.client.purgeInstanceHistory(LIST_ID);
  await old.stop();
  const worker = await stage.start({}, { functions: registerList });
  await release();
  assert.deepEqual(await untilApplied(stage, worker, 2), names(2));
});

scenario("a queue that grew under format 1 is paged once the hub has moved on", async (stage) => {
  registerList();
  registerHolder();
  const first = await stage.start();
  await first.stop();
  await stage.pretendOldWorker(2 * MINUTE);

  const worker = await stage.start();
  const release = await holdLock(stage, worker);
  await signalInTurn(worker, range(20));
  await untilQueued(stage, worker, 20);
  assert.deepEqual([worker.hub.format.version, await backlogRows(worker)], [1, []]);
  await stage.until(() => worker.hub.format.version === 2, 30 * MINUTE);
  await signalInTurn(worker, [20]);
  await untilQueued(stage, worker, 21);
  assert.ok((await backlogRows(worker)).length > 3);
  await release();
  assert.deepEqual(await untilApplied(stage, worker, 22), ["holder", ...names(21)]);
});
