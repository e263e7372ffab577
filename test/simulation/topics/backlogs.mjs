import assert from "node:assert/strict";
import { assertDelivered, sendNumbers } from "./common.mjs";

/** A few long events make a backlog as well as many short ones do. */
const PADDINGS = [0, 1900, 1900, 13_000, 25_000];

export const situations = ["a backlog of events lies in pages", "a backlog outlasts an execution"];

export const orchestrators = {
  /** It takes nothing until it is told to go, which may be behind many items. */
  *drainer(df) {
    const { seen, perExecution, execution } = df.getInput();
    if (seen.at(-1) === "end") return seen.slice(0, -1);
    if (execution === 0) yield df.waitForExternalEvent("go");
    for (let count = 0; execution > 0 && count < perExecution && seen.at(-1) !== "end"; count++) {
      const { item } = yield df.waitForExternalEvent("item");
      if (seen.includes(item)) throw new Error(`P2: item ${item} came twice`);
      seen.push(item);
      if (count === 0) yield df.callActivity("lookAtBacklog", execution);
    }
    return df.continueAsNew({ seen, perExecution, execution: execution + 1 });
  },
};

export const activities = {
  async lookAtBacklog({ instanceId, input }, { sim }) {
    if (!sim.audit.heads.get(instanceId)?.ledger.run?.eventBacklog) return;
    sim.reach(input === "1" ? "a backlog of events lies in pages" : "a backlog outlasts an execution");
    await sim.sleep(sim.dice.pick([0, 400]));
  },
};

export const workloads = {
  async backlog(sim, user, id, name = "drainer") {
    const { dice } = sim;
    const input = { seen: [], perExecution: dice.between(1, 3), execution: 0 };
    await user.start(name, id, input, { delayMs: dice.pick([undefined, undefined, 1500]) });
    const { process } = await user.session();
    const raise = (name, value) => (client) => client.raiseEvent(id, name, JSON.stringify(value));
    const goAfter = dice.between(3, 6);
    let isTold = false;
    const acknowledged = await sendNumbers(
      goAfter + dice.between(0, 3),
      async (client, item) => {
        await raise("item", { item, padding: "x".repeat(dice.pick(PADDINGS)) })(client);
        if (item === goAfter) isTold = await raise("go", null)(client).then(() => true);
      },
      user,
    );
    if (!isTold) await user.insist(raise("go", null), "finished");
    const end = raise("item", { item: "end" });
    if (!process.isAlive || !(await user.once(end))) {
      await sim.quiet();
      await user.insist(end, "finished");
    }
    assertDelivered(await user.output(id), acknowledged);
    if (sim.isFaultFree) assert.deepEqual(await pagesOf(sim, id), [], "A drained backlog has left rows");
  },
};

async function pagesOf({ storage, settings }, id) {
  const where = [{ column: "PartitionKey", operator: "eq", value: id }];
  const { items } = await storage.table(`${settings.hubName}History`).query({ where });
  return items.map(({ rowKey }) => rowKey).filter((rowKey) => rowKey.startsWith("side-backlog-"));
}
