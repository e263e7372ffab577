// Seeded programs must see the same events whether their backlog is in pages or, as under format 1, in the history.
import assert from "node:assert/strict";
import { app } from "perdure";
import { checkHistory } from "#src/takeover/check/check-history";
import { seededRandom } from "#src/testing/seeded-random";
import { MINUTE, range, scenario, SECOND } from "./scenario.mjs";

const PROGRAMS_PER_MODE = Number(process.env.PROGRAMS ?? 2);
const NAMES = ["a", "a", "A", "b", "b", "c", "rare"];

function createDice(seed) {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random.fraction() * limit);
  return { below, pick: (choices) => choices[below(choices.length)] };
}

function createPlan({ below, pick }) {
  let sent = 0;
  const events = (count) =>
    range(count).map(() => ({
      name: below(8) === 0 ? `other-${below(30)}` : pick(NAMES),
      input: { number: sent++, padding: "x".repeat(pick([0, 300, 1500, 3000])) },
    }));
  const kinds = ["wait", "wait", "any", "any", "all", "poll", "work", "continue", "continue", "gate"];
  const steps = range(30).map(() => ({
    kind: below(8) === 0 ? pick(["drop", "flaky", "bug"]) : pick(kinds),
    names: range(1 + below(3)).map(() => (below(8) === 0 ? `other-${below(30)}` : pick(NAMES))),
    events: events(below(3) === 0 ? 20 : 2),
    interruption: pick(["none", "suspend", "restart"]),
  }));
  return { early: events(30 + below(40)), suspendedFrom: below(100), steps };
}

/** Every race is settled by events that are there already, or by a timer, so that no result depends on timing. */
function* interpret(df, steps, isMended) {
  const { from, seen } = df.getInput();
  const wait = (name, options) => df.waitForExternalEvent(name, options);
  const lost = [];
  function* race(tasks) {
    const timer = df.createTimer(df.currentUtcDateTime);
    const winner = yield df.Task.any([timer, ...tasks]);
    if (winner !== timer) timer.cancel();
    lost.push(...tasks.filter((task) => task !== winner));
    return winner === timer ? "timer" : [winner.result].flat().map(({ number }) => number);
  }
  for (let index = from; index < steps.length; index++) {
    const { kind, names } = steps[index];
    if (kind === "wait")
      seen.push((yield wait(names[0], { timeoutMs: 0, defaultValue: {} })).number ?? "late");
    else if (kind === "any") seen.push(yield* race(names.map((name) => wait(name))));
    else if (kind === "all") seen.push(yield* race([df.Task.all(names.map((name) => wait(name)))]));
    else if (kind === "poll")
      seen.push(lost.map((task) => [task.result ?? []].flat().map(({ number }) => number)));
    else if (kind === "work") yield df.callActivity("work");
    else if (kind === "bug" && !isMended(index)) throw new Error(`step ${index}`);
    else if (kind === "flaky") {
      try {
        yield df.callActivity("work", index);
      } catch (error) {
        // A rewind gives this event back.
        yield* race([wait(names[0])]);
        throw error;
      }
    } else if (kind === "gate") {
      df.setCustomStatus(index);
      yield wait(`gate-${index}`);
    } else if (kind === "continue" || kind === "drop") {
      return df.continueAsNew({ from: index + 1, seen }, { keepEvents: kind === "continue" });
    }
  }
  return seen;
}

async function play(stage, { early, suspendedFrom, steps }, hubName, isPaged) {
  const mended = new Set();
  const code = (df) => interpret(df, steps, (index) => mended.has(index));
  const functions = () => {
    app.orchestration("program", ({ df }) => code(df));
    app.activity("work", {
      handler(index) {
        if (typeof index === "number" && !mended.has(index)) throw new Error(`step ${index}`);
      },
    });
  };
  let pageWrites = 0;
  const intercept = ({ operation, args }, perform) => {
    if (operation === "transact" && args[1].some(({ rowKey }) => rowKey.includes("backlog"))) pageWrites++;
    return perform();
  };
  const startWorker = async () => {
    const started = await stage.start({ hubName }, { functions, intercept });
    if (!isPaged) Object.defineProperty(started.hub.format, "version", { get: () => 1, set() {} });
    return started;
  };
  let worker = await startWorker();
  const { client } = worker;
  const raise = async (events) => {
    for (const { name, input } of events) await client.raiseEvent("id", name, input);
  };

  const startAt = new Date(stage.clock.now() + 15 * SECOND);
  await client.startNew("program", { instanceId: "id", input: { from: 0, seen: [] }, startAt });
  await raise(early.slice(0, suspendedFrom));
  if (suspendedFrom < early.length) {
    await client.suspend("id", "wait");
    await raise(early.slice(suspendedFrom));
    await stage.sleep(20 * SECOND);
    await client.resume("id", "go on");
  }
  for (const [index, { kind, events, interruption }] of steps.entries()) {
    if (!["gate", "flaky", "bug"].includes(kind)) continue;
    const hasReached = ({ customStatus, runtimeStatus, output }) =>
      kind === "gate"
        ? customStatus === index
        : runtimeStatus === "Failed" && output.endsWith(`step ${index}`);
    await stage.until(async () => hasReached(await client.getStatus("id")), MINUTE);
    if (interruption === "restart") worker = await worker.stop().then(startWorker);
    if (kind !== "gate") {
      mended.add(index);
      await client.rewind("id", "mended", { force: true });
      continue;
    }
    const program = { orchestrator: () => code, activity: () => true };
    assert.equal(
      await checkHistory({ program, settings: worker.hub.settings }, await worker.history("id")),
      undefined,
    );
    if (interruption === "suspend") await client.suspend("id", "wait");
    await raise([...events, { name: `gate-${index}` }]);
    if (interruption === "suspend") await client.resume("id", "go on");
  }
  const { output } = await worker.reach("id", "Completed");
  await worker.stop();
  assert.equal(pageWrites > 0, isPaged);
  return output;
}

let seed = Number(process.env.SEED ?? 1) * 1000;

scenario("a backlog in pages gives the code what one in the history does", async (stage) => {
  for (const _ of range(PROGRAMS_PER_MODE)) {
    const plan = createPlan(createDice(++seed));
    const expected = await play(stage, plan, `Plain${seed}`, false);
    const paged = await play(stage, plan, `Paged${seed}`, true);
    assert.deepEqual({ seed, seen: paged }, { seed, seen: expected });
  }
});
