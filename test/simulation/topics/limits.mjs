import assert from "node:assert/strict";
import { limitsOf } from "#src/registration/limits";
import { limitAuditOf } from "../limit-audit.mjs";
import { onlyIf } from "./common.mjs";

const key = ({ tenant }) => tenant;
const RATE = { limit: 2, periodMs: 1500, key, name: "model" };
const ONE = { limit: 1, key };
const TWO = { limit: 2, key };
const OPTIONS = {
  rated: { rateLimit: RATE },
  seldom: { rateLimit: { limit: 1, periodMs: 20_000, key } },
  single: { concurrency: ONE },
  ratedPair: { concurrency: TWO, rateLimit: RATE },
  limitedJob: { concurrency: ONE },
  ratedJob: { concurrency: TWO, rateLimit: RATE },
};
const limits = limitsOf(Object.entries(OPTIONS).map(([name, options]) => ({ name, ...options })));
const RETRY = { firstRetryIntervalInMilliseconds: 10, maxNumberOfAttempts: 2 };

export const programParts = () => ({ limits });

export const situations = [
  "a rate limit is used to the full",
  "a concurrency limit is used to the full",
  "a run shows that it waits for a permit",
];

function limited(name) {
  const { concurrency, rateLimit } = OPTIONS[name];
  return (call, { sim, process }) => {
    const { tenant, index, durationMs, fails } = JSON.parse(call.input);
    const audit = limitAuditOf(sim);
    call.onBegin?.();
    if (rateLimit) audit.began(`the rate of ${tenant}`, rateLimit);
    sim.limitedCalls.get(tenant)?.add(index);
    const work = async () => {
      await process.sleep(durationMs);
      if (fails && call.attempt === 1) throw new Error("The first attempt fails.");
      return index;
    };
    return concurrency
      ? audit.whileRunning(`${name} of ${tenant}`, concurrency, call, process, work)
      : work();
  };
}

export const activities = {
  rated: limited("rated"),
  seldom: limited("seldom"),
  single: limited("single"),
  ratedPair: limited("ratedPair"),
  async jobStep({ input, attempt }, { process }) {
    const { durationMs, fails } = JSON.parse(input);
    await process.sleep(durationMs);
    if (fails && attempt === 1) throw new Error("The job fails until it is rewound.");
    return null;
  },
};

export const orchestrators = {
  *limitedCalls(df) {
    return yield df.Task.all(df.getInput().map((call) => df.callActivityWithRetry(call.name, RETRY, call)));
  },
  *limitedJob(df) {
    yield df.callActivity("jobStep", df.getInput());
    return "done";
  },
  *ratedJob(df, { sim }) {
    if (!df.isReplaying) limitAuditOf(sim).began(`the rate of ${df.getInput().tenant}`, RATE);
    yield df.callActivity("jobStep", { ...df.getInput(), fails: false });
    return "done";
  },
};

function begin(sim) {
  sim.limitedCalls ??= new Map();
  return limitAuditOf(sim);
}

function noteWait(sim, id) {
  const isWaiting = ({ PerdureWaitingFor }) => /permits? of the/.test(PerdureWaitingFor);
  void sim.audit.rowWhen(id, isWaiting).then(() => sim.reach("a run shows that it waits for a permit"));
}

async function stop(sim, user, id) {
  await user.pause(0, 2500);
  const how = sim.dice.pick(["cancel", "terminate"]);
  await user.insist((client) => client[how](id), "finished");
  await user.nudgeUntilFinal(id);
}

/** Faults at the moments that matter most to a permit, which chance seldom picks. */
function ambushPermit(sim, fault) {
  const isItem = ({ resource, operation }) => resource.endsWith("-workitems") && operation === "send";
  const isTaking = ({ args: [partitionKey, write] }) =>
    partitionKey === "permit" &&
    /"serial":[1-9]/.test(write?.columns?.Note) &&
    !write.columns.Note.includes("isDone");
  sim.ambush(fault, (request) => sim.isStormy && (fault === "stall" ? isTaking : isItem)(request));
}

