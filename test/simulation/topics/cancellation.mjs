import assert from "node:assert/strict";
import { CanceledError, EntityId, RetryOptions } from "perdure";
import { runningPlayer } from "#src/replay/async/promise-hooks";
import { awaiting, isCommitOf, onlyIf } from "./common.mjs";

const DAY_MS = 24 * 3600_000;
const REASON = "no longer wanted";

export const situations = [
  "a grandchild cleans up before its ancestors",
  "a run is cancelled while it is young",
  "a run is cancelled in place",
  "a pipelined run is cancelled",
  "a cancelled activity is lost with its worker",
  "a failed clean-up is rewound",
  "a run continues as new while its cancelled work stops",
  "a run completes while its cancelled work stops",
  "a start's time runs out",
  "a child's time runs out",
  "a start with a timeout is refused at format 1",
  "a cancellation is stored while the hub has format 1",
];

const childOf = (id) => `${id}-c`;
const accountsOf = (keys) => keys.map((key) => new EntityId("account", key));
const jobs = (df, { job }, count) => Array.from({ length: count }, () => df.callActivity("job", job));
const callChild = (df, { child }) => df.callSubOrchestrator(child.name, child, childOf(df.instanceId));

/** Some seeds await what a generator yields. */
const race = (df, tasks) => (runningPlayer() ? Promise.race(tasks) : df.Task.any(tasks));

/** What a run can be doing when its cancellation comes. */
const WORK = {
  *job(df, plan) {
    yield df.callActivity("job", plan.job);
  },
  *fanOut(df, plan) {
    yield df.Task.all(jobs(df, plan, 5));
  },
  *batches(df, plan) {
    yield df.Task.allSettled(jobs(df, plan, 3), { concurrency: 2 });
  },
  *retries(df, { pauseMs }) {
    yield df.callActivityWithRetry("refuses", new RetryOptions(pauseMs, 1000));
  },
  *timer(df) {
    yield df.sleep(DAY_MS);
  },
  *event(df) {
    yield df.waitForExternalEvent("never", { timeoutMs: DAY_MS });
  },
  *steps(df) {
    for (let step = 0; step < 6; step++) yield df.callActivity("job", { durationMs: 100, lingerMs: 50 });
  },
  *pipelinedSteps(df) {
    for (let step = 0; step < 8; step++)
      yield df.callActivity("pipelinedJob", { durationMs: 150, lingerMs: 50 });
  },
  *executions(df, { left = 4, ...plan }) {
    yield df.callActivity("job", { durationMs: 200, lingerMs: 0 });
    if (left > 0) df.continueAsNew({ ...plan, left: left - 1 });
    return left > 0;
  },
  /** Each execution's end waits for the job that has lost its race. */
  *overlaps(df, { left = 2, ...plan }) {
    yield race(df, [df.callActivity("job", { durationMs: 2000, lingerMs: 300 }), df.sleep(1)]);
    if (left > 0) df.continueAsNew({ ...plan, left: left - 1 });
    return left > 0;
  },
  *stoppingLoser(df, plan) {
    const loser = df.callActivity("job", { ...plan.job, lingerMs: 3000 });
    yield race(df, [loser, df.sleep(300)]);
    loser.cancel();
    yield runningPlayer() ? Promise.allSettled([loser]) : df.Task.allSettled([loser]);
  },
  *child(df, plan) {
    yield df.Task.all([callChild(df, plan).withRetry(new RetryOptions(100, 3)), ...jobs(df, plan, 1)]);
  },
  *lock(df, { keys }) {
    yield df.lock(accountsOf(keys));
    yield df.callEntity(accountsOf(keys)[0], "get");
  },
};
const LEAF_WORK = Object.keys(WORK).filter((name) => name !== "child" && name !== "lock");

