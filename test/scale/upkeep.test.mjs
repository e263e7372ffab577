// The sweep's jobs on a hub too large for one sweep, and the revival of starts.
import assert from "node:assert/strict";
import { test } from "node:test";
import { tidyHub } from "#src/client/tidy";
import { StorageError } from "#src/storage/errors";
import { matches } from "#src/storage/memory/row-filter";
import { allRows } from "#src/storage/paging";
import { sleep } from "#src/system/clock";
import { createVirtualApp, HOUR, MINUTE, SECOND } from "./on-demand-app.mjs";

const range = (length) => Array.from({ length }, (_, index) => index);
const outage = () => Promise.reject(new StorageError("unavailable", "The test made this request fail."));
const isControlSend = ({ resource, operation }) => resource.includes("-control-") && operation === "send";
const sendsNothing = (request, perform) => (isControlSend(request) ? outage() : perform());

function createApp(retention) {
  const app = createVirtualApp({ durableTask: { perdure: { workerMode: "onDemand", retention } } });
  const { storage } = app.world;
  const queues = range(app.settings.partitionCount).map((index) => storage.queue(`shop-control-0${index}`));
  return Object.assign(app, {
    queues,
    open: (options) => app.clock.run(app.spawnProcess(options).open()),
    queued: async () => (await Promise.all(queues.map((queue) => queue.length()))).reduce((a, b) => a + b),
    startAndDie: (id) => assert.rejects(app.start(id, [], { intercept: sendsNothing })),
    /** Each sweep is made by a new process, as on a platform that scales to zero. */
    sweep: async (options) => app.clock.run((await app.open(options)).sweep()),
    /** As in a hub that is older than its index. */
    async insert(id, columns) {
      await storage.table("ShopPerdureIndex").write("build", { kind: "upsert", rowKey: "", columns: {} });
      await storage.table("ShopInstances").write(id, {
        kind: "insert",
        rowKey: "",
        columns: { PerdureCommit: "1", PerdureRunId: id, ...columns },
      });
    },
    insertFinished: (id, columns) =>
      app.insert(id, { RuntimeStatus: "Completed", CompletedTime: new Date(app.clock.now()), ...columns }),
    async notes(kind) {
      const where = [{ column: "PartitionKey", operator: "eq", value: kind }];
      const rows = [];
      for await (const row of allRows(storage.table("ShopPerdure"), { where })) rows.push(row);
      return rows;
    },
  });
}

/** Like Azure, answers a query after 5 s with what it has found so far. Here that is after ten rows. */
function slowScans({ world, clock }) {
  return async ({ resource, operation, args: [query] }, perform) => {
    if (resource !== "ShopInstances" || operation !== "query") return perform();
    await sleep(clock, 5 * SECOND);
    const page = await world.storage.table(resource).query({ ...query, where: [], pageSize: 10 });
    return { ...page, items: page.items.filter((row) => matches(row, query.where)) };
  };
}

test("every job of the sweep gets to the end of a table that takes three sweeps to scan", async () => {
  const app = createApp("01:00:00");
  const { hub } = await app.open();
  for (const index of range(1000)) await app.insert(`m-${index}`, { RuntimeStatus: "Running" });
  await app.insertFinished("a-expired");
  await app.insertFinished("z-expired");
  await app.clock.run(hub.notes.set("handled", "blob", {}));
  await app.clock.advance(8 * 24 * HOUR);
  await app.insertFinished("z-half-purged", { PerdurePurging: true });
  await app.insertFinished("z-recent");
  await app.startAndDie("z-abandoned");
  await app.clock.advance(MINUTE);
  const intercept = slowScans(app);

  await app.sweep({ intercept });
  assert.deepEqual([await app.statusOf("a-expired"), await app.notes("handled")], [undefined, []]);
  await app.insertFinished("a-behind-the-cursor", { CompletedTime: new Date(0) });
  await app.sweep({ intercept });
  await app.sweep({ intercept });
  for (const id of ["z-expired", "z-half-purged", "a-behind-the-cursor"])
    assert.equal(await app.statusOf(id), undefined, id);
  assert.deepEqual([await app.statusOf("z-recent"), await app.queued()], ["Completed", 1]);
});

test("a scan gets on even if each page takes all of its time to read", async () => {
  const app = createApp();
  for (const index of range(30)) await app.startAndDie(`start-${index}`);
  await app.clock.advance(MINUTE);
  for (const _ of range(4)) {
    const timeUp = new AbortController();
    const intercept = ({ resource, operation }, perform) => {
      if (operation === "query" && resource === "ShopInstances") timeUp.abort();
      return perform();
    };
    await app.clock.run(tidyHub((await app.open({ intercept })).hub, timeUp.signal));
  }
  assert.equal(await app.queued(), 30);
});

