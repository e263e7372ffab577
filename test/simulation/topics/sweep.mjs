import assert from "node:assert/strict";
import { indexDifferences } from "../index-audit.mjs";
import { durations, onlyIf } from "./common.mjs";

const isSwept = (sim) => sim.isSwept;

/** Makes a request from a client that dies just before the first storage call that `matches`. */
async function dieDuring(sim, request, matches) {
  const doomed = sim.newUser();
  const { process } = await doomed.session();
  sim.ambush("crash", (call, caller) => caller === process && matches(call));
  await doomed.once(request);
}

// Nobody reads a status in these, so only the sweep can finish what the dead client began.
export const workloads = {
  abandonedStart: onlyIf(isSwept, async (sim, _, id) => {
    const queue = sim.dice.pick([/-control-/, /-wake$/]);
    await dieDuring(
      sim,
      (client) => client.start({ name: "chain", instanceId: id, input: "[20]", version: sim.version }),
      ({ resource, operation }) => operation === "send" && queue.test(resource),
    );
    if (!sim.audit.rows.has(id)) await sim.calm();
    if (sim.audit.rows.has(id)) assert.equal((await sim.audit.finalRow(id)).RuntimeStatus, "Completed");
  }),

  abandonedPurge: onlyIf(isSwept, async (sim, user, id) => {
    await user.start("chain", id, [20]);
    await sim.audit.finalRow(id);
    const table = sim.dice.pick(["History", "Instances"]);
    await dieDuring(
      sim,
      (client) => client.purge(id),
      ({ resource, operation }) => operation === "delete" && resource.endsWith(table),
    );
    if (!sim.audit.rows.get(id)?.PerdurePurging) return;
    const { PerdureRunId: runId } = sim.audit.rows.get(id);
    while (!sim.audit.isPurged(runId)) await sim.sleep(1000);
    sim.reach("the sweep finishes an interrupted purge");
  }),
};

/** Deletes every finished instance in the hub, so it has a seed to itself. */
export async function retention(sim, user, id) {
  const { audit, dice } = sim;
  async function sweepUntil(isDone) {
    while (!isDone()) {
      await user.pause(200, 3000);
      if (!sim.isFlex) await sim.fleet.sweep();
    }
  }
  const input = durations(dice, 3);
  let row;
  void audit.finalRow(id).then((final) => (row = final));
  await Promise.all([
    user.start("parent", id, { childId: `${id}-child`, durations: input }),
    sweepUntil(() => row),
  ]);
  assert.equal(JSON.parse(row.Output).flat().length, input.length * 2);
  await sweepUntil(() => audit.rows.size === 0 && indexDifferences(sim).every(({ isCovered }) => isCovered));
  sim.reach(`retention empties ${sim.isFlex ? "an on-demand" : "a resident"} hub`);
}
