import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/programming-model";
import { after, microsoftHistory, raised, Run, START, started, success } from "./run.mjs";

const scheduled = (id, name) => ({ type: "TaskScheduled", id, name });
const timer = (id) => ({ type: "TimerCreated", id, fireAt: START });
const failed = (taskId) => ({
  type: "TaskFailed",
  taskId,
  reason: "Activity function 'a' failed: no",
  details: "{}",
});
const takeOver = (orchestrator, ...episodes) =>
  new Run(orchestrator, { history: microsoftHistory(...episodes) });

test("what Microsoft's engine held back after an early exit from Task.all is sent on takeover", () => {
  function* orchestrator(df) {
    try {
      yield df.Task.all([df.callActivity("a"), df.callActivity("b")]);
    } catch (error) {
      yield df.callActivity("undo", error.message);
    }
  }
  const run = takeOver(orchestrator, [started(), scheduled(0, "a"), scheduled(1, "b")], [failed(0)]).step();
  assert.deepEqual(run.asked, ["2 undo"]);
  assert.equal(JSON.parse(run.actions.get(2).input), "Activity function 'a' failed: no \n {}");
});

test("an event that 3.6 swallowed stays swallowed, and one it left for its case is delivered", () => {
  function* orchestrator(df) {
    yield df.Task.any([df.waitForExternalEvent("a"), after(df, 0)]);
    yield df.callActivity("meanwhile");
    return yield df.waitForExternalEvent("a");
  }
  const activity = scheduled(1, "meanwhile");
  const episodes = [
    [started(), timer(0)],
    [success(timer(0)), activity],
    [raised("a", "swallowed"), success(activity)],
  ];
  assert.deepEqual(takeOver(orchestrator, ...episodes).step().episode.waitingFor, ['event "a"']);
  assert.equal(takeOver(orchestrator, ...episodes, [raised("A", "kept")]).step().output, "kept");
});

test("a group that hung in 3.6 over settled members finishes on takeover", () => {
  function* orchestrator(df) {
    const task = df.callActivity("a");
    yield task;
    return yield df.Task.all([task]);
  }
  const a = scheduled(0, "a");
  assert.deepEqual(takeOver(orchestrator, [started(), a], [success(a, 1)]).step().output, [1]);
});

test("ids that Microsoft's engine spent on scheduling a task twice are not used again", () => {
  function* orchestrator(df) {
    const deadline = after(df, 0);
    for (const name of ["a", "b", "c"]) yield df.Task.any([df.callActivity(name), deadline]);
  }
  const a = scheduled(0, "a");
  const run = takeOver(orchestrator, [started(), a, timer(1)], [success(a), scheduled(2, "b"), timer(3)]);
  assert.deepEqual(run.complete(2).asked, ["4 c"]);
});

test("input is converted as 3.6 converted it", () => {
  function* orchestrator(df) {
    const input = df.getInput();
    return input === null ? "null" : input.order.Timestamp instanceof Date;
  }
  assert.equal(takeOver(orchestrator, [started()]).step().output, "null");
  assert.equal(
    takeOver(orchestrator, [started({ input: '{"order":{"Timestamp":"2024-01-01"}}' })]).step().output,
    true,
  );
});

test("a step that Microsoft's engine rewound is matched with its later row", () => {
  function* orchestrator(df) {
    return yield df.callActivity("a");
  }
  const erased = { type: "GenericEvent" };
  const run = takeOver(
    orchestrator,
    [started(), erased],
    [erased, erased],
    [{ ...erased, data: "why" }, scheduled(0, "a")],
  );
  assert.deepEqual(run.step().asked, []);
  assert.equal(run.complete(0, 1).output, 1);
});

test("an instance that failed under Microsoft's engine can be rewound", () => {
  function* orchestrator(df) {
    return yield df.Task.all([df.callActivity("a"), df.callActivity("b")]);
  }
  const end = { type: "ExecutionCompleted", id: 99, status: "Failed" };
  const run = takeOver(
    orchestrator,
    [started(), scheduled(0, "a"), scheduled(1, "b")],
    [failed(0)],
    [failed(1), end],
  );
  assert.deepEqual(run.rewind().asked, ["2 a", "3 b"]);
  assert.deepEqual(run.complete(2, 1).complete(3, 2).output, [1, 2]);
});

test("a lock keeps the request id that was recorded", () => {
  function* orchestrator(df) {
    (yield df.lock(new EntityId("account", "a"))).release();
  }
  const id = "9b25870c-463b-56e0-984f-2c6bcfd19b40";
  const request = {
    type: "EventSent",
    id: 0,
    instanceId: "@account@a",
    name: "op",
    input: JSON.stringify({ id, lockset: [] }),
  };
  const run = takeOver(orchestrator, [started(), request]).raise(id, {
    result: "Lock Acquisition Completed",
  });
  assert.equal(JSON.parse(run.actions.get(1).input).id, id);
});
