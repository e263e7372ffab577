import assert from "node:assert/strict";
import { EntityId, RetryOptions } from "perdure";
import { workloads as backlogs } from "./backlogs.mjs";
import { assertDelivered, durations, logOf, sendNumbers } from "./common.mjs";

export const situations = [
  "a generator's tasks are awaited",
  "async branches overtake each other",
  "an event comes after its wait has lost a race",
  "async code takes a backlog from its pages",
  "an async fan-out is rewound",
  "a rewind starts again what the failing code cancelled",
  "async code is failed for what it awaits",
  "async code is failed for waking between steps",
];

const step = (df, durationMs, previous) => df.callActivity("step", { durationMs, previous });
const fails = (df) => df.callActivity("refuses");

/** As helper functions do, it takes several promise jobs to pass a value on. */
async function through(depth, value) {
  return depth > 0 ? through(depth - 1, await value) : value;
}

/** Looks at its wait a few times, also after it has lost a race itself. */
async function remind(df, wait) {
  for (let count = 0; count < 3 && !wait.isCompleted; count++) await Promise.race([wait, df.sleep(400)]);
  return wait;
}

const RACES = {
  race: (df, wait) => Promise.race([wait, df.sleep(300)]),
  tagged: (df, wait) => Promise.race([wait.then((item) => item), df.sleep(300)]),
  awaited: (df, wait) => Promise.race([(async () => await through(1, wait))(), df.sleep(300)]),
  returned: (df, wait) => Promise.race([(async () => wait)(), df.sleep(300)]),
  reminded: (df, wait) => Promise.race([remind(df, wait), df.sleep(300)]),
  any: (df, wait) => Promise.any([wait, df.sleep(300)]),
};

const MISTAKES = {
  alone: (df, outside) => outside(),
  forever: () => new Promise(() => {}),
  afterARace: (df, outside) => Promise.race([df.waitForExternalEvent("never"), df.sleep(1)]).then(outside),
  async besideABranch(df, outside) {
    void df.waitForExternalEvent("never").then(() => {});
    await outside();
    void Promise.reject(new Error("Nothing awaits this"));
  },
};

export const orchestrators = {
  /** Tells an activity the order in which its branches went on, which a replay must then arrive at too. */
  async branches(df) {
    const order = [];
    const branch = async (durations, index) => {
      let previous;
      for (const durationMs of durations) {
        previous = await through(index * 3, step(df, durationMs, previous));
        order.push(index);
      }
    };
    const early = (async () => fails(df))();
    await Promise.all(df.getInput().map(branch));
    order.push(await Promise.race([step(df, 800).then(() => "step"), df.sleep(700).then(() => "timer")]));
    order.push(await Promise.any([fails(df), step(df, 20)]), df.random());
    const told = await df.callActivity("repeats", order);
    const settled = await Promise.allSettled([early, step(df, 0)]);
    return { order, told, settled: settled.map(({ status }) => status) };
  },

  async checkout(df) {
    const { key, durations } = df.getInput();
    const account = new EntityId("account", key);
    const [mended, results] = await Promise.all([
      df.callActivity("breaks").withRetry(new RetryOptions(100, 50)),
      df.callSubOrchestrator("branches", [durations]),
    ]);
    const lock = await df.lock(account);
    const [count] = await Promise.all([df.callEntity(account, "get"), step(df, 300)]);
    await df.callEntity(account, "set", count + 1);
    lock.release();
    df.signalEntity(logOf(df.instanceId), "append", 1);
    return [mended, results.settled.length];
  },

  /** A wait that has lost its race must leave the next item to the wait that follows. */
  async poller(df) {
    const seen = [];
    let losses = 0;
    for (;;) {
      let item = await RACES[df.getInput()](df, df.waitForExternalEvent("item"));
      if (!item) {
        losses++;
        await df.sleep(1000);
        item = await df.waitForExternalEvent("item");
      }
      if (item === "end") return { seen, losses };
      seen.push(item);
    }
  },

  async asyncDrainer(df) {
    const { seen, perExecution, execution } = df.getInput();
    if (seen.at(-1) === "end") return seen.slice(0, -1);
    if (execution === 0) await df.waitForExternalEvent("go");
    const next = () => Promise.race([df.waitForExternalEvent("other"), df.waitForExternalEvent("item")]);
    for (let count = 0; execution > 0 && count < perExecution && seen.at(-1) !== "end"; count++) {
      const [{ item }] = await Promise.all([next(), count === 0 && df.callActivity("lookAtAsyncBacklog")]);
      seen.push(item);
    }
    return df.continueAsNew({ seen, perExecution, execution: execution + 1 });
  },

  async fragileFanOut(df) {
    const { durationMs, cancels } = df.getInput();
    const job = df.callActivity("job", { durationMs, lingerMs: 300 });
    const tasks = [df.callActivity("breaks"), job, df.callActivity("breaks")];
    try {
      return await Promise.all(tasks);
    } finally {
      if (cancels) job.cancel();
    }
  },

  async mistaken(df, { sim, process }) {
    const { mistake, afterMs } = df.getInput();
    await step(df, 20);
    sim.mistakenIn.set(df.instanceId, process);
    await MISTAKES[mistake](df, () => process.sleep(afterMs));
    await df.callActivity("neverReached");
  },
};

