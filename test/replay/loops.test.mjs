import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/entity-id";
import { restoreExecution } from "#src/replay/execution";
import { createOrchestrationLog } from "#src/replay/log";
import { after, failure, microsoftHistory, OPTIONS, raised, Run, START, started, success } from "./run.mjs";

const FORMAT_2 = { options: { format: 2 } };
const calls = (df, ...names) => names.map((name) => df.callActivity(name));
const isUnfinished = (task) => !task.isCompleted;

function logInto(lines, df) {
  df.log = createOrchestrationLog(df, { log: (...values) => lines.push(values.join(" ")) });
}

function* collect(df) {
  const tasks = calls(df, "a", "b", "c");
  const results = [];
  while (tasks.some(isUnfinished)) {
    results.push((yield df.Task.any(tasks)).result);
    df.setCustomStatus(results.length);
  }
  return results;
}

for (const format of [1, 2]) {
  test(`a loop that races the same tasks is given each once, in the order they finish (format ${format})`, () => {
    const run = new Run(collect, { options: { format } });
    assert.equal(run.complete(2, "C").episode.customStatus, "1");
    assert.deepEqual(run.episode.waitingFor, ['activity "a"', 'activity "b"']);
    const rest = [success(run.actions.get(1), "B"), success(run.actions.get(0), "A")];
    assert.deepEqual(run.step(...rest).output, ["C", "B", "A"]);
  });
}

test("the loop goes on in an instance taken over from Microsoft's engine", () => {
  const scheduled = ["a", "b", "c"].map((name, id) => ({ type: "TaskScheduled", id, name }));
  const history = microsoftHistory([started(), ...scheduled], [success(scheduled[1], "B")]);
  assert.deepEqual(new Run(collect, { history }).complete(2, "C").complete(0, "A").output, ["B", "C", "A"]);
});

function* reportEach(df) {
  const tasks = calls(df, "a", "b");
  while (tasks.some(isUnfinished)) yield df.callActivity("report", (yield df.Task.any(tasks)).result);
}

test("a loop that acts on each winner does so once, while an execution of format 1 keeps its winners", () => {
  const reported = (run) => [...run.actions.values()].slice(2).map(({ input }) => JSON.parse(input));
  assert.deepEqual(reported(new Run(reportEach, FORMAT_2).complete(0, "A").complete(2).complete(1, "B")), [
    "A",
    "B",
  ]);
  assert.deepEqual(reported(new Run(reportEach).complete(0, "A").complete(2).complete(1, "B")), ["A", "A"]);
});

const WORK = {
  children: (df) => df.callSubOrchestrator("a"),
  "entity calls": (df) => df.callEntity(new EntityId("counter", "one"), "get"),
  "retried calls": (df) =>
    df.callActivityWithRetry("a", { firstRetryIntervalInMilliseconds: 1, maxNumberOfAttempts: 2 }),
  "groups of work": (df) => df.Task.all([df.Task.any(calls(df, "a"))]),
};

for (const [name, make] of Object.entries(WORK)) {
  test(`racing the same ${name} again gives the next, beside a wait that never ends`, () => {
    const run = new Run(function* (df) {
      const tasks = [make(df), make(df), df.waitForExternalEvent("cancel")];
      const winners = [];
      for (let round = 0; round < 3; round++) winners.push(tasks.indexOf(yield df.Task.any(tasks)));
      return winners;
    }, FORMAT_2);
    assert.deepEqual(run.complete(1).complete(0).output, [1, 0, 1]);
  });
}

