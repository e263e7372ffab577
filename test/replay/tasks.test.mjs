import assert from "node:assert/strict";
import { test } from "node:test";
import { NonRetriableError, RetryOptions, TaskFailedError } from "#src/api/programming-model";
import { activityCaller, orchestrationCaller } from "#src/replay/callers";
import { after, DAY, failure, Run, START, success } from "./run.mjs";

const charge = activityCaller("charge");
const ship = orchestrationCaller("ship");
const calls = (df, ...names) => names.map((name) => df.callActivity(name));
const retry = (first, attempts, more) => Object.assign(new RetryOptions(first, attempts), more);
const yielding = (makeTask, start) =>
  new Run(function* (df) {
    return yield makeTask(df);
  }, start);

test("a task is scheduled and numbered only when yielded", () => {
  const run = new Run(function* (df) {
    const [unused, second, first] = calls(df, "unused", "second", "first");
    return [yield first, yield* second, unused.isCompleted];
  });
  assert.deepEqual(run.asked, ["0 first"]);
  assert.deepEqual(run.complete(0, false).asked, ["1 second"]);
  assert.deepEqual(run.complete(1, undefined).output, [false, null, false]);
});

test("Task.all waits for every member, then throws the failure that came first", () => {
  const run = new Run(function* (df) {
    const tasks = calls(df, "a", "b", "c");
    const seen = [];
    for (const task of [df.Task.all(tasks), ...tasks]) {
      try {
        seen.push(yield task);
      } catch (error) {
        seen.push(error.message);
      }
    }
    return seen;
  });
  assert.deepEqual(run.fail(2).fail(0).episode.waitingFor, ['activity "b"']);
  assert.deepEqual(run.complete(1, "b").output, ["task 2 failed", "task 0 failed", "b", "task 2 failed"]);
  assert.equal(run.actions.size, 3);
});

test("groups notice members that have already settled, and schedule none twice", () => {
  const run = new Run(function* (df) {
    const [a, b, c] = calls(df, "a", "b", "c");
    yield df.Task.all([a, b, a]);
    const winner = yield df.Task.any([c, a, b]);
    return [winner === b, yield df.Task.all([a, b])];
  });
  assert.deepEqual(run.complete(1, "b").complete(0, "a").asked, ["2 c"]);
  assert.equal(run.episode.ending, undefined, "the return waits for the activity that lost");
  assert.deepEqual(run.complete(2).output, [true, ["a", "b"]]);
});

test("Task.any gives a failed winner without throwing, and a pending timer does not delay the end", () => {
  const run = new Run(function* (df) {
    const { isCompleted, isFaulted, result } = yield df.Task.any([charge(), after(df, DAY)]);
    return [isCompleted, isFaulted, result.message];
  });
  assert.deepEqual(run.fail(0).output, [false, true, "task 0 failed"]);
});

test("Task.allSettled keeps to its concurrency and gives every outcome", () => {
  const run = new Run(function* (df) {
    const outcomes = yield df.Task.allSettled(calls(df, "a", "b", "c"), { concurrency: 2 });
    return outcomes.map(({ status, value, reason }) => [status, value ?? reason.message]);
  });
  assert.deepEqual(run.asked, ["0 a", "1 b"]);
  assert.deepEqual(run.fail(1).asked, ["2 c"]);
  assert.deepEqual(run.complete(2, 3).complete(0, 1).output, [
    ["fulfilled", 1],
    ["rejected", "task 1 failed"],
    ["fulfilled", 3],
  ]);
});

test("an uncaught error fails the instance at once, and its open work can still be sent again", () => {
  const run = new Run(function* (df) {
    yield df.Task.any([ship({ id: 7 }), after(df, 0)]);
    throw "out of stock";
  }).complete(1);
  assert.deepEqual(run.failure, { errorType: "Error", errorMessage: "out of stock" });
  assert.equal(run.openAction(0, run.restore()).input, '{"id":7}');
  assert.equal(run.complete(0).episode.ending, undefined);
  assert.equal(run.openAction(0, run.restore()), undefined);
});

test("retries back off up to their cap, and end with a zero-length timer", () => {
  const policy = retry(1000, 4, { backoffCoefficient: 3, maxRetryIntervalInMilliseconds: 5000 });
  const run = yielding(() => charge(5).withTimeout(200).withRetry(policy));
  const timers = [0, 2, 4, 6].flatMap((id) => {
    const { asked } = run.fail(id);
    run.complete(id + 1);
    return asked;
  });
  assert.deepEqual(timers, ["1 timer 1000", "3 timer 3000", "5 timer 5000", "7 timer 0"]);
  const { attempt, input, timeoutMs } = run.actions.get(6);
  assert.deepEqual([attempt, input, timeoutMs], [{ number: 4, firstId: 0 }, "5", 200]);
  assert.equal(run.failure.errorMessage, "task 6 failed");
});