/** Only a cancellation ends it, so one that is lost fails the seed. */
function* cancellable(df) {
  const plan = df.getInput();
  try {
    const hasContinued = yield* WORK[plan.work](df, plan);
    return hasContinued || (yield df.waitForExternalEvent("never"));
  } catch (error) {
    if (!(error instanceof CanceledError)) throw error;
    yield df.callActivity("cleanUp");
    if (plan.ending === "breaks") yield df.callActivity("breaks");
    if (plan.ending === "returns") return "handled";
    if (plan.ending === "continues") return df.continueAsNew(plan);
    throw error;
  }
}

function* impatientParent(df) {
  const plan = df.getInput();
  try {
    return yield callChild(df, plan).withTimeout(plan.timeoutMs);
  } catch (error) {
    return error.name;
  }
}

const losersOf = (df, plan) => [...jobs(df, plan, 1), df.Task.all(jobs(df, plan, 2)), callChild(df, plan)];

/** The next execution's tasks have the ids of the cancelled ones, and it stays until those should have stopped. */
function* afterRace(df, plan, losers) {
  if (plan.next === "continues") return df.continueAsNew({ next: "stays" });
  if (plan.next === "stays") {
    yield df.Task.all(jobs(df, { job: { durationMs: 20, lingerMs: 0 } }, 3));
    yield df.sleep(6000);
  } else if (plan.next === "waits") {
    yield df.Task.allSettled(losers);
    yield df.callActivity("cleanUp");
  }
  return "won";
}

export const orchestrators = {
  cancellable,
  cancellableAsync: awaiting(cancellable),
  impatientParent,
  impatientParentAsync: awaiting(impatientParent),

  /** Each branch cleans up by itself, and no combinator hides the cancellation. */
  async cancellableBranches(df) {
    const { combinator, branches, hasLoser, hasOwnPromise, joins, breaks } = df.getInput();
    const cleanUp = () => df.sleep(2500).then(() => df.callActivity("cleanUp"));
    if (hasLoser) await Promise.race([df.waitForExternalEvent("never").finally(cleanUp), Promise.resolve()]);
    const begun = branches.map(async (plan) => {
      try {
        await awaiting(WORK[plan.work])(df, plan);
        const never = df.waitForExternalEvent("never");
        await (hasOwnPromise ? new Promise((resolve) => void never.then(resolve)) : never);
      } finally {
        void (async () => await df.waitForExternalEvent("aside"))();
        await df.sleep(plan.job.lingerMs);
        await Promise.race([df.callActivity("cleanUp"), (async () => await df.sleep(DAY_MS))()]);
        if (breaks) await df.callActivity("refuses");
      }
    });
    if (joins) await df.waitForExternalEvent("never").finally(() => Promise.all(begun));
    else await Promise[combinator](begun);
  },

  *dropsLosers(df) {
    const plan = df.getInput();
    const losers = plan.child ? losersOf(df, plan) : [];
    if (plan.child) yield df.Task.any([df.sleep(plan.raceMs), ...losers]);
    for (const loser of losers) loser.cancel();
    return yield* afterRace(df, plan, losers);
  },

  async dropsLosersAsync(df) {
    const plan = df.getInput();
    const losers = plan.child ? losersOf(df, plan) : [];
    if (plan.child) await Promise.race([df.sleep(plan.raceMs), ...losers]);
    for (const loser of losers) loser.cancel();
    return awaiting(afterRace)(df, plan, losers);
  },
};

/** Runs until its signal, and then takes `lingerMs` to stop. */
function job(call, { sim, process }) {
  const { durationMs, lingerMs } = JSON.parse(call.input);
  const { signal } = call;
  return sim.audit.cancellations.watchJob(call, process, async () => {
    const signalled = new Promise((resolve) => signal.addEventListener("abort", resolve));
    await Promise.race([process.sleep(durationMs), signalled]);
    if (!signal.aborted) return "done";
    await process.sleep(lingerMs);
    throw signal.reason;
  });
}