for (const format of [1, 2]) {
  const options = { format };

  test(`an expired deadline beats each new step, beside a shared event wait (format ${format})`, () => {
    function* steps(df) {
      const [deadline, cancel] = [after(df, 10), df.waitForExternalEvent("cancel")];
      const late = [];
      for (let step = 0; step < 3; step++)
        late.push((yield df.Task.any([df.callActivity("a"), cancel, deadline])) === deadline);
      df.setCustomStatus(late);
    }
    assert.equal(new Run(steps, { options }).complete(1).episode.customStatus, "[true,true,true]");
  });

  test(`finished work wins again against an event, a timer or a group with one (format ${format})`, () => {
    for (const makeRival of [
      (df) => df.waitForExternalEvent("cancel"),
      (df) => after(df, 1000),
      (df) => df.Task.all([df.callActivity("b"), df.waitForExternalEvent("cancel")]),
    ]) {
      function* gate(df) {
        const tasks = [df.callActivity("ready"), makeRival(df)];
        const winners = [];
        for (let step = 0; step < 3; step++) winners.push(tasks.indexOf(yield df.Task.any(tasks)));
        df.setCustomStatus(winners);
      }
      assert.equal(new Run(gate, { options }).complete(0).episode.customStatus, "[0,0,0]");
    }
  });

  test(`a timer or event that has won wins again against work that lost (format ${format})`, () => {
    function* twice(df) {
      const [work, timer, event] = [df.callActivity("a"), after(df, 10), df.waitForExternalEvent("stop")];
      const winners = [];
      for (const wait of [timer, timer, event, event])
        winners.push((yield df.Task.any([work, wait])) === wait);
      df.setCustomStatus(winners);
    }
    const run = new Run(twice, { options }).complete(1).raise("stop");
    assert.equal(run.episode.customStatus, "[true,true,true,true]");
  });

  test(`a loop over events, timers and work ends, and logs no round that was undone (format ${format})`, () => {
    const lines = [];
    function* mixed(df) {
      logInto(lines, df);
      const tasks = [df.waitForExternalEvent("x"), after(df, 10), df.callActivity("a"), after(df, 20)];
      const winners = [];
      while (tasks.some(isUnfinished)) {
        winners.push(tasks.indexOf(yield df.Task.any(tasks)));
        df.log("round", winners.length);
      }
      return winners;
    }
    const run = new Run(mixed, { options });
    assert.deepEqual(run.complete(1).raise("x").complete(0).complete(2).output, [2, 0, 1, 3]);
    assert.deepEqual([...new Set(lines)], ["round 1", "round 2", "round 3", "round 4"]);
    assert.ok(lines.length < 20, `${lines.length} lines`);
  });
}

test("the loop works over events, over new groups, and with a new timer in each round", () => {
  const run = new Run(
    function* (df) {
      const votes = ["x", "y"].map((name) => df.waitForExternalEvent(name));
      const seen = [];
      while (votes.some(isUnfinished)) {
        seen.push((yield df.Task.any([df.Task.any(votes), after(df, 1000)])).result?.result ?? "tick");
      }
      return seen;
    },
    { options: { format: 2, maxActions: 1000 } },
  );
  assert.deepEqual(run.raise("y", "Y").asked, ["1 timer 1000"]);
  assert.deepEqual(run.complete(1).raise("x", "X").output, ["Y", "tick", "X"]);
});

test("under format 1, a loop that runs out of actions fails as it always has", () => {
  function* ticking(df) {
    const votes = ["x", "y"].map((name) => df.waitForExternalEvent(name));
    while (votes.some(isUnfinished)) yield df.Task.any([...votes, after(df, 1000)]);
  }
  const run = new Run(ticking, { options: { maxActions: 1000 } });
  assert.equal(run.raise("y").failure.errorType, "TooManyActionsError");
});

test("a task that has won still wins against new tasks, a cancelled timer and other winners", () => {
  const run = new Run(function* (df) {
    const deadline = after(df, 1000);
    const winners = [];
    for (const name of ["a", "b"]) winners.push(yield df.Task.any([df.callActivity(name), deadline]));
    const cancelled = after(df, 5000);
    yield df.Task.any([deadline, cancelled]);
    cancelled.cancel();
    winners.push(yield df.Task.any([deadline, cancelled]), yield df.Task.any([deadline]));
    df.setCustomStatus(winners.map((winner) => winner === deadline));
  }, FORMAT_2);
  assert.equal(run.complete(1).episode.customStatus, "[true,true,true,true]");
});

