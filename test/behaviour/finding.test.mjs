// Lists by order, time of completion, version, tag, hold and error.
import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { MINUTE, playOnce, range, scenario, SECOND, storageScenario, timer } from "./scenario.mjs";

function register() {
  app.orchestration("order", function* ({ df }) {
    const { waits, fails, tags, again } = df.getInput() ?? {};
    if (waits) yield df.waitForExternalEvent("go");
    if (tags) df.setTags(tags);
    if (again) df.continueAsNew({ waits: true });
    if (fails) throw new Error(fails);
  });
}

async function idsOf(client, options) {
  const ids = [];
  let continuationToken;
  do {
    const page = await client.listInstances({ ...options, continuationToken });
    ids.push(...page.items.map(({ instanceId }) => instanceId));
    ({ continuationToken } = page);
  } while (continuationToken);
  return ids;
}

const inIdOrder = (ids) => ids.toSorted((a, b) => (a < b ? -1 : 1));

async function assertFinds(client, filter, ids) {
  const message = JSON.stringify(filter);
  assert.deepEqual(await idsOf(client, { ...filter, order: "newest", pageSize: 2 }), ids, message);
  assert.deepEqual(await idsOf(client, { ...filter, order: "id" }), inIdOrder(ids), message);
}

/** One after the other, so that each is newer than the last. */
async function startAll(stage, worker, inputs) {
  for (const [instanceId, { tags, version, ...input }] of Object.entries(inputs)) {
    await worker.client.startNew("order", { instanceId, input, tags, version });
    await worker.reach(instanceId, input.waits ? "Running" : input.fails ? "Failed" : "Completed");
    await stage.sleep(5);
  }
}

storageScenario("the newest come first, in pages, under any filter", async (stage) => {
  register();
  const worker = await stage.start({ versionMatchStrategy: "None" });
  await startAll(stage, worker, {
    c: { tags: { customer: "17", region: "eu" } },
    a: { fails: "Card DECLINED", version: "2", tags: { customer: "17" } },
    "b^ü'": { waits: true, tags: { customer: "170" } },
    e: { waits: true, version: "2" },
    d: { fails: "Out of stock" },
  });
  const { client } = await stage.start({}, { isWorker: false });
  await stage.sleep(SECOND);
  const newest = (filter) => idsOf(client, { order: "newest", ...filter });

  for (const pageSize of [1, 2, 100])
    assert.deepEqual(await newest({ pageSize }), ["d", "e", "b^ü'", "a", "c"]);
  assert.deepEqual(await idsOf(client), ["a", "b^ü'", "c", "d", "e"]);
  const expectations = [
    [{ runtimeStatus: ["Failed", "Running"] }, ["d", "e", "b^ü'", "a"]],
    [{ runtimeStatus: ["Completed"], name: "ORDER" }, ["c"]],
    [{ version: "2" }, ["e", "a"]],
    [{ noVersion: true }, ["d", "b^ü'", "c"]],
    [{ noVersion: false }, ["e", "a"]],
    [{ tags: { customer: "17" } }, ["a", "c"]],
    [{ tags: { customer: "17", region: "eu" } }, ["c"]],
    [{ tags: { constructor: "17" } }, []],
    [{ errorContains: "card declined" }, ["a"]],
    [{ instanceIdPrefix: "b^" }, ["b^ü'"]],
    [{ completedTimeFrom: new Date(0) }, ["d", "a", "c"]],
    [{ completedTimeTo: new Date(0) }, []],
    [{ createdTimeFrom: new Date(-1), createdTimeTo: new Date(8e15) }, ["d", "e", "b^ü'", "a", "c"]],
  ];
  for (const [filter, ids] of expectations) {
    await assertFinds(client, filter, ids);
  }
});

scenario("a run that has just failed is among the last hour's, however long ago it began", async (stage) => {
  register();
  const worker = await stage.start();
  await startAll(stage, worker, { old: { waits: true, fails: "late" }, earlier: { fails: "early" } });
  await stage.sleep(61 * MINUTE);
  await startAll(stage, worker, { recent: { fails: "recent" } });
  await worker.client.raiseEvent("old", "go");
  await worker.reach("old", "Failed");
  const { client } = await stage.start({}, { isWorker: false });
  await stage.sleep(SECOND);
  const completedTimeFrom = new Date(stage.clock.now() - 60 * MINUTE);
  assert.deepEqual(await idsOf(client, { runtimeStatus: ["Failed"], completedTimeFrom }), ["old", "recent"]);
});

scenario("time bounds are inclusive to the millisecond", async (stage) => {
  register();
  const worker = await stage.start();
  await startAll(stage, worker, { one: {} });
  const { createdAt, completedAt } = await worker.hub.instances.get("one");
  for (const [name, time] of Object.entries({ createdTime: createdAt, completedTime: completedAt })) {
    const count = async (from, to) => {
      const bounds = { [`${name}From`]: new Date(time + from), [`${name}To`]: new Date(time + to) };
      return (await idsOf(worker.client, { order: "newest", ...bounds })).length;
    };
    assert.deepEqual([await count(0, 0), await count(1, 9), await count(-9, -1)], [1, 0, 0], name);
  }
});

