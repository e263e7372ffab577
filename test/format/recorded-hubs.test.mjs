// A hub that Perdure wrote opens whole in every later release.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { FORMAT_VERSION, readLedger } from "#src/model/ledger";
import { LARGE, world } from "../fixtures/format-1/app.mjs";
import "../fixtures/format-2/app.mjs";
import { createAccount, DAY, SECOND } from "./engine.mjs";

const FORMATS = Array.from({ length: FORMAT_VERSION }, (_, index) => index + 1);
const recordingOf = (format) =>
  JSON.parse(readFileSync(new URL(`../fixtures/format-${format}/hub.json`, import.meta.url)));
function openAccount(format) {
  const { recordedAt, contents } = recordingOf(format);
  return createAccount({ seed: 3, startsAt: recordedAt + 60 * SECOND, contents, hasSchedules: format > 1 });
}
const parse = (json) => json && JSON.parse(json);

/** By instance: its status in the recording, the events it still needs, its output, and how it ends if it does not complete. */
const FIRST_INSTANCES = {
  completed: ["Completed", [], ["Hello, Oslo", ["Hello, Lima"]]],
  "completed-child": ["Completed", [], ["Hello, Lima"]],
  "completed-large": ["Completed", [], [LARGE]],
  terminated: ["Terminated", [], "no stock", "Terminated"],
  "terminate-queued": ["Running", [], "too late", "Terminated"],
  failed: ["Failed", [], ["Hello, once", "charged o1"]],
  rewound: ["Pending", [], ["charged o2"]],
  "failure-caught": ["Running", [1], true],
  guid: ["Running", [1], true],
  continued: ["Running", [2, 3], [1, 2, 3]],
  timer: ["Running", [], ["slept"]],
  "timer-long": ["Running", [], ["slept"]],
  "timer-in-memory": ["Running", [], [1, "slept"]],
  retry: ["Running", [], ["charged o3"]],
  activities: ["Running", [], ["Hello, first", [1, 2, 3, 4, 5, 6]]],
  "child-awaited": ["Running", [], [[1]]],
  child: ["Running", [1], [1]],
  "child-start-unsent": ["Running", [], [1, ["Hello, Pune"]]],
  "large-rows": ["Running", [1], [LARGE, 1]],
  "start-queued": ["Pending", [], ["Hello, Rome"]],
  "start-queued-large": ["Pending", [], [LARGE]],
  "start-delayed": ["Pending", [], ["Hello, later"]],
  event: ["Running", [2], [1, 2]],
  "events-queued": ["Running", [], [1, 2]],
  "event-early": ["Running", [], ["slow", "quick"]],
  "event-large": ["Running", [2], [LARGE, 2]],
  suspended: ["Suspended", [2], [1, 2]],
  "lock-held": ["Running", [1], "moved"],
  "lock-awaited": ["Running", [1], "moved"],
  "entity-reply-unsent": ["Running", [], [1, 4]],
};
const FIRST_ENTITIES = {
  plain: 10,
  large: LARGE,
  scheduled: 10,
  called: 4,
  from: -10,
  to: 15,
  purged: undefined,
};
/** What the recordings have as well from format 2 on. */
const LATER_INSTANCES = {
  "events-paged": ["Pending", [], Array.from({ length: 20 }, (_, index) => index + 1)],
  "young-first": ["Running", [], ["slept", "slept"]],
  young: ["Pending", [], ["slept", "slept"]],
  "grouped-a": ["Pending", [], []],
  "grouped-e": ["Pending", [], []],
  "grouped-i": ["Pending", [], []],
  branches: ["Running", [1], ["Hello, deep", "Hello, raced", "Hello, settled", "Hello, direct", 1]],
  "cancel-queued": ["Running", [1], "withdrawn", "Canceled"],
  "cancel-cleaning-up": ["Running", [1], "withdrawn", "Canceled"],
  "cancel-stopping": ["Running", [1], "withdrawn", "Canceled"],
  "limit-held": ["Running", [], [1, 2, 3]],
  "limit-awaited": ["Pending", [], []],
  talkative: ["Running", [1], [5, "approved"]],
  deadline: [
    "Running",
    [1],
    "Orchestrator function 'cancellable' failed: The orchestration did not finish within 86400 s.",
    "Failed",
  ],
};
const LATER_ENTITIES = { to: 215, popular: 80 };

test("the recording of format 2 holds nurseries, side rows and folded rows", () => {
  const { ShopHistory, ShopPerdure } = recordingOf(2).contents.tables;
  const hasSideRows = (id) =>
    ShopHistory.some((row) => row.partitionKey === id && row.rowKey.startsWith("side-"));
  for (const id of ["@counter@to", "@counter@popular", "events-paged", "talkative"])
    assert.ok(hasSideRows(id), id);
  assert.ok(ShopHistory.some(({ rowKey }) => rowKey.startsWith("side-line-")));
  assert.ok(ShopHistory.some(({ columns }) => "PerdureEpisodeStart" in columns));
  const nurseries = ShopPerdure.filter(({ partitionKey }) => partitionKey === "nursery");
  assert.ok(nurseries.some(({ columns }) => /"young".*"TimerFired"/.test(columns.Runs0)));
  assert.ok(nurseries.some(({ columns }) => "EmptySince" in columns));
});