export const activities = {
  job,
  pipelinedJob: job,
  refuses: () => Promise.reject(new Error("Refused")),
  lateCopy: (_, { sim }) => sim.require(false, "A copy of a cancelled activity began after the clean-up"),
  async cleanUp({ instanceId }, { sim, process }) {
    sim.audit.cancellations.checkCleanUp(instanceId);
    await process.sleep(sim.dice.pick([0, 300]));
    sim.cleanUps.push(instanceId);
  },
};

const inEitherStyle = ({ dice }, name) => dice.pick([name, `${name}Async`]);

function planOf(sim, given = {}, depth = 0) {
  const { dice } = sim;
  return {
    name: inEitherStyle(sim, "cancellable"),
    work: depth > 0 ? "child" : dice.pick(LEAF_WORK),
    // A worker that believes it has the partition takes no other's word that its activity is cancelled.
    job: { durationMs: sim.isSplitBrain ? 6000 : 40_000, lingerMs: dice.pick([0, 300, 1500]) },
    pauseMs: dice.pick([1500, 7000]),
    ending: dice.pick(["throws", "throws", "returns", "continues"]),
    child: depth > 0 ? planOf(sim, {}, depth - 1) : undefined,
    ...given,
  };
}

const start = (user, id, plan, options) => user.start(plan.name, id, plan, options);
/** A start that stalls can return after the run's last activity. */
const startAndSeeRun = (sim, user, id, plan) =>
  Promise.all([sim.activityRuns.workerOf(id), start(user, id, plan)]);
const cancel = (user, id) => user.insist((client) => client.cancel(id, REASON), "finished");
const jobsOf = (sim, id) => sim.audit.cancellations.jobs.filter((each) => each.instanceId === id);
const cleanUpsOf = (sim, id) => sim.cleanUps.filter((each) => each === id).length;

async function cancelSoon(sim, user, id) {
  await user.pause(0, sim.dice.pick([0, 1000, 4000]));
  await cancel(user, id);
  if (sim.dice.chance(0.3)) await cancel(sim.newUser(), id);
}

async function endOf(sim, user, id) {
  await user.nudgeUntilFinal(id, sim.audit.rows.get(id)?.PerdureRewinds > 0);
  const row = sim.audit.rows.get(id);
  assert.ok(sim.audit.cancellations.isRecorded(row.PerdureRunId), `${id} ended uncancelled: ${row.Output}`);
  return row;
}

/** A child has a row by the time that its parent has cleaned up, unless it was never started. */
async function assertCancelled(sim, user, id, plan) {
  const { RuntimeStatus, Output } = await endOf(sim, user, id);
  assert.equal(RuntimeStatus, plan.ending === "returns" ? "Completed" : "Canceled", `${id}: ${Output}`);
  await assertCleanedUp(sim, user, id, plan);
}

async function assertCleanedUp(sim, user, id, plan) {
  assert.ok(cleanUpsOf(sim, id) > 0, `${id} never cleaned up`);
  if (!sim.audit.rows.has(childOf(id))) return;
  await assertCancelled(sim, user, childOf(id), plan.child);
  const [child, parent] = [childOf(id), id].map((each) => sim.cleanUps.indexOf(each));
  assert.ok(child < parent, `${id} cleaned up before its child`);
  if (id.endsWith(childOf(""))) sim.reach("a grandchild cleans up before its ancestors");
}

async function assertTimedOut(sim, user, id, plan, dueAt) {
  const { RuntimeStatus, Output, CompletedTime } = await endOf(sim, user, id);
  assert.match(`${RuntimeStatus}: ${Output}`, /^Failed: .*did not finish within/);
  assert.ok(sim.faults.skewMs || CompletedTime >= dueAt, `${id} was given less than its time`);
  await assertCleanedUp(sim, user, id, plan);
}

async function outlastChild(sim, user, id) {
  const plan = { timeoutMs: sim.dice.pick([1, 1500, 5000]), child: planOf(sim, {}, sim.dice.between(0, 1)) };
  const dueAt = sim.clock.now() + plan.timeoutMs;
  await user.start(inEitherStyle(sim, "impatientParent"), id, plan);
  assert.equal(await user.output(id), "TimeoutError");
  await assertTimedOut(sim, user, childOf(id), plan.child, dueAt);
  sim.reach("a child's time runs out");
}