scenario("the list follows tags, continueAsNew, suspension, rewinds, reuse and purges", async (stage) => {
  register();
  const worker = await stage.start();
  const { client } = worker;
  const reader = await stage.start({}, { isWorker: false });
  async function expect(filter, ids) {
    await stage.sleep(1500);
    assert.deepEqual(await idsOf(reader.client, { order: "newest", ...filter }), ids);
  }
  await client.startNew("order", {
    instanceId: "a",
    input: { waits: true, tags: { step: "2" }, again: true },
    tags: { step: "1" },
  });
  await startAll(stage, worker, { b: { fails: "no", tags: { kind: "first" } } });
  await expect({ tags: { step: "1" } }, ["a"]);
  await expect({}, ["b", "a"]);

  const continuedAfter = new Date(stage.clock.now());
  await client.raiseEvent("a", "go");
  await expect({ tags: { step: "2" } }, ["a"]);
  await expect({}, ["b", "a"]);
  await expect({ createdTimeFrom: continuedAfter }, ["a"]);
  await expect({ createdTimeTo: continuedAfter }, ["b"]);
  await client.suspend("a");
  await expect({ runtimeStatus: ["Suspended"] }, ["a"]);

  await worker.stop();
  await client.rewind("b", "again", { force: true });
  await expect({ runtimeStatus: ["Pending"] }, ["b"]);
  await (await stage.start()).reach("b", "Failed");
  await client.startNew("order", { instanceId: "b" });
  await expect({ runtimeStatus: ["Completed"] }, ["b"]);
  await client.purgeInstanceHistory("b");
  const rows = JSON.stringify(stage.storage.dump().tables.TestHubNamePerdureIndex);
  assert.doesNotMatch(rows, /\\"b\\"|first/);
});

scenario("runs that no worker accepts are on hold, and counted by version", async (stage) => {
  register();
  const worker = await stage.start({ defaultVersion: "1" });
  await startAll(stage, worker, { sleeping: { waits: true }, failed: { fails: "no" }, done: {} });
  for (const index of range(3))
    await worker.client.startNew(index ? "order" : "ORDER", { instanceId: `later-${index}`, version: "2" });
  await stage.sleep(5 * SECOND);
  assert.deepEqual(inIdOrder(await idsOf(worker.client, { onHold: true })), [
    "later-0",
    "later-1",
    "later-2",
  ]);
  const { items } = await worker.hubClient.listing.countVersions();
  assert.deepEqual(items.map(({ version, unfinished, failed }) => [version, unfinished, failed]).toSorted(), [
    ["1", 1, 1],
    ["2", 3, 0],
  ]);

  await worker.stop();
  await (await stage.start({ defaultVersion: "2" })).reach("later-2", "Completed");
  await stage.until(async () => (await worker.hubClient.listing.count({ onHold: true })).count === 0);
});

test("runs that keep continuing as new keep their places, so paging and bulk actions miss none", () =>
  playOnce(async (stage) => {
    app.orchestration("loop", function* (context) {
      yield timer(context, 3 * SECOND);
      context.df.continueAsNew();
    });
    const worker = await stage.start();
    const { client } = await stage.start({}, { isWorker: false });
    const ids = range(250).map((index) => `loop-${index}`);
    for (const instanceId of ids) await worker.client.startNew("loop", { instanceId });
    await stage.sleep(5 * SECOND);
    assert.deepEqual(await idsOf(client, { order: "newest", pageSize: 3 }), ids.toReversed());
    const { done } = await (await client.bulk.plan("terminate", { name: "loop" })).run();
    await stage.sleep(20 * SECOND);
    assert.deepEqual([done, await idsOf(client, { runtimeStatus: ["Running"] })], [250, []]);
  }));

scenario("a bulk action stops before it acts on more runs than it counted", async (stage) => {
  app.orchestration("stalls", function* ({ df }) {
    yield df.waitForExternalEvent("stall");
    df.setTags({ stage: "stuck" });
    yield df.waitForExternalEvent("never");
  });
  const { client } = await stage.start();
  const ids = await Promise.all(range(12).map(() => client.startNew("stalls")));
  const stall = (some) =>
    Promise.all(some.map((id) => client.raiseEvent(id, "stall"))).then(() => stage.sleep(3 * SECOND));
  await stall(ids.slice(0, 2));
  const plan = await client.bulk.plan("terminate", { tags: { stage: "stuck" } });
  await stall(ids.slice(2));
  const { done, stopped } = await plan.run();
  assert.deepEqual([plan.count, done], [2, 2]);
  assert.match(stopped, /More runs match now/);
});

scenario("a filter that cannot be meant is refused", async (stage) => {
  const { client } = await stage.start();
  const refused = [
    [{ order: "oldest" }, /order must be newest or id/],
    [{ noVersion: true, version: "1" }, /not for both/],
    [{ noVersion: "yes" }, /must be true or false/],
    [{ tags: { customer: undefined } }, /must be a string/],
    [{ tags: "customer=17" }, /must be an object/],
    [{ completedTimeFrom: "today" }, /valid Date/],
    [{ errorContains: "x".repeat(100_000) }, /A filter/],
    [{ order: "newest", continuationToken: "nonsense" }, /continuation token/],
  ];
  for (const [options, message] of refused) await assert.rejects(client.listInstances(options), message);
  const createdTimeFrom = new Date(0);
  await assert.rejects(
    client.purgeInstanceHistoryBy({ createdTimeFrom, tags: {} }),
    /tags must not be empty/,
  );
});
