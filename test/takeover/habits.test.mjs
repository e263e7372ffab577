// States that Microsoft's engine leaves when it is killed, made by editing a hub that it recorded.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { EntityId } from "perdure";
import { partitionOf } from "#src/store/keys";
import { readRecordedHub } from "../support/recorded-hub.mjs";
import { expectedOutcomes, finishEverything, loadHub } from "./taken-over-hub.mjs";

const CITIES = ["Hello, Oslo", "Hello, Lima", "Hello, Pune"];
const original = readRecordedHub("json-messages");
const targetOf = ({ text }) => JSON.parse(text).TaskMessage?.OrchestrationInstance.InstanceId;

/** A copy of the recording with only these instances, and the means to edit it. */
function cutOut(...ids) {
  const hub = structuredClone(original);
  const { tables, queues } = hub;
  for (const name of ["ShopHistory", "ShopInstances"])
    tables[name] = tables[name].filter((row) => ids.includes(row.partitionKey));
  for (const name of Object.keys(queues))
    queues[name] = queues[name].filter((message) => ids.includes(targetOf(message)));
  /** The dead worker's messages stay locked for five minutes. */
  const lockedUntil = new Date(Date.parse(hub.recordedAt) + 300_000).toISOString();
  const rowOf = (id, rowKey, table = "ShopHistory") =>
    tables[table].find((row) => row.partitionKey === id && row.rowKey === rowKey).columns;
  const events = (id) =>
    tables.ShopHistory.filter((row) => row.partitionKey === id && row.rowKey !== "sentinel").map(
      (row) => row.columns,
    );
  const remove = (table, isRemoved) => (tables[table] = tables[table].filter((row) => !isRemoved(row)));
  return {
    hub,
    events,
    status: (id) => rowOf(id, "", "ShopInstances"),
    sentinel: (id) => rowOf(id, "sentinel"),
    removeStatus: (id) => remove("ShopInstances", (row) => row.partitionKey === id),
    removeHistory: (id) => remove("ShopHistory", (row) => row.partitionKey === id),
    cutHistory: (id, length) =>
      remove("ShopHistory", (row) => row.partitionKey === id && Number.parseInt(row.rowKey, 16) >= length),
    lockMessages(id) {
      for (const message of Object.values(queues).flat())
        if (targetOf(message) === id) message.hiddenUntil = lockedUntil;
    },
    send(InstanceId, ExecutionId, event, { locked = false, sender = "" } = {}) {
      const Event = { EventId: -1, Timestamp: hub.recordedAt, ...event };
      const TaskMessage = { Event, OrchestrationInstance: { InstanceId, ExecutionId } };
      const text = JSON.stringify({ ActivityId: randomUUID(), TaskMessage, Sender: { InstanceId: sender } });
      queues[`shop-control-0${partitionOf(InstanceId, 4)}`].push({
        text,
        hiddenUntil: locked ? lockedUntil : undefined,
      });
    },
  };
}

async function start(hub) {
  const app = await loadHub(hub);
  const { client, hubClient } = await app.openClient();
  const result = async (id) => {
    const { runtimeStatus, output } = await app.run(client.getStatus(id));
    return [runtimeStatus, output];
  };
  const stateOf = async (key) =>
    (await app.run(client.readEntityState(new EntityId("counter", key)))).entityState;
  return Object.assign(app, { client, hubClient, result, stateOf });
}

function childOf(id) {
  const isCall = (row) =>
    row.partitionKey === id && row.columns.EventType === "SubOrchestrationInstanceCreated";
  return original.tables.ShopHistory.find(isCall).columns.InstanceId;
}

/** Undoes an instance's first and only episode, whose messages have gone out. */
function loseFirstEpisode(edit, id) {
  const { Name, Input, ExecutionId } = edit.events(id)[1];
  edit.removeHistory(id);
  edit.status(id).RuntimeStatus = "Pending";
  edit.send(id, ExecutionId, { EventType: 0, Name, Input }, { locked: true });
}

test("every message twice, and in reverse order, changes no outcome", async () => {
  const hub = structuredClone(original);
  // Reversed within what one poll takes, since Microsoft's clients leave no other sign of their order.
  for (const [name, messages] of Object.entries(hub.queues))
    hub.queues[name] = [...messages.toReversed(), ...messages];
  assert.deepEqual(await finishEverything(await loadHub(hub), hub), expectedOutcomes(hub));
});

