// What a hub stores, and how it is searched and emptied.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { app, EntityId } from "perdure";
import { HubClient } from "#src/client/hub-client";
import { tidyHub } from "#src/client/tidy";
import { findHub, forClient } from "#src/store/open-hub";
import { escapeKey, fnv1a } from "#src/store/keys";
import { blobFolder } from "#src/store/large-values";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { outage, range, scenario, SECOND, storageScenario, timer } from "./scenario.mjs";

const LARGE = "x".repeat(50_000);
const ids = (statuses) => statuses.map(({ instanceId }) => instanceId);
const rowsOf = (storage, table, id) =>
  storage.dump().tables[table].filter(({ partitionKey }) => partitionKey === id);

function registerBasics() {
  const echo = app.activity("echo", { handler: (value) => value });
  const simple = app.orchestration("simple", function* ({ df }) {
    return yield echo(df.getInput());
  });
  app.orchestration("family", function* ({ df }) {
    return yield simple(df.getInput(), `${df.instanceId}-child`);
  });
  app.orchestration("waiter", function* ({ df }) {
    yield df.waitForExternalEvent("never");
  });
  app.orchestration("failing", function* () {
    throw new Error("no");
  });
  app.entity("cell", ({ df }) => df.setState(df.getInput()));
}

const HASHES = [
  ["order-42", 1461995252],
  ["Order-42", 1358274324],
  ["0f8fad5bd9cb469fa16570867728950e", 268986579],
  ["7c9e6679742540de944be07fc1f90ae7:3", 797460586],
  ["zamówienie-é", 3056888807],
  ["注文-😀", 1451331675],
];

test("ids are hashed and escaped as Microsoft's engine does", () => {
  for (const [id, hash] of [...HASHES, ["@counter@myKey", 1776272992], ["@cart@a/b#c", 4140846889]])
    assert.equal(fnv1a(id), hash);
  assert.deepEqual(["@cart@a/b#c", "^\\?\t"].map(escapeKey), ["@cart@a^0b^2c", "^^^1^3^É"]);
});

scenario("a start goes to the control queue that its id hashes to", async (stage) => {
  const { client } = await stage.start({ storageProvider: { partitionCount: 7 } }, { isWorker: false });
  for (const [instanceId, hash] of HASHES) {
    const queue = new RegExp(`^testhubname-control-0${hash % 7}$`);
    const before = stage.messages(queue).length;
    await client.startNew("any", { instanceId });
    assert.equal(stage.messages(queue).length, before + 1);
  }
});

scenario("History and Instances rows have Microsoft's keys, columns and types", async (stage) => {
  registerBasics();
  app.orchestration("recorded", function* (context) {
    const { df } = context;
    yield df.callActivity("echo", 1);
    yield timer(context, SECOND);
    yield df.callSubOrchestrator("simple", 2);
    return "done";
  });
  await (await stage.start({ defaultVersion: "1.0" })).run("recorded", { n: 1 }, { instanceId: "a^b" });
  const [{ rowKey, columns: instance }] = rowsOf(stage.storage, "TestHubNameInstances", "a^^b");
  const { ExecutionId } = instance;
  const assertHas = (actual, wanted) =>
    assert.deepEqual(Object.fromEntries(Object.keys(wanted).map((key) => [key, actual[key]])), wanted);
  assert.equal(rowKey, "");
  assert.match(ExecutionId, /^[\da-f]{32}$/);
  assertHas(instance, {
    Name: "recorded",
    Version: "1.0",
    RuntimeStatus: "Completed",
    Input: '{"n":1}',
    Output: '"done"',
    CustomStatus: "null",
    TaskHubName: "TestHubName",
    Generation: 0,
  });
  for (const time of ["CreatedTime", "LastUpdatedTime", "CompletedTime"])
    assert.ok(instance[time].date, time);

  const rows = rowsOf(stage.storage, "TestHubNameHistory", "a^^b");
  const sentinel = rows.pop();
  assertHas(
    { ...sentinel, ...sentinel.columns },
    { rowKey: "sentinel", ExecutionId, IsCheckpointComplete: true },
  );
  // Each episode takes four positions, of which the first and the last are columns of the rows between.
  const positions = ["1", "2", "5", "6", "9", "A", "D", "E"];
  assert.deepEqual(
    rows.map(({ rowKey }) => rowKey),
    positions.map((digit) => digit.padStart(16, "0")),
  );
  for (const { columns } of rows)
    assert.ok(
      columns._Timestamp.date && typeof columns.IsPlayed === "boolean" && columns.ExecutionId === ExecutionId,
    );
  const expected = [
    {
      EventType: "ExecutionStarted",
      EventId: -1,
      Name: "recorded",
      Version: "1.0",
      Input: '{"n":1}',
      OrchestrationInstance: JSON.stringify({ InstanceId: "a^b", ExecutionId }),
    },
    { EventType: "TaskScheduled", EventId: 0, Name: "echo", Input: undefined },
    { EventType: "TaskCompleted", EventId: -1, TaskScheduledId: 0, Result: "1" },
    { EventType: "TimerCreated", EventId: 1 },
    { EventType: "TimerFired", EventId: -1, TimerId: 1 },
    {
      EventType: "SubOrchestrationInstanceCreated",
      EventId: 2,
      Name: "simple",
      InstanceId: `${ExecutionId}:2`,
      Input: undefined,
    },
    { EventType: "SubOrchestrationInstanceCompleted", EventId: -1, TaskScheduledId: 2, Result: "2" },
    { EventType: "ExecutionCompleted", EventId: 3, OrchestrationStatus: "Completed", Result: '"done"' },
  ];
  for (const [index, { columns }] of rows.entries()) {
    assertHas(columns, expected[index]);
    assert.ok(columns[index % 2 === 0 ? "PerdureEpisodeStart" : "PerdureEpisodeEnd"].date);
  }
});