test("an instance that cannot be purged is named, and holds up no other", async () => {
  const app = createApp("01:00:00");
  await app.open();
  for (const id of ["a", ...range(300).map((index) => `b-${index}`)]) await app.insertFinished(id);
  await app.clock.advance(2 * HOUR);
  const intercept = ({ resource, args }, perform) =>
    resource === "ShopHistory" && args[0] === "a" ? outage() : perform();
  const { hub } = await app.open({ intercept });
  await assert.rejects(app.clock.run(tidyHub(hub, new AbortController().signal)), /At "a": The test made/);
  const { items } = await app.world.storage.table("ShopInstances").query({ where: [] });
  assert.deepEqual(
    items.map(({ partitionKey }) => partitionKey),
    ["a"],
  );
});

test("a resident worker revives starts while retention takes hours", async () => {
  const app = createApp("01:00:00");
  await app.open();
  for (const index of range(1000)) await app.insertFinished(`old-${index}`, { CompletedTime: new Date(0) });
  const intercept = async ({ resource, operation }, perform) => {
    if (resource === "ShopInstances" && operation === "delete") await sleep(app.clock, MINUTE);
    return perform();
  };
  const overrides = { perdure: { workerMode: "resident", retention: "01:00:00" } };
  await app.clock.run(app.spawnProcess({ intercept, overrides }).start());
  await app.clock.advance(5 * MINUTE);
  await app.startAndDie("abandoned");
  await app.completion("abandoned", 16 * MINUTE, 5 * SECOND);
  assert.equal(await app.statusOf("old-999"), "Completed");
});

test("a cursor that the table refuses starts the scan from the top", async () => {
  const app = createApp("01:00:00");
  const { hub } = await app.open();
  await app.insertFinished("old", { CompletedTime: new Date(0) });
  await app.clock.run(hub.notes.set("cursor", "retention", { continuation: "of another account" }));
  await app.sweep();
  assert.equal(await app.statusOf("old"), undefined);
});

test("waiting starts get one more message each, however many processes poll and sweep for a day", async () => {
  const app = createApp();
  const ids = range(1100).map((index) => `waiting-${index}`);
  const { client } = await app.open();
  await app.clock.run(Promise.all(ids.map((instanceId) => client.start({ name: "steps", instanceId }))));
  const queuedAtFirst = await app.queued();
  const poll = (process) => Promise.all(ids.map((id) => process.client.status(id)));
  for (const pauseMs of [31 * SECOND, 5 * SECOND, MINUTE, HOUR, 24 * HOUR]) {
    await app.clock.advance(pauseMs);
    const [first, second, sweeper] = [await app.open(), await app.open(), await app.open()];
    await app.clock.run(Promise.all([poll({ client }), poll(first), poll(second), sweeper.sweep()]));
    assert.equal(await app.queued(), queuedAtFirst + ids.length);
  }
});

const reviverFaults = {
  "dies before it sends": (request, perform, process) => (
    isControlSend(request) && process.kill(),
    perform()
  ),
  "cannot send": sendsNothing,
};

for (const [name, intercept] of Object.entries(reviverFaults)) {
  test(`an abandoned start is sent 30 s after a reviver that ${name}`, async () => {
    const app = createApp();
    await app.startAndDie("abandoned");
    await app.clock.advance(31 * SECOND);
    void (await app.open({ intercept })).client.status("abandoned");
    await app.clock.advance(SECOND);
    await app.asClient((client) => client.status("abandoned"));
    assert.equal(await app.queued(), 0);
    await app.clock.advance(30 * SECOND);
    await app.asClient((client) => client.status("abandoned"));
    assert.equal(await app.queued(), 1);
  });
}

test("a reviver whose retry collides with its own note still sends the start", async () => {
  const app = createApp();
  await app.startAndDie("abandoned");
  await app.clock.advance(31 * SECOND);
  const intercept = ({ args }, perform) => (args[0] === "revival" ? perform().then(perform) : perform());
  await app.asClient((client) => client.status("abandoned"), { intercept });
  assert.equal(await app.queued(), 1);
});

test("a revived start is sent again after its queue has been cleared", async () => {
  const app = createApp();
  await app.startAndDie("abandoned");
  await app.clock.advance(31 * SECOND);
  await app.asClient((client) => client.status("abandoned"));
  for (const queue of app.queues) {
    for (const { id, popReceipt } of await queue.receive(32, 1)) await queue.delete(id, popReceipt);
  }
  await app.clock.advance(15 * MINUTE);
  await app.sweep();
  assert.equal(await app.queued(), 1);
});
