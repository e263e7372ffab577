import assert from "node:assert/strict";
import { test } from "node:test";
import sdk from "durable-functions";
import { createOrchestrator } from "durable-functions/lib/src/util/testingUtils.js";
import fc from "fast-check";
import * as perdure from "#src/api/programming-model";
import { restoreExecution } from "#src/replay/execution";
import {
  CALLS,
  choices,
  EARLIER_TASK,
  event,
  orchestratorFor,
  OWN_EVENT,
  ownEventNames,
  programs,
  TIMED_EVENT,
  TIMER,
} from "./programs.mjs";
import { failure, OPTIONS, raised, Run, START, started, success } from "./run.mjs";

const SETTINGS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };

const SDK_TYPES = {
  ExecutionStarted: 0,
  TaskCompleted: 5,
  TaskFailed: 6,
  SubOrchestrationInstanceCompleted: 8,
  SubOrchestrationInstanceFailed: 9,
  TimerFired: 11,
  OrchestratorStarted: 12,
  EventSent: 14,
  EventRaised: 15,
};

/** What the program sees when the real SDK replays `history`. */
async function traceOnSdk(program, history) {
  let trace;
  const orchestrator = orchestratorFor(program, sdk, (seen) => (trace = seen));
  const trigger = {
    history: history
      .filter((row) => row.type in SDK_TYPES)
      .map((row) => ({
        EventType: SDK_TYPES[row.type],
        EventId: row.id ?? -1,
        IsPlayed: true,
        Timestamp: new Date(row.timestamp),
        TaskScheduledId: row.taskId,
        TimerId: row.taskId,
        Name: row.name,
        Input: row.input,
        Result: row.result ?? null,
        FailureDetails: row.failure && {
          ErrorType: row.failure.errorType,
          ErrorMessage: row.failure.errorMessage,
        },
      })),
    instanceId: "order-1",
    isReplaying: true,
    upperSchemaVersion: 1,
    upperSchemaVersionNew: 3,
    maximumShortTimerDuration: "6.00:00:00",
    longRunningTimerIntervalDuration: "3.00:00:00",
  };
  const run = createOrchestrator((context) => orchestrator(context.df));
  await run(trigger, new sdk.DummyOrchestrationContext()).catch((error) =>
    assert.match(error.message, /task \d+ failed/),
  );
  return trace;
}

/** With those that have no row in history yet. */
function awaitedActions(execution) {
  return Array.from({ length: 600 }, (_, id) => execution.openAction(id)).filter(Boolean);
}

const nameOf = (action) => (action.type === "EventSent" ? JSON.parse(action.input).op : action.name);

/** An answer to one of the open actions, or one of the events. */
function pick(choice, open, eventNames, mayFail = () => true) {
  const picked = [...open, ...eventNames][choice % (open.length + eventNames.length)];
  if (picked === undefined) return undefined;
  if (typeof picked === "string") return raised(picked, `event ${choice}`);
  const fails = choice >= 650 && nameOf(picked) && mayFail(picked);
  return fails ? failure(picked) : success(picked, `result ${picked.id}`);
}

test("code sees what it sees on the real SDK, apart from the listed differences", async () => {
  // So no task is yielded twice, no two waits share a name, and no member of a `Task.all` fails for good.
  const generated = programs({
    leaves: [...CALLS, TIMER, OWN_EVENT],
    onError: ["carry on", "carry on", "compensate"],
    around: ["nothing", "signal", "lock", "cancel"],
  });
  const mayFail = (action) =>
    !nameOf(action).includes("/all") || (action.name.endsWith("retried") && !action.attempt);
  const property = fc.asyncProperty(generated, choices, async (program, picks) => {
    let trace;
    const run = new Run(orchestratorFor(program, perdure, (seen) => (trace = seen)));
    for (const choice of picks) {
      const arrival = pick(choice, run.openActions(), ownEventNames(program), mayFail);
      if (!arrival || run.episode.ending) break;
      run.now = Math.max(run.now + 1, arrival.fireAt ?? 0);
      run.step(arrival);
    }
    assert.deepEqual(trace, await traceOnSdk(program, run.history));
  });
  await fc.assert(property, SETTINGS);
});