scenario("a column moves to a gzipped blob from 30,721 characters", async (stage) => {
  registerBasics();
  const { run } = await stage.start();
  const storedResult = async (length) => {
    await run("simple", "x".repeat(length - 2), { instanceId: `${length}` });
    return rowsOf(stage.storage, "TestHubNameHistory", `${length}`).find(
      ({ columns }) => columns.EventType === "TaskCompleted",
    ).columns;
  };
  assert.equal((await storedResult(30_720)).Result.length, 30_720);
  const { Result, ResultBlobName } = await storedResult(30_721);
  const blob = await stage.storage.container("testhubname-largemessages").get(ResultBlobName);
  assert.deepEqual([Result, gunzipSync(blob.content).length], ["", 30_721]);
  assert.match(ResultBlobName, /^30721\/history-[\dA-F]{16}-TaskCompleted-[\dA-F]+-Result\.json\.gz$/);
});

scenario("storeInputsInOrchestrationHistory records the inputs of activities and children", async (stage) => {
  registerBasics();
  const { run, history } = await stage.start({ storeInputsInOrchestrationHistory: true });
  await run("family", 7, { instanceId: "x" });
  const events = [...(await history("x")), ...(await history("x-child"))];
  assert.deepEqual(
    events.filter(({ type }) => /Scheduled|Created/.test(type)).map(({ input }) => input),
    ["7", "7"],
  );
});

scenario(
  "without fetchLargeMessagesAutomatically a status has URLs, and code still gets values",
  async (stage) => {
    registerBasics();
    const { client, run, state } = await stage.start({
      storageProvider: { fetchLargeMessagesAutomatically: false },
    });
    assert.ok((await run("family", LARGE, { instanceId: "x" })) === LARGE, "waitForResult gives the value");
    const { input, output } = await client.getStatus("x");
    for (const url of [input, output])
      assert.match(url, /^https?:.*\/testhubname-largemessages\/x\/.*\.json\.gz$/);
    assert.ok((await client.waitForResult(await client.restart("x"))) === LARGE, "restart uses the value");
    await client.signalEntity(new EntityId("cell", "a"), "set", LARGE);
    assert.ok((await stage.until(() => state(new EntityId("cell", "a")))) === LARGE);
  },
);

scenario("a tracking store holds the two tables, and nothing else", async (stage) => {
  registerBasics();
  const trackingStorage = createMemoryStorage(stage.world);
  const storageProvider = { trackingStoreConnectionName: "Tracking", trackingStoreNamePrefix: "Audit" };
  const { client, run } = await stage.start({ storageProvider }, { trackingStorage });
  assert.ok((await run("family", LARGE, { instanceId: "x" })) === LARGE);
  assert.deepEqual(ids(await client.getStatusAll()), ["x", "x-child"]);
  assert.deepEqual(
    Object.keys(stage.storage.dump().tables).filter((name) => /History|Instances/.test(name)),
    [],
  );
  await client.purgeInstanceHistory("x", { recursive: true });
  const { tables, queues } = trackingStorage.dump();
  assert.deepEqual([tables, queues], [{ AuditHistory: [], AuditInstances: [] }, {}]);
});