async function dropLosers(sim, user, id, raceMs) {
  const plan = planOf(sim, { raceMs, next: sim.dice.pick(["completes", "continues", "waits"]) }, 1);
  await user.start(inEitherStyle(sim, "dropsLosers"), id, plan);
  assert.equal(await user.output(id), "won");
  await assertCancelled(sim, user, childOf(id), plan.child);
  if (plan.next === "waits" || jobsOf(sim, id).length === 0) return;
  sim.reach(
    `a run ${plan.next === "continues" ? "continues as new" : "completes"} while its cancelled work stops`,
  );
}

const cancelAnyTime = (given, depth) => async (sim, user, id) => {
  const plan = planOf(sim, given?.(sim), depth?.(sim));
  await start(user, id, plan);
  await cancelSoon(sim, user, id);
  await assertCancelled(sim, user, id, plan);
};

async function cancelYoung(sim, user, id) {
  const plan = planOf(sim, { work: sim.dice.pick(["job", "fanOut", "steps", "pipelinedSteps"]) });
  await user.session();
  await start(sim.newUser({ inWorker: true }), id, plan);
  await user.pause(0, 400);
  await cancel(user, id);
  if (sim.audit.rows.get(id).PerdureNursery)
    sim.reach(`a run is cancelled ${sim.isFlex ? "in place" : "while it is young"}`);
  await assertCancelled(sim, user, id, plan);
}

const hasFaults = ({ isFaultFree }) => !isFaultFree;

