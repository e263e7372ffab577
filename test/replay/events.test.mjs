import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/programming-model";
import { after, raised, Run, success } from "./run.mjs";

const carried = (run) => run.episode.ending.carriedEvents.map(({ name, input }) => `${name} ${input}`);

test("early events are kept in order, match ignoring case, and never answer a task", () => {
  const run = new Run(function* (df) {
    return [
      yield df.callActivity("a"),
      yield df.waitForExternalEvent("Vote"),
      yield df.waitForExternalEvent("VOTE"),
    ];
  });
  run.step(raised("0", "not a result"), raised("vote", 0), raised("vOTE", ""));
  assert.deepEqual(run.complete(0, "result").output, ["result", 0, ""]);
});

test("waits that share a name are served newest first", () => {
  const run = new Run(function* (df) {
    return yield df.Task.all([df.waitForExternalEvent("a"), df.waitForExternalEvent("a")]);
  });
  assert.deepEqual(run.raise("a", 1).raise("a", 2).output, [2, 1]);
});

function afterLosingARace(next) {
  const run = new Run(function* (df) {
    const lost = df.waitForExternalEvent("a");
    yield df.Task.any([df.Task.all([lost]), after(df, 5)]);
    yield df.callActivity("meanwhile");
    return yield* next(df, lost);
  });
  return run.complete(0).raise("a", "first").complete(1);
}

test("a wait that lost a race leaves the event to a later wait", () => {
  assert.equal(afterLosingARace((df) => df.waitForExternalEvent("a")).output, "first");
});

test("a wait that lost a race takes the event when yielded again, or when its state is read", () => {
  assert.equal(afterLosingARace((_, lost) => lost).output, "first");
  const run = afterLosingARace(function* (_, lost) {
    return [lost.isCompleted, lost.result];
  });
  assert.deepEqual(run.output, [true, "first"]);
});

test("a race between events that have both arrived takes only one", () => {
  const run = new Run(function* (df) {
    yield df.callActivity("a");
    const winner = yield df.Task.any([df.waitForExternalEvent("yes"), df.waitForExternalEvent("no")]);
    return [winner.result, yield df.waitForExternalEvent("no")];
  });
  assert.deepEqual(run.raise("yes", 1).raise("no", 2).complete(0).output, [1, 2]);
});

test("a wait with a timeout gives the event, the default or an error", () => {
  const waiting = (options) =>
    new Run(function* (df) {
      return yield df.waitForExternalEvent("approval", { timeoutMs: 5000, ...options });
    });
  const inTime = waiting();
  assert.deepEqual(inTime.asked, ["0 timer 5000"]);
  assert.equal(inTime.raise("approval", true).output, true);
  assert.deepEqual(inTime.episode.cancelledTimers, [0]);
  assert.equal(waiting({ defaultValue: false }).complete(0).output, false);
  assert.equal(waiting().complete(0).failure.errorType, "EventTimeoutError");
});

test("a timed wait that lost a race later takes only an event that was in time", () => {
  const start = () =>
    new Run(function* (df) {
      const wait = df.waitForExternalEvent("a", { timeoutMs: 5000, defaultValue: "late" });
      yield df.Task.any([wait, after(df, 0)]);
      yield df.callActivity("meanwhile");
      return yield wait;
    }).complete(1);
  assert.equal(start().raise("a", "in time").complete(0).complete(2).output, "in time");
  assert.equal(start().complete(0).raise("a", "too late").complete(2).output, "late");
});

function continuing(options) {
  const run = new Run(function* (df) {
    yield df.Task.any([
      df.waitForExternalEvent("go"),
      df.waitForExternalEvent("b"),
      df.callActivity("slow"),
      after(df, 5),
    ]);
    df.continueAsNew("text", options);
    df.continueAsNew("ignored");
    df.signalEntity(new EntityId("counter", "one"), "ignored");
    yield df.callActivity("ignored");
  });
  run.raise("a", 1).raise("go").raise("b", 2).raise("a", 3);
  assert.deepEqual(run.episode.waitingFor, ['activity "slow"']);
  assert.equal(run.complete(0).episode.ending.input, '"text"');
  assert.equal(run.actions.size, 2);
  return run;
}

test("continueAsNew waits for activities but not timers, and carries the events that no wait took", () => {
  assert.deepEqual(carried(continuing()), ["a 1", "b 2", "a 3"]);
  assert.deepEqual(carried(continuing({ keepEvents: false })), ["b 2", "a 3"]);
});

test("an entity's response is not carried over, even one meant for an earlier execution", () => {
  function* orchestrator(df) {
    yield df.Task.any([df.callEntity(new EntityId("counter", "one"), "get"), df.waitForExternalEvent("go")]);
    df.continueAsNew();
  }
  const [earlier] = new Run(orchestrator).episode.actions;
  const run = new Run(orchestrator, { executionId: "run2" });
  assert.equal(run.step(success(earlier, 1)).episode.ending, undefined);
  assert.deepEqual(carried(run.step(raised("go"), success(run.actions.get(0), 2))), []);
});

test("a suspended execution holds arrivals, in order, until it is resumed", () => {
  const run = new Run(function* (df) {
    const winner = yield df.Task.any([df.waitForExternalEvent("a"), df.callActivity("b")]);
    return [winner.result, df.currentUtcDateTime.getTime()];
  });
  run.step({ type: "ExecutionSuspended" }).complete(0, "activity").raise("a", "event");
  assert.deepEqual(run.episode.waitingFor, ["resume"]);
  assert.equal(run.openAction(0), undefined);
  run.now += 5000;
  assert.deepEqual(run.step({ type: "ExecutionResumed" }).output, ["activity", run.now]);
});
