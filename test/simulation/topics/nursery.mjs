import assert from "node:assert/strict";
import { isCommitOf, logOf, onlyIf } from "./common.mjs";

/** Longer than a claim may name a nursery before others stop waiting for it. */
const BEYOND_PATIENCE_SECONDS = 60;
/** Long enough for other workers to take a stalled one's partitions, and finish its run. */
const STALL_MS = 20_000;

export const situations = [
  "one write commits several runs",
  "a nursery with young runs is recovered",
  "a run ends without leaving its nursery's worker",
  "a client hands a group of starts to a worker",
  "a run is started in place",
  "a message comes for a run that is young elsewhere",
  "a stalled worker promotes after its nursery's recovery",
  "a stalled worker promotes after a purge",
  "a dead nursery lists a run that has been purged",
  "a first commit lands without its claim",
  "a claim lands without its first commit",
  "a stale claim is revived while its nursery holds steps",
  "a run is too large for a nursery",
];

export const orchestrators = {
  *youngSender(df) {
    const first = yield df.callActivity("step", { durationMs: 0 });
    df.signalEntity(logOf(df.instanceId), "append", 1);
    return [first, yield df.callActivity("step", { durationMs: 20, previous: first })];
  },

  *youngTalker(df) {
    df.signalEntity(logOf(df.instanceId), "append", 1);
    for (let step = 0; step < 8; step++) yield df.callActivity("step", { durationMs: 800 });
    return "done";
  },

  *youngListener(df) {
    const step = df.callActivity("step", { durationMs: 400 });
    const poke = yield df.waitForExternalEvent("poke");
    return [poke, yield df.callActivity("step", { durationMs: 0, previous: yield step })];
  },
};

const quickSteps = (dice) => dice.times(0, 4, () => dice.pick([0, 0, 0, 20, 200, 800]));
const isNurseryWrite = ({ operation, args }) => operation === "write" && args[0] === "nursery";
const isClaimOf = (input) => (request) =>
  request.args[1]?.columns?.Input === input && request.args[1].kind === "insert";

/** Gives the instance's id if the start was acknowledged. Nothing but the engine may then bring it to its end. */
async function start(sim, user, request) {
  let instanceId;
  const onStarted = (_, id) => (instanceId = id);
  const whole = { name: "chain", version: sim.version, inPlace: true, onStarted, ...request };
  return (await user.once((client) => client.start(whole))) ? instanceId : undefined;
}

async function outputOf({ audit }, instanceId) {
  const row = await audit.finalRow(instanceId);
  assert.equal(row.RuntimeStatus, "Completed", `${instanceId} ended with ${row.Output}`);
  return JSON.parse(row.Output);
}

async function burst(sim, user, id, onStarted = () => {}) {
  const { dice } = sim;
  const runs = dice.times(3, 5, async (index) => {
    const steps = dice.chance(0.05) ? Array(70).fill(0) : quickSteps(dice);
    const name = steps.length > 4 ? "fanOut" : dice.chance(0.15) ? "youngSender" : "chain";
    const instanceId = dice.chance(0.3) ? `${id}-${index}` : undefined;
    const started = await start(sim, user, { name, instanceId, input: JSON.stringify(steps) });
    if (!started) return;
    const wasYoung = sim.audit.rows.get(started).PerdureNursery !== undefined;
    onStarted(wasYoung);
    assert.equal((await outputOf(sim, started)).length, name === "youngSender" ? 2 : steps.length);
    if (wasYoung && sim.audit.sentTo(started).length === 0)
      sim.reach("a run ends without leaving its nursery's worker");
    if (name === "youngSender")
      sim.atEnd(async () => assert.deepEqual(await sim.newUser().state("log", started), [1]));
  });
  await Promise.all(runs);
}

/** Starts a chain in a worker, and gives that worker if the run is then in its nursery. */
async function startYoung(sim, id, steps) {
  const user = sim.newUser({ inWorker: true });
  const { process } = await user.session();
  const isStarted = await start(sim, user, { instanceId: id, input: JSON.stringify(steps) });
  if (!isStarted) return { isStarted };
  return { isStarted, process: sim.audit.nurseries.covering(sim.audit.rows.get(id).PerdureRunId) && process };
}

const hasFaults = ({ isFaultFree, beginsAtFormat1 }) => !isFaultFree && !beginsAtFormat1;