for (const [checkpoint, length] of [
  ["lost", 4],
  ["half written", 7],
]) {
  test(`what was sent by an episode whose checkpoint was ${checkpoint} is not acted on`, async () => {
    const edit = cutOut("activity-queued");
    const { ExecutionId } = edit.sentinel("activity-queued");
    edit.cutHistory("activity-queued", length);
    edit.sentinel("activity-queued").IsCheckpointComplete = length === 4;
    edit.send(
      "activity-queued",
      ExecutionId,
      { EventType: 5, TaskScheduledId: 0, Result: '"Hello, Oslo"' },
      { locked: true },
    );
    edit.send(
      "activity-queued",
      ExecutionId,
      { EventType: 5, TaskScheduledId: 1, Result: '"of another task"' },
      { locked: true },
    );
    const app = await start(edit.hub);
    await app.work(7);
    assert.deepEqual(await app.result("activity-queued"), ["Completed", CITIES]);
    assert.deepEqual(app.activityRuns, [
      ["greet", "Lima"],
      ["greet", "Pune"],
    ]);
  });
}

test("a second result for a task does not replace the first", async () => {
  const edit = cutOut("activity-queued");
  edit.send("activity-queued", edit.sentinel("activity-queued").ExecutionId, {
    EventType: 5,
    TaskScheduledId: 0,
    Result: '"again"',
  });
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual(await app.result("activity-queued"), ["Completed", CITIES]);
});

test("a status that lags its history catches up", async () => {
  const edit = cutOut("completed");
  Object.assign(edit.status("completed"), { RuntimeStatus: "Running", Output: "" });
  edit.send("completed", edit.sentinel("completed").ExecutionId, {
    EventType: 5,
    TaskScheduledId: 2,
    Result: '"Hello, Pune"',
  });
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual(await app.result("completed"), ["Completed", CITIES]);
  assert.deepEqual(app.activityRuns, []);
});

/** Makes the row that of the execution before the last `continueAsNew`. */
function lagContinuation(edit, id) {
  const createdAt = Date.parse(edit.status(id).CreatedTime.dateTime) - 1000;
  Object.assign(edit.status(id), {
    ExecutionId: "earlier",
    CreatedTime: { dateTime: new Date(createdAt).toISOString() },
  });
}

test("an event reaches an instance whose status still names the execution before continueAsNew", async () => {
  const edit = cutOut("continued");
  lagContinuation(edit, "continued");
  const app = await start(edit.hub);
  await app.run(app.client.raiseEvent("continued", "go", "yes"));
  await app.work();
  assert.deepEqual(await app.result("continued"), ["Completed", [1, 4, 9, 16]]);
});

test("a continueAsNew whose first actions were not written goes on", async () => {
  const edit = cutOut("continued");
  lagContinuation(edit, "continued");
  edit.sentinel("continued").IsCheckpointComplete = false;
  edit.events("continued")[1].Input = '{"round":4,"squares":[1,4,9]}';
  edit.send("continued", "earlier", { EventType: 5, TaskScheduledId: 0, Result: "9" });
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual(await app.result("continued"), ["Completed", [1, 4, 9, 16]]);
});

test("a child with a history and no status row finishes", async () => {
  const childId = childOf("child-sleeping");
  const edit = cutOut("child-sleeping", childId);
  edit.removeStatus(childId);
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual(await app.result("child-sleeping"), [
    "Completed",
    { child: "Hello, morning", greeting: "Hello, parent" },
  ]);
});

test("a start that never got its row was never acknowledged, and is dropped", async () => {
  const edit = cutOut("start-queued");
  edit.removeStatus("start-queued");
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual([app.activityRuns, app.messagesLeft(), app.complaints], [[], [], []]);
});

for (const [id, childId, child, runs] of [
  ["child-start-queued", "child-unborn", ["Hello, Oslo"], ["Oslo", "parent"]],
  ["child-sleeping", childOf("child-sleeping"), "Hello, morning", ["morning", "parent"]],
  ["child-result-queued", childOf("child-result-queued"), [9], ["parent"]],
]) {
  test(`${id}: a child of a lost episode runs once, and its parent gets the result`, async () => {
    const edit = cutOut(id, childId);
    loseFirstEpisode(edit, id);
    const app = await start(edit.hub);
    await app.work(8);
    assert.deepEqual(await app.result(id), ["Completed", { child, greeting: "Hello, parent" }]);
    assert.deepEqual(
      app.activityRuns.map(([, input]) => input),
      runs,
    );
  });
}

