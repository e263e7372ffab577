import assert from "node:assert/strict";
import { indexDifferences } from "../index-audit.mjs";
import { durations, onlyIf } from "./common.mjs";

// Every seed checks the index at its end. These bring about the races that chance seldom would.

export const situations = ["the sweep mends the index", "an entry comes after its run's purge"];

const isIndexWrite = ({ resource, operation }) => resource.endsWith("Index") && operation === "transact";
const listsRun = (request, id) =>
  isIndexWrite(request) && JSON.stringify(request.args).includes(`\\"${id}\\"`);
const canFault = (sim) => !sim.isFaultFree;

export const workloads = {
  crashBeforeIndex: onlyIf(canFault, async (sim, user, id) => {
    sim.ambush(
      "crash",
      (request) => listsRun(request, id) && JSON.stringify(request.args).includes("Completed"),
    );
    await user.start("chain", id, durations(sim.dice, 2));
    await user.output(id);
  }),

  indexOutage: onlyIf(canFault, async (sim, user, id) => {
    const listsEnd = (request) => listsRun(request, id) && JSON.stringify(request.args).includes("Completed");
    for (let failures = 0; failures < 2; failures++) sim.ambush("busy", listsEnd);
    await user.start("chain", id, [20]);
    await user.output(id);
  }),

  entryAfterPurge: onlyIf(canFault, async (sim, user, id) => {
    const isLate = (request) =>
      listsRun(request, id) && (sim.reach("an entry comes after its run's purge"), true);
    sim.ambush({ delayMs: 5000 }, isLate);
    await user.start("chain", id, [20]);
    await user.output(id);
    await user.insist((client) => client.purge(id));
  }),

  purgerDiesBeforeIndex: onlyIf(
    (sim) => sim.isSwept || !sim.isFlex,
    async (sim, user, id) => {
      await user.start("chain", id, [20]);
      await user.output(id);
      await user.pause(1000, 2000);
      const doomed = sim.newUser();
      const { process } = await doomed.session();
      sim.ambush("crash", (request, caller) => caller === process && isIndexWrite(request));
      await doomed.once((client) => client.purge(id));
      await sim.quiet();
      if (sim.audit.rows.has(id)) return;
      const isWrong = () => indexDifferences(sim).some(({ instanceId }) => instanceId === id);
      if (isWrong()) sim.reach("the sweep mends the index");
      for (let sweeps = 0; isWrong(); sweeps++) {
        assert.ok(sweeps < 10, `The sweep leaves the index wrong about ${id}`);
        await (sim.isFlex ? sim.sleep(20_000) : sim.fleet.sweep());
      }
    },
  ),
};
