import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "perdure";
import { HubMismatchError } from "#src/store/format";
import { openHub } from "#src/store/open-hub";
import { readRecordedHub, RECORDED_HUBS, TRACKED_HUB } from "../support/recorded-hub.mjs";
import { expectedOutcomes, finishEverything, loadHub, readOutcomes } from "./taken-over-hub.mjs";

const FINISHED = ["Completed", "Failed", "Terminated"];
const shop = readRecordedHub("json-messages");
const toSecond = (time) => new Date(Math.floor(time / 1000) * 1000).toISOString();

for (const name of [...RECORDED_HUBS, TRACKED_HUB]) {
  const recorded = readRecordedHub(name);

  test(`${name}: every instance and entity reads as it did, and reading changes nothing`, async () => {
    const app = await loadHub(recorded);
    const opened = await app.openClient();
    const before = app.snapshot();
    for (const [id, expected] of Object.entries(recorded.instances)) {
      const status = await app.run(opened.client.getStatus(id, { showHistory: true }));
      const createdTime = toSecond(status.createdTime);
      const actual = { ...status, createdTime, lastUpdatedTime: toSecond(status.lastUpdatedTime) };
      // Microsoft's engine shows no input here, though it has one.
      const input = id === "start-queued-medium" ? "m".repeat(32_000) : expected.input;
      for (const [key, value] of Object.entries({ ...expected, input }))
        assert.deepEqual(actual[key], value, `${key} of ${id}`);
    }
    assert.deepEqual((await readOutcomes(app, opened, recorded)).entities, recorded.entities);
    assert.ok(app.snapshot() === before, "Storage has changed.");
  });

  test(`${name}: histories have the same events, functions and times`, async () => {
    const app = await loadHub(recorded);
    const { client } = await app.openClient();
    const outline = ({ EventType, FunctionName, Timestamp }) => [
      EventType,
      FunctionName,
      Date.parse(Timestamp),
    ];
    assert.ok(Object.keys(recorded.histories).length > 0);
    for (const [id, expected] of Object.entries(recorded.histories)) {
      const { history } = await app.run(client.getStatus(id, { showHistory: true }));
      assert.deepEqual(history.map(outline), expected.map(outline), id);
    }
  });

  for (const extendedSessionsEnabled of [true, false]) {
    test(`${name}: all that was running ends as it did under Microsoft's engine (sessions ${extendedSessionsEnabled})`, async () => {
      const app = await loadHub(recorded, { leases: "released", durableTask: { extendedSessionsEnabled } });
      assert.deepEqual(await finishEverything(app, recorded), expectedOutcomes(recorded));
      assert.deepEqual(app.messagesLeft(), []);
      assert.deepEqual(app.complaints, []);
    });
  }

  test(`${name}: it is refused, untouched, while Microsoft's engine holds leases`, async () => {
    const app = await loadHub(recorded, { leases: "held" });
    const before = app.snapshot();
    await assert.rejects(
      app.openClient(),
      (error) => error instanceof HubMismatchError && /still holds leases.*one-way/.test(error.message),
    );
    assert.ok(app.snapshot() === before, "Storage has changed.");
    await app.clock.advance(31_000);
    assert.ok((await app.openClient()).hub.takeover);
  });

  test(`${name}: it is refused, untouched, under another partitionCount`, async () => {
    const app = await loadHub(recorded, {
      durableTask: {
        storageProvider: { ...recorded.hostJson.extensions.durableTask.storageProvider, partitionCount: 3 },
      },
    });
    const before = app.snapshot();
    await assert.rejects(app.openClient(), /with partitionCount [24], but host.json asks for 3/);
    assert.ok(app.snapshot() === before, "Storage has changed.");
  });
}

test("no activity that has a result runs again, and each queued one runs once", async () => {
  const recorded = readRecordedHub("base64-messages");
  const app = await loadHub(recorded);
  await finishEverything(app, recorded);
  const greeted = app.activityRuns.filter(([name]) => name === "greet").map(([, input]) => input);
  // `start-queued` has all three cities to greet, `activity-queued` the last two, and `child-unborn` the first.
  assert.equal(
    greeted.toSorted((a, b) => a.localeCompare(b)).join(),
    "Lima,Lima,morning,Oslo,Oslo,parent,Pune,Pune",
  );
});

test("the rows of finished instances stay as they are", async () => {
  const app = await loadHub(shop);
  const isFinished = (id) =>
    id !== "failed-then-rewound" && FINISHED.includes(shop.instances[id]?.runtimeStatus);
  const finishedRows = () =>
    Object.values(app.world.storage.dump().tables)
      .flat()
      .filter((row) => isFinished(row.partitionKey));
  const before = finishedRows();
  await finishEverything(app, shop);
  assert.ok(before.length > 100);
  assert.deepEqual(finishedRows(), before);
});