test("signals of a lost episode take effect once", async () => {
  const edit = cutOut("entity-call-queued", "@counter@unborn");
  loseFirstEpisode(edit, "entity-call-queued");
  const app = await start(edit.hub);
  await app.work(7);
  assert.equal(await app.stateOf("unborn"), 6);
});

test("a lock that a lost episode took does not block that episode's second run", async () => {
  const edit = cutOut("lock-half-taken", "@counter@half-a", "@counter@half-b");
  loseFirstEpisode(edit, "lock-half-taken");
  const app = await start(edit.hub);
  await app.work(7);
  assert.deepEqual([await app.stateOf("half-a"), await app.stateOf("half-b")], [-5, 5]);
});

test("a lock holds after the takeover, unless Microsoft's engine terminated its holder", async () => {
  for (const isTerminated of [false, true]) {
    const edit = cutOut("lock-held", "@counter@held-a");
    if (isTerminated) {
      const position = edit.events("lock-held").length - 2;
      Object.assign(edit.events("lock-held")[position], {
        EventType: "ExecutionCompleted",
        OrchestrationStatus: "Terminated",
      });
    }
    const app = await start(edit.hub);
    await app.run(app.client.signalEntity(new EntityId("counter", "held-a"), "double"));
    await app.work();
    assert.equal(await app.stateOf("held-a"), isTerminated ? -10 : -5);
  }
});

test("a signal sent after the takeover does not overtake its sender's earlier ones", async () => {
  const edit = cutOut("entity-call-queued", "@counter@unborn");
  edit.lockMessages("@counter@unborn");
  const app = await start(edit.hub);
  app.program.overrides.count = function* (df) {
    const entity = new EntityId("counter", "unborn");
    df.signalEntity(entity, "add", 3);
    df.signalEntity(entity, "double");
    yield df.Task.any([df.callEntity(entity, "get"), df.waitForExternalEvent("go")]);
    df.signalEntity(entity, "add", 100);
  };
  await app.run(app.client.raiseEvent("entity-call-queued", "go", "yes"));
  await app.work(7);
  assert.equal(await app.stateOf("unborn"), 106);
});

test("an event that was committed but not deleted is not raised again", async () => {
  const edit = cutOut("event-early");
  const { Name, Input, _Timestamp } = edit
    .events("event-early")
    .find(({ EventType }) => EventType === "EventRaised");
  edit.send("event-early", null, { EventType: 15, Name, Input, Timestamp: _Timestamp.dateTime });
  const app = await start(edit.hub);
  await app.world.storage.queue(`shop-control-0${partitionOf("event-early", 4)}`).receive(1, 1);
  await app.work();
  const { events } = await app.run(app.hubClient.history("event-early"));
  assert.deepEqual(
    events.filter(({ type }) => type === "EventRaised").map(({ input }) => input),
    ["1", "2"],
  );
  assert.deepEqual(app.messagesLeft(), []);
});

test("a message that makes no sense is set aside, and its neighbours go on", async () => {
  const edit = cutOut("result-queued");
  edit.send("result-queued", null, { EventType: 99 });
  const app = await start(edit.hub);
  await app.work();
  assert.deepEqual(await app.result("result-queued"), ["Completed", CITIES]);
  assert.equal(await app.world.storage.queue("shop-unreadable").length(), 1);
});

test("instances whose blobs a neighbour's purge took can be listed, terminated and purged", async () => {
  const edit = cutOut("completed-large", "large-rows");
  edit.hub.containers["shop-largemessages"].blobs = [];
  const app = await start(edit.hub);
  const [completed] = await app.run(app.client.getStatusAll());
  assert.match(completed.output, /-ExecutionCompleted-.*json.gz$/);
  await app.run(app.client.terminate("large-rows", "broken"));
  await app.work();
  assert.deepEqual(await app.result("large-rows"), ["Terminated", "broken"]);
  assert.equal(await app.run(app.hubClient.purgeMany({})), 2);
});

test("an entity's large state can be read while its row lags its first commit", async () => {
  const app = await start(cutOut("@counter@large").hub);
  await app.run(app.client.signalEntity(new EntityId("counter", "large"), "set", 1));
  const worker = app.startWorker({
    intercept: ({ resource, writes }, perform, process) => {
      if (resource === "ShopInstances" && writes) process.kill();
      return perform();
    },
  });
  await app.clock.advance(10_000);
  assert.equal(worker.isAlive, false);
  assert.match(await app.stateOf("large"), /^state state /);
  await app.work();
  assert.equal(await app.stateOf("large"), 1);
});
