import assert from "node:assert/strict";
import { purgeIfUnchanged } from "#src/client/purge-entity";

export const situations = ["an operation comes as the sweep purges a failed entity"];

export const entities = {
  picky(df) {
    if (df.operationName !== "add") throw new RangeError(`It cannot ${df.operationName}.`);
    df.setState(df.getState(() => 0) + 1);
  },
};

/** Gives the entity's status once it shows a failure, or nothing if the signal was not acknowledged. */
async function failOnce(sim, user, entity) {
  if (!(await user.once((client) => client.signalEntity(entity, "fly")))) return undefined;
  await sim.audit.rowWhen(`@picky@${entity.key}`, ({ CustomStatus }) => CustomStatus.includes("RangeError"));
  return user.insist((client) => client.entities.get(entity, { includeStateless: true }));
}

export const workloads = {
  async failedOperation(sim, user, id) {
    const entity = { name: "picky", key: id };
    const failed = await failOnce(sim, user, entity);
    if (!failed) return;
    assert.deepEqual([failed.exists, failed.lastFailure.operation], [false, "fly"]);
    const swept = sim.dice.chance(0.6) && (await user.insist((_, hub) => hub.instances.get(`@picky@${id}`)));
    const add = () => user.once((client) => client.signalEntity(entity, "add"));
    if (!(await add())) return;
    if (swept) {
      await user.pause(0, 1500);
      // As the sweep does a week later, with the row that its scan gave.
      await user.insist((_, hub) => purgeIfUnchanged(hub, swept));
      sim.reach(situations[0]);
    }
    if (!(await add())) return;
    sim.atEnd(async () => {
      const status = await user.insist((client) => client.entities.get(entity));
      assert.equal(status?.state, "2", "P1: the sweep purged an entity that had a state");
      if (!swept) assert.deepEqual(status.lastFailure, failed.lastFailure);
    });
  },
};
