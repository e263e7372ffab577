// A hub moves to a new format only once no worker of an earlier one is running.
import assert from "node:assert/strict";
import { app } from "perdure";
import { MINUTE, range, scenario, SECOND } from "../behaviour/scenario.mjs";

const notesOf = ({ storage }) => storage.table("TestHubNamePerdure");
const storedFormat = async (stage) => (await notesOf(stage).get("hub", "format")).columns.FormatVersion;
const storedLedger = async ({ storage }, id) =>
  JSON.parse((await storage.table("TestHubNameHistory").get(id, "sentinel")).columns.PerdureLedger);

async function setFormat(stage, FormatVersion) {
  const { columns } = await notesOf(stage).get("hub", "format");
  await notesOf(stage).write("hub", {
    kind: "upsert",
    rowKey: "format",
    columns: { ...columns, FormatVersion },
  });
}

/** Keeps the roster row of a worker that knows only format 1, and so does not say which it knows. */
function pretendOldWorker(stage) {
  const stopped = new AbortController();
  void (async () => {
    while (!stopped.signal.aborted) {
      const now = stage.clock.now();
      const columns = { Revision: 0, LastRenewal: new Date(now), ExpiresAt: new Date(now + 30 * SECOND) };
      await notesOf(stage).write("workers", { kind: "upsert", rowKey: "old", columns });
      await stage.sleep(10 * SECOND, stopped.signal);
    }
  })();
  return () => stopped.abort();
}

function registerGuid() {
  app.activity("echo", { handler: (value) => value });
  app.orchestration("guid", function* ({ df }) {
    const guid = df.newGuid("order");
    const recorded = yield df.callActivity("echo", guid);
    yield df.waitForExternalEvent("go");
    return recorded === guid ? guid : "changed";
  });
}

/** Their first episodes have one time, since the worker's clock stands still. */
async function startAtOneTime(stage, { client, system }, prefix) {
  const [now, frozenAt] = [system.clock.now, stage.clock.now()];
  const ids = range(4).map((n) => `${prefix}${n}`);
  system.clock.now = () => frozenAt;
  for (const instanceId of ids) await client.startNew("guid", { instanceId });
  await stage.sleep(5 * SECOND);
  system.clock.now = now;
  return ids;
}

scenario(
  "new executions get their own GUIDs once the old workers have gone, and running ones keep theirs",
  async (stage) => {
    registerGuid();
    await stage.start({}, { isWorker: false });
    await setFormat(stage, 1);
    const stopOldWorker = pretendOldWorker(stage);
    const first = await stage.start();
    const early = await startAtOneTime(stage, first, "early");
    await stage.sleep(2 * MINUTE);
    assert.equal(await storedFormat(stage), 1);
    assert.equal((await storedLedger(stage, early[0])).run.name, "guid");

    stopOldWorker();
    await stage.until(async () => (await storedFormat(stage)) === 2, MINUTE);
    const late = await startAtOneTime(stage, first, "late");
    // An old worker that opened the hub before it was raised finds no ledger that it could act on.
    assert.deepEqual(Object.keys(await storedLedger(stage, late[0])), ["format", "ledger"]);

    await first.stop();
    const { client } = await stage.start();
    const guidsOf = async (ids) =>
      new Set(
        await Promise.all(
          ids.map((id) => client.raiseEvent(id, "go", null).then(() => client.waitForResult(id))),
        ),
      );
    const [before, after] = [await guidsOf(early), await guidsOf(late)];
    assert.deepEqual([before.size, after.size], [1, 4]);
    assert.ok(!before.has("changed") && !after.has("changed"));
  },
);

scenario("a cancellation that waits for an earlier message is kept from old workers", async (stage) => {
  registerGuid();
  await stage.start({}, { isWorker: false });
  await setFormat(stage, 1);
  const stopOldWorker = pretendOldWorker(stage);
  const { client, hub, reach } = await stage.start();
  const id = await client.startNew("guid");
  await reach(id, "Running");
  const { queues } = hub;
  const send = queues.sendTo.bind(queues);
  queues.sendTo = (to, messages) =>
    send(to, messages, messages[0].kind === "event" ? stage.clock.now() + MINUTE : undefined);
  await client.raiseEvent(id, "late");
  await client.cancel(id);
  await stage.sleep(20 * SECOND);
  const { format, ledger } = await storedLedger(stage, id);
  assert.deepEqual([format, ledger?.order.early.length], [2, 1]);
  await reach(id, "Canceled");
  stopOldWorker();
});

scenario(
  "a name that no listed worker has waits while an old worker, which lists nothing, may have it",
  async (stage) => {
    await stage.start({}, { isWorker: false });
    const stopOldWorker = pretendOldWorker(stage);
    await stage.start();
    const { client, reach } = await stage.start({}, { isWorker: false });
    const id = await client.startNew("theirs");
    await stage.sleep(MINUTE);
    assert.equal((await client.getStatus(id)).runtimeStatus, "Pending");
    stopOldWorker();
    await reach(id, "Failed");
  },
);

scenario("health names an old worker that turns up on a hub of a later format", async (stage) => {
  const { problems } = await stage.start();
  const stopOldWorker = pretendOldWorker(stage);
  await stage.sleep(15 * SECOND);
  assert.match((await problems())[0].cause, /earlier release/);
  assert.match(stage.logs.at(-1).message, /earlier release/);
  stopOldWorker();
});

scenario("an instance of a later format is left untouched", async (stage) => {
  stage.isChaotic = true;
  registerGuid();
  const first = await stage.start();
  const id = await first.client.startNew("guid");
  await stage.sleep(5 * SECOND);
  await first.stop();
  const table = stage.storage.table("TestHubNameHistory");
  const { columns } = await table.get(id, "sentinel");
  const PerdureLedger = JSON.stringify({ ...JSON.parse(columns.PerdureLedger), format: 3 });
  const etag = await table.write(id, {
    kind: "upsert",
    rowKey: "sentinel",
    columns: { ...columns, PerdureLedger },
  });
  await (await stage.start()).client.raiseEvent(id, "go", null);
  await stage.sleep(MINUTE);
  assert.deepEqual([(await table.get(id, "sentinel")).etag, stage.messages().length], [etag, 1]);
  assert.match(stage.logs.at(-1).error, /has format 3/);
});