scenario("a hub refuses a process that would keep instances in other tables", async (stage) => {
  const trackingStorage = createMemoryStorage(stage.world);
  const tracked = (hubName, trackingStoreNamePrefix) => [
    { hubName, storageProvider: { trackingStoreConnectionName: "Tracking", trackingStoreNamePrefix } },
    { trackingStorage, isWorker: false },
  ];
  await stage.start(...tracked("Tracked", "Audit"));
  await stage.start(...tracked("Tracked", "Audit"));
  await assert.rejects(
    stage.start({ hubName: "Tracked" }),
    /prefix Audit, but .* no separate tracking store/,
  );
  await assert.rejects(stage.start(...tracked("Tracked", "Other")), /prefix Audit, but .* prefix Other/);
  await stage.start({ hubName: "Plain" }, { isWorker: false });
  await assert.rejects(stage.start(...tracked("Plain", "Other")), /created with no separate tracking store/);
});

scenario("a renamed hub does not take the old one's tracking store for Microsoft's", async (stage) => {
  registerBasics();
  const trackingStorage = createMemoryStorage(stage.world);
  const storageProvider = { trackingStoreConnectionName: "Tracking" };
  const { run } = await stage.start({ hubName: "First", storageProvider }, { trackingStorage });
  await run("simple", 1);
  await assert.rejects(
    stage.start({ hubName: "Second", storageProvider }, { trackingStorage }),
    /DurableTaskInstances holds the instances of another task hub.*trackingStoreNamePrefix/,
  );
});

scenario("a client is refused when the hub's tables are in another tracking account", async (stage) => {
  const [trackingStorage, elsewhere] = range(2).map(() => createMemoryStorage(stage.world));
  const storageProvider = { trackingStoreConnectionName: "Tracking" };
  const { hub } = await stage.start({ storageProvider }, { trackingStorage, isWorker: false });
  assert.deepEqual((await forClient(await findHub({ ...hub, trackingStorage }))).settings, hub.settings);
  await assert.rejects(
    forClient(await findHub({ ...hub, trackingStorage: elsewhere })),
    /not in the storage account of Tracking/,
  );
});

scenario("a hub refuses another partitionCount, and a release older than its format", async (stage) => {
  const { hub } = await stage.start({}, { isWorker: false });
  await assert.rejects(
    stage.start({ storageProvider: { partitionCount: 8 } }),
    /created with partitionCount 4.*asks for 8/,
  );
  assert.equal(Object.keys(stage.storage.dump().queues).filter((name) => name.includes("control")).length, 4);
  const notes = stage.storage.table(hub.names.notesTable);
  const { partitionKey, rowKey, columns } = (await notes.query({ where: [] })).items.find(
    (row) => row.columns.FormatVersion,
  );
  await notes.write(partitionKey, { kind: "upsert", rowKey, columns: { ...columns, FormatVersion: 99 } });
  await assert.rejects(stage.start(), /has format 99/);
});

storageScenario("queries filter by name, version, status, time and prefix, and page", async (stage) => {
  registerBasics();
  const { client, run, fail, reach } = await stage.start({ versionMatchStrategy: "None" });
  await client.signalEntity(new EntityId("cell", "a"), "set", 1);
  await Promise.all(range(3).map((n) => run("simple", n, { instanceId: `a-${n}`, version: `it's ${n}` })));
  await stage.sleep(20);
  const between = new Date(stage.clock.now());
  await stage.sleep(20);
  await fail("failing", null, { instanceId: "0" });
  await reach(await client.startNew("waiter", { instanceId: "b" }), "Running");
  const expectations = [
    [{}, ["0", "a-0", "a-1", "a-2", "b"]],
    [{ name: "waiter" }, ["b"]],
    [{ version: "it's 1" }, ["a-1"]],
    [{ runtimeStatus: ["Failed", "Running"] }, ["0", "b"]],
    [{ createdTimeFrom: between }, ["0", "b"]],
    [{ createdTimeTo: between }, ["a-0", "a-1", "a-2"]],
    [{ createdTimeFrom: new Date(-8.64e15), createdTimeTo: new Date(8.64e15), instanceIdPrefix: "b" }, ["b"]],
    [
      {
        instanceIdPrefix: "a-",
        name: "simple",
        version: "it's 2",
        createdTimeFrom: new Date(0),
        createdTimeTo: between,
        runtimeStatus: [
          "Running",
          "Completed",
          "ContinuedAsNew",
          "Failed",
          "Canceled",
          "Terminated",
          "Pending",
          "Suspended",
        ],
      },
      ["a-2"],
    ],
  ];
  for (const [filter, expected] of expectations)
    assert.deepEqual(ids(await client.getStatusBy(filter)), expected, JSON.stringify(filter));
  const pages = [];
  let continuationToken;
  do {
    const page = await client.listInstances({ pageSize: 2, continuationToken });
    pages.push(ids(page.items));
    ({ continuationToken } = page);
  } while (continuationToken);
  assert.deepEqual(pages.flat(), expectations[0][1]);
  assert.ok(pages.every((page) => page.length <= 2));
});