test("a history of Microsoft's engine replays exactly as on the real SDK", async () => {
  const generated = programs({
    leaves: [...CALLS, TIMER, event("a", "A", "b"), EARLIER_TASK],
    onError: ["carry on", "carry on", "compensate"],
    around: ["nothing", "signal", "lock", "cancel"],
  });
  const property = fc.asyncProperty(generated, choices, async (program, picks) => {
    let trace;
    const orchestrator = orchestratorFor(program, perdure, (seen) => (trace = seen));
    const history = [];
    const recorded = new Set();
    let now = START;
    let arrival = started();
    for (const choice of picks.slice(0, 50)) {
      now = Math.max(now + 1, arrival.fireAt ?? 0);
      history.push(
        { type: "OrchestratorStarted", timestamp: now, format: 0 },
        { ...arrival, timestamp: now },
      );
      const execution = restoreExecution(orchestrator, history, OPTIONS);
      assert.equal(execution.replayFailure, undefined);
      const open = awaitedActions(execution);
      history.push(...open.filter(({ id }) => !recorded.has(id)), {
        type: "OrchestratorCompleted",
        timestamp: now,
      });
      for (const { id } of open) recorded.add(id);
      arrival = pick(choice, open, ["a", "b"]);
    }
    assert.deepEqual(trace, await traceOnSdk(program, history));
  });
  await fc.assert(property, SETTINGS);
});

test("live execution matches cold replay through suspensions and rewinds, and repeats no finished step", () => {
  const generated = programs({
    leaves: [...CALLS, ...CALLS, TIMER, event("a", "A", "b"), TIMED_EVENT, EARLIER_TASK],
    groups: ["all", "any", "allSettled"],
    concurrency: [undefined, 1, 2],
    onError: ["carry on", "throw", "compensate", "compensate"],
    around: ["nothing", "signal", "lock"],
  });
  const property = fc.property(generated, choices, (program, picks) => {
    const run = new Run(orchestratorFor(program, perdure));
    const finished = new Set();
    let status;
    for (let turn = 0; (status = run.episode.ending?.kind ?? status) !== "completed"; turn++) {
      assert.ok(turn < 1000, `stuck on ${run.episode.waitingFor.join()}`);
      assert.notEqual(run.episode.ending?.failure?.errorType, "NonDeterministicOrchestrationError");
      for (const { name } of run.episode.actions) assert.ok(!finished.has(name), `${name} ran again`);
      // Once the choices run out nothing fails, so every program must get to its end.
      const isCalm = turn >= picks.length;
      const choice = isCalm ? (turn * 7) % 601 : picks[turn];
      if (status === "failed" && (isCalm || choice % 3 === 0)) {
        status = undefined;
        run.rewind();
        continue;
      }
      const open = run.openActions();
      const arrival = pick(choice, open, ["a", "b"], ({ name }) => name !== "undo");
      const answered = open.find(({ id }) => id === arrival.taskId);
      if (arrival.type.endsWith("Completed") && answered.name !== "undo") finished.add(answered.name);
      run.now = Math.max(run.now + 1, arrival.fireAt ?? 0);
      const pause =
        !isCalm && status !== "failed" && choice % 11 === 0 ? [{ type: "ExecutionSuspended" }] : [];
      const resume = isCalm || choice % 4 === 0 ? [{ type: "ExecutionResumed" }] : [];
      const duplicate = answered && choice % 5 === 0 ? [arrival] : [];
      run.step(...pause, arrival, ...resume, ...duplicate);
    }
  });
  fc.assert(property, SETTINGS);
});