/** They have a draw of their own. */
export const nurseryWorkloads = {
  youngRuns: (sim, _, id) =>
    burst(sim, sim.newUser({ inWorker: true }), id, (wasYoung) => {
      if (wasYoung && sim.isFlex) sim.reach("a run is started in place");
    }),

  groupedStarts: (sim, user, id) =>
    burst(sim, user, id, (wasYoung) => wasYoung && sim.reach("a client hands a group of starts to a worker")),

  async youngWithMessage(sim, user, id) {
    await user.session();
    await sim.newUser({ inWorker: true }).start("youngListener", id);
    const terminates = sim.dice.chance(0.3);
    if (terminates) await user.insist((client) => client.terminate(id, "stop"), "finished");
    else await user.insist((client) => client.raiseEvent(id, "poke", "7"), "finished");
    if ((sim.isFlex || sim.isSplitBrain) && sim.audit.rows.get(id).PerdureNursery)
      sim.reach("a message comes for a run that is young elsewhere");
    if (terminates) assert.equal((await sim.audit.finalRow(id)).RuntimeStatus, "Terminated");
    else assert.equal((await outputOf(sim, id))[0], 7);
  },

  /** Its signal has it promoted, and a pump then commits its events. Nothing fails, so no step may run twice. */
  promotedInPlace: onlyIf(
    ({ isFlex, isFaultFree }) => isFlex && isFaultFree,
    async (sim, user, id) => {
      await sim.newUser({ inWorker: true }).start("youngTalker", id);
      for (let pokes = 0; pokes < 6; pokes++) {
        await user.insist((client) => client.raiseEvent(id, "poke"), "finished");
        await user.pause(500, 1500);
      }
      assert.equal(await user.output(id), "done");
    },
  ),

  async tooLargeForNursery(sim, _, id) {
    const request = { name: "fanOut", instanceId: id, input: JSON.stringify(Array(200).fill(0)) };
    if (!sim.dice.chance(0.6) || !(await start(sim, sim.newUser({ inWorker: true }), request))) return;
    if (sim.audit.nurseries.rows.size > 0) sim.reach("a run is too large for a nursery");
    assert.equal((await outputOf(sim, id)).length, 200);
  },

  /** Its promotion is under way when it stalls, and lands after another worker has finished the run. */
  stalledPromotion: onlyIf(hasFaults, async (sim, user, id) => {
    const { isStarted, process } = await startYoung(sim, id, [20, 20]);
    if (!isStarted) return;
    const purges = sim.dice.chance(0.5);
    let landsAt = 0;
    sim.ambush({ delayMs: STALL_MS }, (request, sender) => {
      if (sender !== process || !isCommitOf(id)(request)) return false;
      landsAt = sim.clock.elapsed() + STALL_MS;
      process.stall(STALL_MS);
      return true;
    });
    assert.equal((await outputOf(sim, id)).length, 2);
    if (purges) await user.insist((client) => client.purge(id));
    if (sim.clock.elapsed() < landsAt)
      sim.reach(`a stalled worker promotes after ${purges ? "a purge" : "its nursery's recovery"}`);
    if (purges && sim.dice.chance(0.5) && (await startYoung(sim, id, [0, 0, 0])).isStarted)
      assert.equal((await outputOf(sim, id)).length, 3);
    await sim.sleep(Math.max(landsAt + 1000 - sim.clock.elapsed(), 0));
  }),

  /** The row goes on listing a finished run until its next write. */
  listedAfterPurge: onlyIf(hasFaults, async (sim, user, id) => {
    const { isStarted, process } = await startYoung(sim, id, [0]);
    if (!isStarted) return;
    const { PerdureRunId: runId } = await sim.audit.finalRow(id);
    process?.kill();
    await user.insist((client) => client.purge(id));
    if (sim.audit.nurseries.covering(runId)) sim.reach("a dead nursery lists a run that has been purged");
    if (sim.dice.chance(0.4)) return;
    // The next run is then still a claim when the nursery is recovered.
    const { process: starter } = await user.session();
    const isItsStart = ({ resource }, sender) => sender === starter && resource.includes("-control-");
    if (sim.dice.chance(0.5)) sim.ambush("crash", isItsStart);
    if (await start(sim, user, { instanceId: id, input: "[0,0]" }))
      assert.equal((await outputOf(sim, id)).length, 2);
  }),

  /** The claim and the first commit go together, and one of them is slow or lost while the anchor comes back. */
  halfStarted: onlyIf(hasFaults, async (sim) => {
    const { dice, audit } = sim;
    const user = sim.newUser({ inWorker: true });
    const { process } = await user.session();
    const input = JSON.stringify([dice.between(900, 999), 0]);
    const hasFirstCommit = (request, sender) =>
      sender === process && isNurseryWrite(request) && request.args[1].columns.Runs0?.includes(input);
    if (dice.chance(0.3)) {
      sim.ambush(dice.pick(["busy", "lateLanding"]), (...given) => {
        if (hasFirstCommit(...given)) sim.reach("a claim lands without its first commit");
        return hasFirstCommit(...given);
      });
    } else {
      const delayMs = dice.pick([1500, 1500, 7000]);
      sim.ambush({ delayMs }, isClaimOf(input));
      // A copy of the anchor starts a recovery while the claim is still on its way.
      sim.ambush("none", (request, sender) => {
        if (!hasFirstCommit(request, sender)) return false;
        const body = { to: "anchor", messages: [], nursery: { id: request.args[1].rowKey } };
        void sim.sleep(50).then(() => sim.newUser().once((_, hub) => hub.queues.sendBody(body)));
        sim.reach("a first commit lands without its claim");
        return true;
      });
    }
    const instanceId = await start(sim, user, { input });
    if (!instanceId) return;
    await sim.sleep(100);
    if (audit.rows.get(instanceId).PerdureNursery) process.kill();
    const row = await Promise.race([
      audit.finalRow(instanceId),
      sim.isFlex ? audit.finalRow(instanceId) : sim.sleep(600_000),
    ]);
    assert.equal(row?.RuntimeStatus, "Completed", "P1: an acknowledged start was lost with its nursery");
  }),

  /** Its anchor stays away for so long that a status read sends the start again. */
  revivedWhileYoung: onlyIf(
    (sim) => hasFaults(sim) && !sim.isFlex,
    async (sim, user, id) => {
      const { isStarted, process } = await startYoung(sim, id, [0, 0, 400, 0]);
      if (!isStarted) return;
      await sim.sleep(150);
      process?.kill();
      const { audit } = sim;
      const nurseryId = audit.nurseries.covering(audit.rows.get(id).PerdureRunId);
      if (nurseryId) await audit.hideAnchorOf(nurseryId, BEYOND_PATIENCE_SECONDS);
      await sim.sleep(31_000);
      if (audit.rows.get(id).PerdureNursery)
        sim.reach("a stale claim is revived while its nursery holds steps");
      await user.once((client) => client.status(id));
      assert.equal((await outputOf(sim, id)).length, 4);
    },
  ),
};
