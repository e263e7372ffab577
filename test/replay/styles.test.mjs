import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { CALLS, choices, event, programs, TIMED_EVENT, TIMER } from "./programs.mjs";
import { AsyncRun, failure, raised, success } from "./run.mjs";
import { asAsync, asGenerator, branchesOf, withBranches } from "./styles.mjs";

// Each step of a run is also taken on a cold replay of its history, which must give the same episode.

const SETTINGS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 150) };
const OPTIONS = { options: { format: 2 } };
const CANCEL = { type: "CancelRequested", reason: "enough" };

const generated = (around) =>
  programs({
    leaves: [...CALLS, ...CALLS, TIMER, event("a", "A", "b"), TIMED_EVENT],
    groups: ["all", "any", "allSettled"],
    concurrency: [undefined, undefined, 1, 2],
    onError: ["carry on", "carry on", "throw", "compensate"],
    around,
  });

const isTimer = ({ type }) => type === "TimerCreated";
/** The same in both styles, as an id need not be. */
const keyOf = (action) => {
  if (isTimer(action)) return `timer ${action.fireAt}`;
  return action.name === "op" ? (JSON.parse(action.input).op ?? "lock") : action.name;
};
const keysOf = (actions = []) => actions.map(keyOf).toSorted((a, b) => a.localeCompare(b));

/** What arrives for `key`: an event, or the answer to every open action that has it. */
function arrivalsFor(run, key, choice) {
  if (key.length === 1) return [raised(key, `event ${choice}`)];
  const answer = (action) =>
    choice >= 700 && !isTimer(action) && key !== "lock"
      ? failure(action, new Error(`${key} failed`))
      : success(action, key);
  return run
    .openActions()
    .filter((action) => keyOf(action) === key)
    .map(answer);
}

function chooseKey(run, choice) {
  const keys = [...keysOf(run.openActions()), "a", "b"];
  return keys[choice % keys.length];
}

function step(run, key, choice, { before = [], after = [] }) {
  run.now = Math.max(run.now + 1, key.startsWith("timer") ? Number(key.slice(6)) : 0);
  return run.step(...before, ...arrivalsFor(run, key, choice), ...after);
}

/** Once the choices run out nothing fails, so every program must get to its end. */
const choiceAt = (picks, turn) => picks[turn] ?? (turn * 7) % 601;

function seen({ episode: { actions, cancelledWork, customStatus, ending } }) {
  const work = keysOf(actions.filter((action) => !isTimer(action)));
  const end = ending && [ending.kind, ending.result ?? ending.reason ?? ending.failure.errorMessage];
  return { work, cancelled: keysOf(cancelledWork), customStatus, end };
}

test("a program does the same in both styles, live and by replay, and with a cancellation at any point", async () => {
  const endings = new Set();
  const property = fc.asyncProperty(
    generated(["nothing", "signal", "lock", "cancel"]),
    choices,
    fc.nat(24),
    async (program, picks, cancelAt) => {
      const runs = await Promise.all(
        [asGenerator, asAsync].map((style) => AsyncRun.start(style(program), OPTIONS)),
      );
      for (let turn = 0; ; turn++) {
        assert.deepEqual(seen(runs[1]), seen(runs[0]));
        if (runs[0].episode.ending) return void endings.add(runs[0].episode.ending.kind);
        assert.ok(turn < 1000, `stuck on ${runs[0].episode.waitingFor.join()}`);
        const choice = choiceAt(picks, turn);
        const key = chooseKey(runs[0], choice);
        const cancel = turn === cancelAt ? { [choice % 2 ? "before" : "after"]: [CANCEL] } : {};
        await Promise.all(runs.map((run) => step(run, key, choice, cancel)));
      }
    },
  );
  await fc.assert(property, SETTINGS);
  assert.deepEqual(endings, new Set(["completed", "failed", "cancelled"]));
});

test("all members of a race begin before the code goes on, even if a kept event has won it", async () => {
  const run = await AsyncRun.start(async (df) => {
    await df.sleep(1);
    await Promise.race([
      df.waitForExternalEvent("a"),
      df.waitForExternalEvent("b"),
      df.callActivity("loser"),
    ]);
    df.signalEntity({ name: "log", key: "one" }, "won");
  });
  await run.step(raised("a"), success(run.actions.get(0)));
  assert.deepEqual(run.asked, ["1 loser", "2 won @log@one"]);
});

test("concurrent branches replay as they ran, through suspensions, cancellations and rewinds", async () => {
  let rewinds = 0;
  const short = generated(["nothing", "signal", "cancel"]).map((program) => program.slice(0, 3));
  const property = fc.asyncProperty(
    branchesOf(short),
    choices,
    fc.nat(60),
    async (program, picks, cancelAt) => {
      const run = await AsyncRun.start(withBranches(program), OPTIONS);
      let rewindsLeft = 3;
      let end;
      for (let turn = 0; ; turn++) {
        end = run.episode.ending ?? end;
        assert.doesNotMatch(
          end?.failure?.errorType ?? "",
          /NonDeterministic|NonDurable|EndlessLoop|TypeError/,
        );
        if (end && (end.kind !== "failed" || rewindsLeft === 0)) return;
        assert.ok(turn < 1000, `stuck on ${run.episode.waitingFor.join()}`);
        const isCalm = turn >= picks.length;
        const choice = choiceAt(picks, turn);
        if (end && (isCalm || choice % 3 === 0)) {
          [end, rewindsLeft, rewinds] = [undefined, rewindsLeft - 1, rewinds + 1];
          await run.rewind();
          continue;
        }
        const before = !isCalm && !end && choice % 11 === 0 ? [{ type: "ExecutionSuspended" }] : [];
        const after = isCalm || choice % 4 === 0 ? [{ type: "ExecutionResumed" }] : [];
        if (turn === cancelAt && !end) after.unshift(CANCEL);
        await step(run, chooseKey(run, choice), choice, { before, after });
      }
    },
  );
  await fc.assert(property, SETTINGS);
  assert.ok(rewinds > 0);
});