export const activities = {
  repeats: async ({ input }) => JSON.parse(input),
  neverReached: (_, { sim }) =>
    sim.require(false, "Code went on after awaiting something that is not durable"),
  async lookAtAsyncBacklog({ instanceId }, { sim }) {
    if (sim.audit.heads.get(instanceId)?.ledger.run?.eventBacklog)
      sim.reach("async code takes a backlog from its pages");
  },
};

/** They share a draw with the cancellations. */
export const asyncWorkloads = {
  async branches(sim, user, id) {
    const input = sim.dice.times(2, 3, () => durations(sim.dice, 3));
    await user.start("branches", id, input);
    const { order, told, settled } = await user.output(id);
    assert.deepEqual(order, told, "A replay took the branches in another order");
    assert.equal(order.length, input.flat().length + 3);
    assert.deepEqual(settled, ["rejected", "fulfilled"]);
    if (order.some((index, at) => at < input.flat().length && index < order[at - 1]))
      sim.reach("async branches overtake each other");
  },

  async checkouts(sim, user, id) {
    const ids = [`${id}-a`, `${id}-b`];
    await Promise.all(
      ids.map(async (each) => {
        sim.failuresLeft.set(each, sim.dice.between(0, 2));
        await user.start("checkout", each, { key: id, durations: durations(sim.dice, 1) });
        assert.deepEqual(await user.output(each), ["mended", 2]);
      }),
    );
    sim.atEnd(async () => {
      assert.equal(await user.state("account", id), ids.length, "An update under a lock was lost or doubled");
      for (const each of ids) assert.deepEqual(await user.state("log", each), [1]);
    });
  },

  async lostRaces(sim, user, id) {
    await user.start("poller", id, sim.dice.pick(Object.keys(RACES)));
    await user.pause(0, 2000);
    const { process } = await user.session();
    const raise = (client, item) => client.raiseEvent(id, "item", JSON.stringify(item));
    const acknowledged = await sendNumbers(sim.dice.between(1, 5), raise, user);
    if (!process.isAlive || !(await user.once((client) => raise(client, "end")))) {
      await sim.quiet();
      await user.insist((client) => raise(client, "end"), "finished");
    }
    const { seen, losses } = await user.output(id);
    assertDelivered(seen, acknowledged);
    if (losses > 0) sim.reach("an event comes after its wait has lost a race");
  },

  asyncBacklog: (sim, user, id) => backlogs.backlog(sim, user, id, "asyncDrainer"),

  async rewoundFanOut(sim, user, id) {
    const input = { durationMs: sim.dice.pick([0, 800, 4000]), cancels: sim.dice.chance(0.5) };
    sim.failuresLeft.set(id, Infinity);
    await user.start("fragileFanOut", id, input);
    assert.equal((await sim.audit.finalRow(id)).RuntimeStatus, "Failed");
    const hasCancelled = sim.audit.rows.get(id).PerdureCancelled;
    sim.failuresLeft.delete(id);
    // A failure that is still on its way fails the run again.
    for (let rewinds = 1; sim.audit.rows.get(id).RuntimeStatus === "Failed"; rewinds++) {
      const { Output } = sim.audit.rows.get(id);
      assert.ok(rewinds <= 2 && /Broken/.test(Output), `${id} still fails: ${Output}`);
      await user.insist((client) => client.rewind(id, "mended"), "conflict", "finished");
      await user.nudgeUntilFinal(id, true);
    }
    assert.deepEqual(await user.output(id), ["mended", "done", "mended"]);
    sim.reach(
      hasCancelled ? "a rewind starts again what the failing code cancelled" : "an async fan-out is rewound",
    );
  },

  async nonDurableAwait(sim, user, id) {
    const { dice, audit } = sim;
    const mistake = dice.pick([...Object.keys(MISTAKES), "besideABranch", "besideABranch"]);
    await user.start("mistaken", id, { mistake, afterMs: dice.pick([100, 1500]) });
    while (mistake === "besideABranch" && audit.rows.get(id).RuntimeStatus !== "Failed") {
      await user.pause(3000, 6000);
      // The report is lost with a worker that ends first. A later step has the code make its mistake again.
      const mayBeLost = !sim.isFaultFree || sim.mistakenIn.get(id)?.isAlive === false;
      if (mayBeLost) await user.once((client) => client.raiseEvent(id, "poke"));
    }
    const { RuntimeStatus, Output } = await audit.finalRow(id);
    assert.match(`${RuntimeStatus}: ${Output}`, /^Failed: .*awaited something that is not durable/);
    const isReported = audit.sentTo(id).some((message) => message.fails);
    sim.reach(`async code is failed for ${isReported ? "waking between steps" : "what it awaits"}`);
  },
};