test("a failure is final if it is non-retriable, filtered out or past the retry timeout", () => {
  class CardDeclined extends NonRetriableError {}
  const retried = (more) => yielding((df) => df.callActivityWithRetry("charge", retry(1000, 9, more)));
  assert.equal(retried().fail(0, new CardDeclined("no")).failure.errorType, "CardDeclined");

  const filtered = retried({ shouldRetry: (error) => error.status === 503 });
  filtered.fail(0, Object.assign(new Error("busy"), { status: 503 })).complete(1);
  assert.equal(filtered.fail(2, new Error("bad")).failure.errorMessage, "bad");

  const timed = retried({ retryTimeoutInMilliseconds: 1000 });
  assert.equal(timed.fail(0).complete(1).fail(2).failure.errorMessage, "task 2 failed");
});

test("a caught failure has the name, message, stack, cause and properties of the original", () => {
  const thrown = Object.assign(new RangeError("no stock", { cause: new TypeError("why") }), { sku: "tea" });
  let caught;
  new Run(function* () {
    try {
      yield charge();
    } catch (error) {
      caught = error;
    }
  }).fail(0, thrown);
  assert.ok(caught instanceof TaskFailedError);
  assert.deepEqual(
    [
      caught.name,
      caught.message,
      caught.stack,
      caught.cause.name,
      caught.sku,
      caught.taskName,
      caught.taskId,
    ],
    ["RangeError", "no stock", thrown.stack, "TypeError", "tea", "charge", 0],
  );
  assert.ok(caught.failureDetails.isCausedBy("TypeError"));
});

test("a child gets the default version, and a new id on each attempt unless it was given one", () => {
  const run = yielding(
    (df) =>
      df.Task.all([
        ship().withRetry(retry(1, 2)),
        df.callSubOrchestratorWithRetry("ship", retry(1, 2), 0, "mine", "1.0"),
      ]),
    { options: { defaultVersion: "2.0" } },
  );
  run.fail(0).fail(1).complete(2).complete(3);
  const children = [0, 1, 4, 5]
    .map((id) => run.actions.get(id))
    .map((child) => `${child.instanceId} ${child.version}`);
  assert.deepEqual(children, ["run1:0 2.0", "mine 1.0", "run1:4 2.0", "mine 1.0"]);
});

test("a long timer goes in hops, and cancelling it cancels the current one", () => {
  const run = new Run(function* (df) {
    const timer = after(df, 10 * DAY);
    yield df.Task.any([timer, df.waitForExternalEvent("stop")]);
    timer.cancel();
    yield charge();
  });
  assert.deepEqual(run.asked, [`0 timer ${3 * DAY}`]);
  assert.deepEqual(run.episode.waitingFor, ['event "stop"', "timer due 2024-01-11T00:00:00.000Z"]);
  assert.equal(run.complete(0).complete(1).actions.get(2).fireAt, START + 10 * DAY);
  assert.deepEqual(run.raise("stop").episode.cancelledTimers, [2]);
  assert.equal(run.openAction(2), undefined);
});

test("a second outcome for a task changes nothing", () => {
  const run = yielding((df) => df.Task.all(calls(df, "a", "b")));
  const [a, b] = run.episode.actions;
  assert.deepEqual(run.step(success(a, 1), failure(a), success(a, 9), success(b, 2)).output, [1, 2]);
});

const circular = {};
circular.self = circular;
const BAD_CALLS = [
  [(df) => df.Task.all([]), /you must specify at least one Task\.$/],
  [(df) => df.Task.any([charge(), 5]), /item 1 is number/],
  [(df) => df.Task.all([charge()], { concurrency: 0 }), /concurrency/],
  [(df) => df.callActivity(" "), /must not be blank/],
  [(df) => df.callActivityWithRetry("a", {}), /firstRetryIntervalInMilliseconds must be a number/],
  [(df) => df.createTimer(new Date(NaN)), /valid Date/],
  [(df) => df.waitForExternalEvent("a", { timeoutMs: "5" }), /timeoutMs must be a number/],
  [() => charge(circular), /input cannot be serialised/],
  [() => charge().withTimeout(0), /greater than 0/],
  [() => ship(0, "@x"), /must not start with @/],
  [() => ship(0, "a/b"), /must not contain/],
  [() => ship(0, "ORDER-1"), /of its caller/],
];

test("a bad call is an error that the code can catch", () => {
  for (const [makeTask, expected] of BAD_CALLS) {
    const run = new Run(function* (df) {
      try {
        yield makeTask(df);
      } catch (error) {
        return error.message;
      }
    });
    assert.match(run.output, expected);
    assert.deepEqual(run.asked, []);
  }
});

test("withRetry refuses a task that has been yielded", () => {
  const run = new Run(function* () {
    const task = charge();
    yield task;
    task.withRetry(retry(1, 2));
  });
  assert.match(run.complete(0).failure.errorMessage, /already been scheduled/);
});
