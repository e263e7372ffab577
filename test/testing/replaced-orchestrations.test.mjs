import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createTestHub } from "perdure/testing";
import { app, NonRetriableError, RetryOptions } from "perdure";

const DAY = 86_400_000;
const pack = app.activity("pack", { handler: (item) => `packed ${item}` });
const ship = app.orchestration("ship", function* ({ df }) {
  return yield pack(df.getInput());
});
const order = app.orchestration("order", function* ({ df }) {
  yield pack("gift");
  return yield ship(df.getInput(), "shipping");
});
const retrying = app.orchestration("retrying", function* () {
  try {
    return yield ship("vase").withRetry(new RetryOptions(1000, 3));
  } catch ({ name, message, code }) {
    return { name, message, code };
  }
});
const race = app.orchestration("race", function* ({ df }) {
  const work = ship("ice", "shipping");
  const deadline = df.createTimer(new Date(df.currentUtcDateTime.getTime() + DAY));
  df.setCustomStatus((yield df.Task.any([work, deadline])) === work ? "in time" : "late");
});

test("a sub-orchestration is replaced in its own hub only, and its calls are on record", async () => {
  const hub = createTestHub().replace(ship, async (item, { df }) => `${String(item)} by ${df.instanceId}`);
  assert.equal(await hub.run(order, "book", { instanceId: "a" }), "book by shipping");
  assert.deepEqual(hub.calls(ship), [
    {
      name: "ship",
      instanceId: "shipping",
      parentInstanceId: "a",
      input: "book",
      attempt: 1,
      startedAt: hub.now,
      result: "book by shipping",
    },
  ]);
  assert.deepEqual(
    hub.calls().map(({ name }) => name),
    ["pack", "ship"],
  );
  assert.equal((await hub.client.getStatus("shipping")).output, "book by shipping");
  assert.equal(await createTestHub().run(order, "book"), "packed book");
});

test("one that is not replaced is on record under its name, and not among the activities", async () => {
  const hub = createTestHub();
  await hub.run(order, "book");
  assert.deepEqual(
    hub.calls("SHIP").map(({ input, result }) => [input, result]),
    [["book", "packed book"]],
  );
  assert.deepEqual(
    hub.calls().map(({ name }) => name),
    ["pack", "pack"],
  );
});

test("results that are empty or false arrive as from the real one", async () => {
  const hub = createTestHub().replace("ship", (item) => item);
  for (const item of [0, "", false, null, undefined]) assert.equal(await hub.run(order, item), item ?? null);
});

test("what a replacement throws reaches the parent, and is retried by its options", async () => {
  const hub = createTestHub().replace(ship, (_, { attempt }) => {
    throw Object.assign(new RangeError(`lost ${attempt}`), { code: 7 });
  });
  assert.deepEqual(await hub.run(retrying), { name: "RangeError", message: "lost 3", code: 7 });
  assert.deepEqual(
    hub.calls(ship).map(({ attempt, error }) => `${attempt}: ${error}`),
    ["1: lost 1", "2: lost 2", "3: lost 3"],
  );

  hub.replace(ship, () => Promise.reject(new NonRetriableError("broken")));
  assert.equal((await hub.run(retrying)).message, "broken");
  assert.equal(hub.calls(ship).length, 4);
});

test("a rewind runs a replacement again", async () => {
  const hub = createTestHub().replace(ship, () => Promise.reject(new Error("no van")));
  await assert.rejects(hub.run(order, "book", { instanceId: "a" }), /no van/);
  await hub.replace(ship, (item, { attempt }) => `${String(item)} at try ${attempt}`).client.rewind("a");
  assert.equal(await hub.client.waitForResult("a"), "book at try 2");
  assert.deepEqual(
    hub.calls(ship).map(({ result, error }) => result ?? error),
    ["no van", "book at try 2"],
  );
});

test("a replacement has no timeout and takes no activity's slot", async () => {
  app.orchestration("many", function* ({ df }) {
    return (yield df.Task.all(Array.from({ length: 30 }, (_, item) => ship(item)))).length;
  });
  const hub = createTestHub();
  const startedAt = hub.now;
  assert.equal(await hub.replace(ship, () => hub.sleep({ days: 60 })).run("many"), 30);
  assert.equal(hub.now - startedAt, 60 * DAY);
});

test("a replacement loses a race by virtual time, and not by real work", async () => {
  const hub = createTestHub();
  const outcomeOf = async (handler) => {
    await hub.replace(ship, handler).run(race, undefined, { instanceId: "a" });
    return (await hub.client.getStatus("a")).customStatus;
  };
  assert.equal(await outcomeOf(() => realSleep(20)), "in time");
  assert.equal(await outcomeOf(() => hub.sleep({ days: 2 })), "late");
});

test("terminating a replacement aborts its signal, and its result goes to no later run of the id", async () => {
  const hub = createTestHub();
  const signals = [];
  hub.replace(ship, (days, { signal }) => signals.push(signal) && hub.sleep({ days }).then(() => days));
  await hub.client.startNew(order, { input: 1, instanceId: "a" });
  await hub.client.terminate("a", "cancelled", { recursive: true });
  assert.equal(await hub.run(order, 2), 2);
  assert.deepEqual(
    signals.map(({ aborted }) => aborted),
    [true, false],
  );
  assert.equal(hub.calls(ship)[0].error, "Terminated: cancelled");
});

test("a run that has begun keeps its own code", async () => {
  const hub = createTestHub();
  const id = await hub.replace(pack, () => hub.sleep(1000).then(() => "real")).client.startNew(ship);
  hub.replace(ship, () => "replaced");
  assert.deepEqual([await hub.client.waitForResult(id), await hub.run(ship)], ["real", "replaced"]);
});

test("a generator is refused as a replacement", () => {
  assert.throws(() => createTestHub().replace(ship, function* () {}), /not a generator/);
});