/** Nothing but the limit's own alarm lets the second call through, and its worker dies as it sets that. */
async function waitOutLongPeriod(sim, user, id) {
  const isAlarm = ({ operation, args: [text] }) =>
    operation === "send" && /@@limit@rate@seldom.*TimerFired/.test(atob(text));
  sim.ambush("crash", (request) => sim.isStormy && isAlarm(request));
  await user.start(
    "limitedCalls",
    id,
    [0, 1].map((index) => ({ name: "seldom", tenant: id, index, durationMs: 0 })),
  );
  assert.deepEqual(await user.output(id), [0, 1]);
  assert.ok(
    sim.isFlex || sim.clock.elapsed() < 9 * 60_000,
    "The second call waited for far longer than a period",
  );
}

const WORKLOADS = {
  /** Two runs share the limits of one key. One of them may be stopped, and the other must still get through. */
  async limitedActivities(sim, user, id) {
    const { dice } = sim;
    begin(sim);
    if (sim.faults.crash && dice.chance(0.2)) return waitOutLongPeriod(sim, user, id);
    const names = dice.pick([["rated"], ["single"], ["single"], ["ratedPair", "rated"]]);
    const fault = sim.isFaultFree ? undefined : dice.pick(["stall", "stall", "retried", undefined]);
    if (fault) ambushPermit(sim, fault);
    const calls = (most) =>
      dice.times(3, most, (index) => ({
        name: dice.pick(names),
        tenant: id,
        index,
        durationMs: dice.pick(names[0] === "single" && fault === "stall" ? [4000] : [0, 300, 1200]),
        fails: dice.chance(0.2),
      }));
    const [first, second] = [
      calls(names[0] === "rated" ? 10 : 5),
      calls(3).map((call) => ({ ...call, index: -1 })),
    ];
    const begun = new Set();
    sim.limitedCalls.set(id, begun);
    noteWait(sim, id);
    await Promise.all([
      user.start("limitedCalls", `${id}-other`, second),
      user.start("limitedCalls", id, first),
    ]);
    await (dice.chance(0.5) ? stop(sim, user, `${id}-other`) : user.output(`${id}-other`));
    const indexes = first.map(({ index }) => index);
    assert.deepEqual(await user.output(id), indexes);
    if (names[0] === "single")
      assert.deepEqual(
        [...begun].filter((index) => index >= 0),
        indexes,
        "Waiters went out of order",
      );
  },

  async limitedOrchestrations(sim, user, id) {
    const { dice } = sim;
    const name = dice.pick(["limitedJob", "ratedJob"]);
    const ids = dice.times(3, 5, (index) => `${id}-${index}`);
    begin(sim).watchJobs(ids, OPTIONS[name].concurrency.limit);
    const job = async (each) => {
      const fate = dice.pick(["completes", "isSuspended", "isStopped", name === "limitedJob" && "isRewound"]);
      noteWait(sim, each);
      await user.start(name, each, {
        tenant: id,
        durationMs: dice.pick([0, 900]),
        fails: fate === "isRewound",
      });
      if (fate === "isStopped") return stop(sim, user, each);
      // Under faults, a suspend that was not acknowledged could land after the resume.
      if (fate === "isSuspended" && sim.isFaultFree) {
        await user.insist((client) => client.suspend(each), "finished");
        await user.pause(0, 1500);
        await user.insist((client) => client.resume(each), "finished");
      }
      if (fate === "isRewound") {
        await user.nudgeUntilFinal(each);
        await user.insist((client) => client.rewind(each), "conflict", "finished");
      }
      return assert.equal(await user.output(each), "done");
    };
    await Promise.all(ids.map(job));
  },
};

/** Workers that have no roster never raise the format, which limits wait for. */
const reachesFormat2 = (sim) => !(sim.isSplitBrain && sim.beginsAtFormat1);

export const featureWorkloads = Object.fromEntries(
  Object.entries(WORKLOADS).map(([name, workload]) => [name, onlyIf(reachesFormat2, workload)]),
);