test("a rewind gives the loop its failed task again", () => {
  const run = new Run(function* (df) {
    const tasks = calls(df, "a", "b", "c");
    const results = [];
    while (tasks.some(isUnfinished)) results.push(yield yield df.Task.any(tasks));
    return results;
  }, FORMAT_2);
  assert.deepEqual(run.complete(0, "A").fail(1).rewind().asked, ["3 b"]);
  assert.deepEqual(run.complete(3, "B").complete(2, "C").output, ["A", "B", "C"]);
});

const ENDLESS = [
  ["a finished task", (df, done) => done, /tasks that have already finished/],
  ["a failed task", (df, done, failed) => failed, /a task that has already failed \(declined\)/],
  ["a race of finished tasks", (df, ...both) => df.Task.any(both), /isCompleted stays false/],
  ["a wide group", (df, done) => df.Task.all(Array(5000).fill(done)), /already finished/],
  ["a failed group", (df, ...both) => df.Task.all([df.Task.all(both)]), /already failed \(declined\)/],
  ["an empty group", (df) => df.Task.any([]), /asking again: To use Task.any, you must specify/],
  ["a call with a bad input", (df) => df.callActivity("a", 1n), /asking again: The activity's input/],
  ["a child with a bad id", (df) => df.callSubOrchestrator("a", 1, "@"), /asking again: An instance id/],
];

for (const [name, make, cause] of ENDLESS) {
  test(`yielding ${String(name)} without end fails the instance, whatever it catches`, () => {
    function* endless(df) {
      const tasks = calls(df, "a", "b");
      yield df.Task.allSettled(tasks);
      for (;;) {
        try {
          yield make(df, ...tasks);
        } catch {}
      }
    }
    const run = new Run(endless, FORMAT_2).complete(0);
    const { ending } = run.execution.advance(START, [failure(run.actions.get(1), new Error("declined"))]);
    assert.equal(ending.failure.errorType, "EndlessLoopError");
    assert.match(ending.failure.errorMessage, cause);
  });
}

const CHORES = [
  ["logs", (df) => df.log("waiting"), 110_000],
  ["makes a GUID", (df) => df.newGuid(), 110_000],
  ["sets its status", (df) => df.setCustomStatus("waiting"), 260_000],
  ["makes a task", (df) => df.callActivity("unused"), 260_000],
];

for (const [name, chore, mostRounds] of CHORES) {
  test(`an endless loop that ${String(name)} is stopped sooner, and at the same round in replay`, () => {
    const lines = [];
    let rounds;
    function* endless(df) {
      logInto(lines, df);
      const done = df.callActivity("a");
      for (let round = 0; ; rounds = ++round) {
        chore(df);
        yield done;
      }
    }
    const run = new Run(endless, FORMAT_2).complete(0);
    assert.equal(run.failure.errorType, "EndlessLoopError");
    const liveRounds = rounds;
    assert.ok(liveRounds < mostRounds, `${liveRounds} rounds`);
    // The run plays each episode twice.
    assert.ok(lines.length < 2100, `${lines.length} lines`);
    assert.equal(run.restore().replayFailure.errorType, "EndlessLoopError");
    assert.equal(rounds, liveRounds);
  });
}

test("an endless loop that logs and takes an action in each round writes few lines too", () => {
  const lines = [];
  function* endless(df) {
    logInto(lines, df);
    const done = df.callActivity("a");
    for (;;) {
      yield df.Task.any([done, after(df, 1000)]);
      df.log("waiting");
    }
  }
  const run = new Run(endless, { options: { format: 2, maxActions: 10_000 } }).complete(0);
  assert.equal(run.failure.errorType, "TooManyActionsError");
  assert.ok(lines.length > 0 && lines.length < 2100, `${lines.length} lines`);
});

test("calls are not counted against a long loop that an execution of format 1 has recorded", () => {
  const withChore = (chore) =>
    function* (df) {
      const settings = df.callActivity("a");
      for (let row = 0; row < 200_000; row++) chore(df, yield settings);
      return yield df.callActivity("b");
    };
  const run = new Run(withChore(() => {})).complete(0);
  assert.equal(run.deploy(withChore((df) => df.log("row"))).complete(1, "done").output, "done");
});

test("an endless loop is stopped in replay too, and corrected code goes on after a rewind", () => {
  function* corrected(df) {
    return yield df.Task.any(calls(df, "a"));
  }
  function* endless(df) {
    const tasks = calls(df, "a");
    while (tasks.some(isUnfinished)) yield df.Task.any(tasks);
  }
  const run = new Run(endless).fail(0);
  assert.equal(run.failure.errorType, "EndlessLoopError");
  assert.equal(run.restore().replayFailure.errorType, "EndlessLoopError");
  assert.equal(run.deploy(corrected).rewind().output.isFaulted, true);
});

function finishAll(count, walk, format) {
  const execution = restoreExecution(
    function* (df) {
      const tasks = Array.from({ length: count }, () => df.callActivity("a"));
      const all = df.Task.all(tasks);
      yield all;
      return yield* walk(df, tasks, all);
    },
    [],
    { ...OPTIONS, format },
  );
  const { actions } = execution.advance(START, [started()]);
  return execution.advance(
    START,
    actions.map((action) => success(action, 1)),
  ).ending;
}

test("code may walk 100,000 finished tasks, alone and in groups, and read one many times", () => {
  const ending = finishAll(100_000, function* (df, tasks, all) {
    let total = 0;
    for (const task of tasks) total += (yield task) + (yield tasks[0]);
    for (const [index, task] of tasks.entries()) total += (yield df.Task.all([task]))[0] + (yield all)[index];
    return total;
  });
  assert.deepEqual(ending, { kind: "completed", result: "400000" });
});

test("code may log each of 100,000 finished tasks, twice over, and every line is written as it was", () => {
  const lines = [];
  function* walk(df, tasks) {
    logInto(lines, df);
    const count = [0];
    for (const task of [...tasks, ...tasks]) {
      count[0] += yield task;
      df.log(count);
    }
  }
  assert.equal(finishAll(100_000, walk, 2).kind, "completed");
  assert.equal(lines.length, 200_000);
  assert.ok(lines.every((line, index) => Number(line.match(/\d+/)) === index + 1));
});

test("a few rounds of many calls are no endless loop", () => {
  function* batches(df, [settings]) {
    for (let batch = 0; batch < 500; batch++) {
      yield settings;
      for (let row = 0; row < 1000; row++) df.log("row");
    }
  }
  assert.equal(finishAll(1, batches, 2).kind, "completed");
});

test("code may race thousands of finished tasks once for each, and drain them", () => {
  const ending = finishAll(3500, function* (df, tasks) {
    // Format 1 gives the same winner each time, and a running execution must still get it.
    for (let count = 0; count < tasks.length; count++) assert.equal(yield df.Task.any(tasks), tasks[0]);
    while (tasks.length > 0) tasks.splice(tasks.indexOf(yield df.Task.any(tasks)), 1);
    return "drained";
  });
  assert.deepEqual(ending, { kind: "completed", result: '"drained"' });
});

test("yields of a finished task do not add up over the life of an execution", () => {
  const run = new Run(function* (df) {
    const settings = df.waitForExternalEvent("settings");
    for (let round = 0; round < 3; round++) {
      for (let count = 0; count < 400_000; count++) yield settings;
      yield df.Task.all([df.waitForExternalEvent("next")]);
    }
    return "done";
  });
  const arrivals = ["settings", "next", "next", "next"].map((name) => raised(name));
  assert.equal(run.step(...arrivals).output, "done");
});