scenario("a query finds an instance by name in whatever case it was started", async (stage) => {
  registerBasics();
  const { client, run } = await stage.start();
  await run("SIMPLE", 1, { instanceId: "x" });
  assert.deepEqual(ids(await client.getStatusBy({ name: "simple" })), ["x"]);
});

storageScenario("purge removes rows and blobs, by id, with children or by filter", async (stage) => {
  registerBasics();
  const { client, run, reach, hub } = await stage.start();
  const purge = async (id, options) => (await client.purgeInstanceHistory(id, options)).instancesDeleted;
  for (const instanceId of ["a", "b", "c"]) await run("family", LARGE, { instanceId });
  await reach(await client.startNew("waiter", { instanceId: "running", input: LARGE }), "Running");
  assert.deepEqual([await purge("a"), await purge("a"), await purge("b", { recursive: true })], [1, 0, 2]);
  assert.deepEqual(ids(await client.getStatusAll()), ["a-child", "c", "c-child", "running"]);
  assert.deepEqual(await client.purgeInstanceHistoryBy({ createdTimeFrom: new Date(0) }), {
    instancesDeleted: 3,
  });
  assert.equal(await purge("running"), 1);
  const { historyTable, instancesTable } = hub.names;
  for (const table of [historyTable, instancesTable])
    assert.deepEqual((await stage.storage.table(table).query({ where: [] })).items, []);
  await stage.until(async () => (await hub.largeValues.list("")).length === 0, 10 * SECOND);
  assert.equal(await run("family", "again", { instanceId: "a" }), "again");
});

scenario("continueAsNew and entity updates leave no pile of old blobs", async (stage) => {
  registerBasics();
  app.orchestration("eternal", function* ({ df }) {
    const [round] = df.getInput();
    yield df.callEntity(new EntityId("cell", "a"), "set", yield df.callActivity("echo", round + LARGE));
    if (round > 0) df.continueAsNew([round - 1, LARGE]);
  });
  const { run, hub } = await stage.start();
  const blobsAfter = async (rounds) => {
    await run("eternal", [rounds, LARGE], { instanceId: `${rounds}` });
    await stage.sleep(5 * SECOND);
    return [...(await hub.largeValues.list(`${rounds}/`)), ...(await hub.largeValues.list("@"))];
  };
  const few = await blobsAfter(1);
  const many = await blobsAfter(8);
  assert.ok(many.length <= few.length, many.join("\n"));
});

scenario("what a crashed purge left of an entity is gone after a week and a day's notice", async (stage) => {
  registerBasics();
  const { client, state } = await stage.start();
  const cell = new EntityId("cell", "a");
  await client.signalEntity(cell, "set", LARGE);
  await stage.until(() => state(cell));
  const intercept = ({ service, operation }, perform) =>
    service === "blob" && operation === "delete" ? Promise.reject(outage()) : perform();
  const crashing = await stage.start({}, { isWorker: false, intercept });
  await assert.rejects(new HubClient(crashing.hub).purge("@cell@a"), { mayHaveHappened: true });
  const blobs = () => crashing.hub.largeValues.list(blobFolder("@cell@a"));
  assert.notDeepEqual(await blobs(), []);

  const tidyAfter = async (days) => {
    const { hub } = await stage.start({}, { isWorker: false, skewMs: days * 24 * 3600 * SECOND });
    await tidyHub(hub, new AbortController().signal);
    return hub;
  };
  await tidyAfter(8);
  const hub = await tidyAfter(9);
  assert.deepEqual(await blobs(), []);
  for (const table of [hub.names.historyTable, hub.names.instancesTable])
    assert.deepEqual(rowsOf(stage.storage, table, "@cell@a"), []);
});