/** They share a draw with the async workloads. */
export const cancellationWorkloads = {
  cancelledWait: cancelAnyTime(),
  cancelledJobs: cancelAnyTime(({ dice }) => ({ work: dice.pick(["job", "fanOut", "fanOut", "batches"]) })),
  cancelledUnheard: cancelAnyTime(({ dice }) => ({ work: dice.pick(["overlaps", "stoppingLoser"]) })),
  cancelledRetries: cancelAnyTime(() => ({ work: "retries" })),
  cancelledFamily: cancelAnyTime(undefined, ({ dice }) => dice.between(1, 2)),

  async cancelledBranches(sim, user, id) {
    const { dice } = sim;
    const work = () => dice.pick(["job", "fanOut", "retries", "timer", "event", "steps"]);
    const branches = dice.times(2, 3, () => planOf(sim, { work: work() }));
    const combinator = dice.pick(["all", "allSettled", "any", "race"]);
    const [hasLoser, hasOwnPromise, joins, breaks] = [0.5, 0.3, 0.3, 0.2].map((odds) => dice.chance(odds));
    await user.start("cancellableBranches", id, {
      combinator,
      branches,
      hasLoser,
      hasOwnPromise,
      joins,
      breaks,
    });
    await cancelSoon(sim, user, id);
    const { RuntimeStatus, Output } = await endOf(sim, user, id);
    if (breaks) assert.match(`${RuntimeStatus}: ${Output}`, /^Failed: .*Refused/);
    else assert.deepEqual([RuntimeStatus, Output], ["Canceled", REASON]);
    assert.ok(cleanUpsOf(sim, id) >= branches.length + Number(hasLoser), "A branch never cleaned up");
  },

  cancelledYoung: cancelYoung,
  cancelledInPlace: onlyIf(
    ({ isFlex }) => isFlex,
    (...given) => cancelYoung(...given),
  ),

  async cancelledPipeline(sim, user, id) {
    const plan = planOf(sim, { work: "pipelinedSteps" });
    await startAndSeeRun(sim, user, id, plan);
    await user.pause(0, 500);
    await cancel(user, id);
    await assertCancelled(sim, user, id, plan);
    if (jobsOf(sim, id).at(-1).signal.aborted) sim.reach("a pipelined run is cancelled");
  },

  /** Its sender's earlier event stays in the queue for a while, and must still be recorded first. */
  async cancelledOutOfTurn(sim, user, id) {
    const plan = planOf(sim, { work: "event" });
    await start(user, id, plan);
    const { process } = await user.session();
    const isSent = await user.once(async (client, { queues }) => {
      const { sendTo } = queues;
      queues.sendTo = (to, messages, dueAt) =>
        sendTo.call(
          queues,
          to,
          messages,
          messages[0].name === "late" ? process.system.clock.now() + 1500 : dueAt,
        );
      await client.raiseEvent(id, "late").finally(() => delete queues.sendTo);
    });
    const isInOrder = isSent && process.isAlive && (await user.once((client) => client.cancel(id, REASON)));
    if (!isInOrder) await cancel(user, id);
    await assertCancelled(sim, user, id, plan);
    if (!isInOrder) return;
    const types = sim.audit.historyOf(id).map((row) => row.PerdureEventType ?? row.EventType);
    assert.ok(
      types.slice(0, types.indexOf("CancelRequested")).includes("EventRaised"),
      "P5: a cancellation overtook an event",
    );
  },

  async cancelledLockers(sim, user, id) {
    const keys = [`${id}-a`, `${id}-b`];
    const [holderId, waiterId] = [`${id}-holder`, `${id}-waiter`];
    const [holder, waiter] = [keys.slice(1), keys].map((keys) => planOf(sim, { work: "lock", keys }));
    await start(user, holderId, holder);
    await user.pause(0, 1000);
    await start(user, waiterId, waiter);
    await cancelSoon(sim, user, waiterId);
    // The waiter's end must not depend on the holder's.
    if (sim.dice.chance(0.5)) await user.nudgeUntilFinal(waiterId);
    await cancel(user, holderId);
    await assertCancelled(sim, user, waiterId, waiter);
    await assertCancelled(sim, user, holderId, holder);
    await user.start("incrementer", id, { keys, durationMs: 0 });
    await user.nudgeUntilFinal(id);
  },

  async cancelledBeforeItsTime(sim, user, id) {
    const delayMs = sim.dice.pick([2000, DAY_MS]);
    await start(user, id, planOf(sim, { ending: "throws" }), { delayMs });
    await cancelSoon(sim, user, id);
    const { RuntimeStatus, Output } = await endOf(sim, user, id);
    assert.deepEqual([RuntimeStatus, Output], ["Canceled", REASON]);
    assert.ok(delayMs < DAY_MS || cleanUpsOf(sim, id) === 0, "Code ran before its time");
  },

  async cancelledWhileSuspended(sim, user, id) {
    const { audit } = sim;
    const plan = planOf(sim);
    await start(user, id, plan);
    await user.pause(0, 1500);
    await user.insist((client) => client.suspend(id, "pause"), "conflict");
    await audit.rowWhen(id, ({ RuntimeStatus }) => RuntimeStatus === "Suspended");
    await cancel(user, id);
    await user.pause(0, 3000);
    assert.equal(cleanUpsOf(sim, id), 0, "A suspended run cleaned up");
    // A suspension that reported a fault can land after the resumption.
    const isAtRest = ({ RuntimeStatus }) => !["Pending", "Running"].includes(RuntimeStatus);
    while ((await audit.rowWhen(id, isAtRest)).RuntimeStatus === "Suspended") {
      await user.once((client) => client.resume(id, "go on"));
      await user.pause(1000, 3000);
    }
    await assertCancelled(sim, user, id, plan);
  },

  async rewoundCleanUp(sim, user, id) {
    const plan = planOf(
      sim,
      { ending: "breaks", work: sim.dice.pick(["job", "retries", "event", "child"]) },
      1,
    );
    sim.failuresLeft.set(id, Infinity);
    await start(user, id, plan);
    await cancelSoon(sim, user, id);
    assert.equal((await endOf(sim, user, id)).RuntimeStatus, "Failed");
    sim.failuresLeft.delete(id);
    // A client without the code takes any timer or failure in the history for the one that is rewound.
    await user.insist((client) => client.rewind(id, "mended", { force: true }), "conflict", "finished");
    await assertCancelled(sim, user, id, plan);
    assert.ok(!sim.isFaultFree || sim.stopsWorkers || sim.rollsOut || cleanUpsOf(sim, id) === 1);
    sim.reach("a failed clean-up is rewound");
  },

  cancelledLosers: (sim, user, id) => dropLosers(sim, user, id, sim.dice.pick([0, 300, 2000])),

  /** Storage refuses the child's claim, so its start goes back to the queue and the cancellation overtakes it. */
  cancelledUnbornChild: onlyIf(hasFaults, (sim, user, id) => {
    const isClaim = ({ writes, resource, args }) =>
      writes && resource.endsWith("Instances") && args[0] === childOf(id);
    for (let refusals = 0; refusals < 2; refusals++) sim.ambush("busy", isClaim);
    return dropLosers(sim, user, id, sim.dice.pick([100, 300]));
  }),

  /** Its worker dies before the Instances row has said that the activity is cancelled. */
  cancelledAndLost: onlyIf(hasFaults, async (sim, user, id) => {
    const { audit } = sim;
    const plan = planOf(sim, { work: "job", job: { durationMs: 20_000, lingerMs: 3000 } });
    const runs = () => jobsOf(sim, id);
    const [process] = await startAndSeeRun(sim, user, id, plan);
    let isOnlyCopy = false;
    sim.ambush("crash", (request, sender) => {
      const { commit, run } = audit.heads.get(id)?.ledger ?? {};
      if (sender !== process || !run?.cancelled || isCommitOf(id)(request)) return false;
      const [first, second] = runs();
      isOnlyCopy = commit === 2 && !second && first.signal.aborted && !audit.cancellations.wasQueued(first);
      return isOnlyCopy;
    });
    await cancel(user, id);
    await assertCancelled(sim, user, id, plan);
    if (!isOnlyCopy) return;
    assert.equal(runs().length, 1, "A cancelled activity ran again after its worker died");
    sim.reach("a cancelled activity is lost with its worker");
  }),

  /** A fault has doubled its work item, and the copy comes late. The run has failed, and so still takes results. */
  async cancelledCopy(sim, user, id) {
    sim.failuresLeft.set(id, Infinity);
    await startAndSeeRun(sim, user, id, planOf(sim, { work: "job", ending: "breaks" }));
    await cancel(user, id);
    const { PerdureRunId: runId, ExecutionId: executionId } = await endOf(sim, user, id);
    // It may have finished before the cancellation.
    if (sim.audit.hasCommitted(executionId, '"done"')) return;
    await sim.sleep(2500);
    const item = {
      instanceId: id,
      runId,
      executionId,
      taskId: 0,
      firstTaskId: 0,
      attempt: 1,
      name: "lateCopy",
    };
    await user.insist((_, hub) => hub.queues.sendWorkItem(item));
  },

  async timedOut(sim, user, id) {
    const { dice } = sim;
    const plan = planOf(sim, {}, dice.between(0, 1));
    const options = {
      timeoutMs: dice.pick([1, 1500, 5000, 9000]),
      delayMs: dice.pick([undefined, 6000]),
    };
    const dueAt = sim.clock.now() + (options.delayMs ?? 0) + options.timeoutMs;
    await start(user, id, plan, options);
    if (sim.audit.rows.has(id)) {
      await assertTimedOut(sim, user, id, plan, dueAt);
      return sim.reach("a start's time runs out");
    }
    assert.ok(sim.beginsAtFormat1, "A start with a timeout was refused");
    sim.reach("a start with a timeout is refused at format 1");
    return outlastChild(sim, user, `${id}-parent`);
  },

  timedOutChild: outlastChild,
};