/** With no worker running, so the answers are the recorded ones. */
async function talkToRecordedRun(clock, client) {
  for (const [updateId, answer] of [
    ["add-2", "2"],
    ["add-3", "5"],
  ])
    assert.equal(await clock.run(client.updates.send("talkative", { name: "add", updateId })), answer);
  const reader = await clock.run(client.streams.open("talkative"));
  assert.equal((await clock.run(reader.next(0))).entries[0].json, JSON.stringify("a".repeat(3000)));
  reader.close();
  const token = parse((await clock.run(client.status("talkative"))).customStatus)
    .split("/")
    .at(-1);
  assert.equal(
    await clock.run(client.updates.callbacks.settle("talkative", token, '"approved"', 0)),
    "stored",
  );
}

for (const format of FORMATS) {
  const INSTANCES = { ...FIRST_INSTANCES, ...(format > 1 && LATER_INSTANCES) };
  const ENTITIES = { ...FIRST_ENTITIES, ...(format > 1 && LATER_ENTITIES) };
  const byInstance = (pick) =>
    Object.fromEntries(Object.entries(INSTANCES).map(([id, row]) => [id, pick(row, id)]));

  test(`the recording of format ${format} holds work that only a ledger knows of`, () => {
    const { contents } = recordingOf(format);
    assert.equal(
      contents.tables.ShopPerdure.find(({ rowKey }) => rowKey === "format").columns.FormatVersion,
      format,
    );
    const ledgerOf = (id) =>
      readLedger(
        contents.tables.ShopHistory.find((row) => row.partitionKey === id && row.rowKey === "sentinel")
          .columns.PerdureLedger,
        id,
      );
    for (const id of ["activities", "timer-in-memory"])
      assert.ok(Object.values(ledgerOf(id).anchors).flat().length > 0, id);
    for (const id of ["child-start-unsent", "@counter@called"])
      assert.equal(ledgerOf(id).outbox.length, 1, id);
    assert.equal(ledgerOf("event-early").order.early.length, 1);
    assert.equal(ledgerOf("@counter@from").run.queue.length, 1);
    assert.ok(contents.queues["shop-workitems"].length > 0);
  });

  test(`a hub of format ${format} reads as it did`, async () => {
    const account = openAccount(format);
    const { client } = await account.open();
    const { items } = await account.clock.run(client.listing.query({}));
    const statuses = Object.fromEntries(
      items.map(({ instanceId, runtimeStatus }) => [instanceId, runtimeStatus]),
    );
    assert.deepEqual(
      statuses,
      byInstance(([status]) => status),
    );
    const { version, customStatus, waitingFor } = await account.clock.run(client.status("event"));
    assert.deepEqual([version, parse(customStatus), waitingFor], ["1.0", { step: 1 }, ['event "go"']]);
    const { events } = await account.clock.run(client.history("completed-large"));
    assert.equal(parse(events.find(({ type }) => type === "TaskCompleted").result), LARGE);
  });

  test(`all that was running in a hub of format ${format} finishes, and no finished step runs again`, async () => {
    world.runs.length = 0;
    const account = openAccount(format);
    const { clock, storage, complaints } = account;
    const { client } = await account.open();
    for (const [id, [, events]] of Object.entries(INSTANCES)) {
      for (const value of events) await clock.run(client.raiseEvent(id, "go", JSON.stringify(value)));
    }
    await clock.run(client.resume("suspended"));
    await clock.run(client.rewind("failed"));
    if (format > 1) await talkToRecordedRun(clock, client);
    for (const days of [0, 1, 2, 3, 4]) {
      await clock.advance(days * DAY);
      const worker = await account.startWorker();
      await clock.advance(600 * SECOND);
      await clock.run(worker.stop());
    }

    const { items } = await clock.run(client.listing.query({}));
    const ends = Object.fromEntries(
      items.map(({ instanceId, runtimeStatus, output }) => [instanceId, [runtimeStatus, parse(output)]]),
    );
    assert.deepEqual(ends, {
      ...byInstance(([, , output, end = "Completed"]) => [end, output]),
      "child-unborn": ["Completed", ["Hello, Pune"]],
      ...(format > 1 && { "yearly-20300103T000000Z": ["Completed", []] }),
    });
    for (const [key, state] of Object.entries(ENTITIES)) {
      assert.deepEqual(
        parse((await clock.run(client.entities.get({ name: "counter", key })))?.state),
        state,
        key,
      );
    }
    const greeted = world.runs.filter(([name]) => name === "greet").map(([, input]) => input);
    assert.equal(greeted.toSorted((a, b) => a.localeCompare(b)).join(), "later,Pune,Rome");
    assert.ok(!world.runs.some(([, input]) => input === "cancelled"));
    const left = Object.values(storage.dump().queues)
      .flat()
      .map(({ text }) => JSON.parse(atob(text)).body.to);
    assert.deepEqual([left, complaints], [format > 1 ? ["@@schedule@yearly"] : [], []]);
  });
}

test("a hub that Perdure created does not load the takeover's code", async () => {
  await openAccount(1).startWorker();
  const loaded = Object.keys(createRequire(import.meta.url).cache);
  assert.ok(loaded.some((path) => /src.store.hub\.js$/.test(path)));
  assert.deepEqual(
    loaded.filter((path) => /dist.src.takeover/.test(path)),
    [],
  );
});
