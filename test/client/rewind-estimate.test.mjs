import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import * as perdure from "perdure";
import { attemptsIn, estimateReach } from "#src/client/rewind-estimate";
import { reachOf } from "#src/replay/rewind";
import {
  CALLS,
  choices,
  EARLIER_TASK,
  orchestratorFor,
  programs,
  TIMED_EVENT,
  TIMER,
} from "../replay/programs.mjs";
import { failure, Run, success } from "../replay/run.mjs";

/** Answers the open actions in an order and manner that `picks` decide, and rewinds at each failure. */
function* failedRuns(program, picks) {
  const run = new Run(orchestratorFor(program, perdure));
  for (const choice of picks) {
    const open = run.openActions();
    if (run.episode.ending?.kind === "failed") {
      yield run;
      run.rewind();
    } else if (open.length > 0 && !run.episode.ending) {
      const action = open[choice % open.length];
      const mayFail = action.type !== "TimerCreated" && !action.input?.includes("lockset");
      run.now = Math.max(run.now + 1, action.fireAt ?? 0);
      run.step(mayFail && choice % 7 < 3 ? failure(action) : success(action, action.id));
    }
  }
}

function forgotten(run) {
  const attempts = attemptsIn(run.history);
  const among = ({ isAbandoned }) =>
    attempts
      .filter(({ action, outcome }) => outcome !== "failed" && isAbandoned(action.id))
      .map(({ action }) => action.id);
  return {
    byCode: among(reachOf(run.restore().planRewind(undefined))),
    byHistory: among(estimateReach(run.history)),
  };
}

const steps = {
  leaves: [...CALLS, TIMER],
  onError: ["carry on", "throw", "compensate"],
  around: ["nothing", "signal", "lock"],
};
const SETTINGS = { seed: 1, numRuns: Number(process.env.RUNS ?? 60) };

test("history alone shows every action that a rewind would forget", () => {
  const generated = programs({
    ...steps,
    leaves: [...steps.leaves, EARLIER_TASK, TIMED_EVENT],
    groups: ["all", "any", "allSettled"],
    concurrency: [undefined, 1, 2],
  });
  let forgetful = 0;
  const property = fc.property(generated, choices, (program, picks) => {
    for (const run of failedRuns(program, picks)) {
      const { byCode, byHistory } = forgotten(run);
      assert.deepEqual(
        byCode.filter((id) => !byHistory.includes(id)),
        [],
      );
      forgetful += byCode.length;
    }
  });
  fc.assert(property, SETTINGS);
  assert.ok(forgetful > 0);
});

test("for sequences, retried activities and Task.all that carry on after no failure, it shows no other", () => {
  const leaves = CALLS.map((leaf) =>
    leaf.map((node) => (node.kind === "child" ? { ...node, attempts: 0 } : node)),
  );
  const generated = programs({ ...steps, leaves, groups: ["all"], onError: ["throw", "compensate"] });
  const property = fc.property(generated, choices, (program, picks) => {
    for (const run of failedRuns(program, picks)) {
      const { byCode, byHistory } = forgotten(run);
      assert.deepEqual(byHistory, byCode);
    }
  });
  fc.assert(property, SETTINGS);
});