test("a query finds the instances by status", async () => {
  const app = await loadHub(shop);
  const { client } = await app.openClient();
  for (const status of ["Completed", "Failed", "Suspended", "Pending"]) {
    const found = await app.run(client.getStatusBy({ runtimeStatus: [status] }));
    const expected = Object.values(shop.instances).filter(({ runtimeStatus }) => runtimeStatus === status);
    const byId = (statuses) => new Map(statuses.map(({ instanceId, output }) => [instanceId, output]));
    assert.deepEqual(byId(found), byId(expected));
  }
});

test("a purge takes rows, blobs and children, and leaves neighbours", async () => {
  const app = await loadHub(shop);
  const { client, hubClient } = await app.openClient();
  const tracesOf = (id) => {
    const { tables, containers } = app.world.storage.dump();
    const blobs = Object.keys(containers["shop-largemessages"]).filter((name) => name.startsWith(`${id}/`));
    return (
      Object.values(tables)
        .flat()
        .filter((row) => row.partitionKey === id).length + blobs.length
    );
  };
  const neighbour = tracesOf("completed-large");
  assert.equal(await app.run(hubClient.purge("completed")), 1);
  assert.deepEqual([tracesOf("completed"), tracesOf("completed-large")], [0, neighbour]);
  assert.equal(await app.run(hubClient.purge("completed-large")), 1);
  assert.equal(tracesOf("completed-large"), 0);
  assert.equal(await app.run(hubClient.purge("completed-child", { recursive: true })), 2);
  assert.equal(await app.run(hubClient.purge("@counter@large")), 1);
  assert.equal((await app.run(client.readEntityState(new EntityId("counter", "large")))).entityExists, false);
  assert.equal(await app.run(hubClient.purgeMany({ runtimeStatus: ["Terminated"] })), 1);
});

test("a finished instance's id can be used again, and it can be restarted", async () => {
  const app = await loadHub(shop);
  const { client } = await app.openClient();
  await app.run(client.startNew("fanOut", { instanceId: "completed-large", input: [2, 3] }));
  await app.run(client.restart("completed", false));
  await app.work(1);
  assert.deepEqual((await app.run(client.getStatus("completed-large"))).output, [4, 9]);
  const restarted = await app.run(client.getStatus("completed"));
  assert.deepEqual(restarted.output, shop.instances.completed.output);
  assert.ok(restarted.createdTime > new Date(shop.recordedAt));
});

test("a rewind of a failed parent rewinds its failed child rather than start it anew", async () => {
  const app = await loadHub(shop);
  const { client, hubClient } = await app.openClient();
  const { events } = await app.run(hubClient.history("failed-child"));
  const childId = events.find(({ type }) => type === "SubOrchestrationInstanceCreated").instanceId;
  const before = await app.run(hubClient.history(childId));
  app.program.overrides.throw = function* () {
    return "mended";
  };
  await app.run(client.rewind("failed-child", "fixed"));
  await app.work(1);
  assert.deepEqual((await app.run(client.getStatus("failed-child"))).output, {
    child: "mended",
    greeting: "Hello, parent",
  });
  assert.equal((await app.run(hubClient.history(childId))).executionId, before.executionId);
});

test("a rewind runs the failed activity again, however its failure was recorded", async () => {
  for (const [id, run] of [
    ["failed-activity", ["decline", "o1"]],
    ["failed-details", ["reserve", "tea"]],
  ]) {
    const app = await loadHub(shop);
    const { client } = await app.openClient();
    await app.run(client.rewind(id, "once more"));
    await app.work(0.5);
    assert.deepEqual(
      app.activityRuns.filter(([name]) => name === run[0]),
      [run],
    );
    assert.match((await app.run(client.getStatus(id))).output, /Card declined|No stock/);
  }
});

test("terminating a lock's holder lets the next in line have it", async () => {
  const app = await loadHub(shop);
  const { client } = await app.openClient();
  await app.run(client.terminate("lock-held", "enough"));
  await app.work(1);
  assert.equal((await app.run(client.getStatus("lock-awaited"))).runtimeStatus, "Completed");
});

test("a hub that Perdure created has no takeover", async () => {
  const app = await loadHub(shop, { durableTask: { hubName: "Fresh" } });
  assert.equal((await app.openClient()).hub.takeover, undefined);
  assert.equal((await app.openClient()).hub.takeover, undefined);
});

test("a hub of Microsoft's is refused, untouched, by code that hands in no takeover", async () => {
  const app = await loadHub(shop);
  async function assertRefused() {
    const before = app.snapshot();
    const opening = openHub({ ...app.world.spawn(), settings: app.settings });
    await assert.rejects(app.run(opening), /Microsoft's engine wrote .* needs loadTakeover/);
    assert.equal(app.snapshot(), before);
  }
  await assertRefused();
  await app.openClient();
  await assertRefused();
});
