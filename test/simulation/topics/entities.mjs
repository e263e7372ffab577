import assert from "node:assert/strict";
import { assertDelivered, LARGE_LENGTHS, logOf, sendNumbers } from "./common.mjs";

export const orchestrators = {
  *appender(df) {
    const { key, items } = df.getInput();
    for (const item of items) df.signalEntity(logOf(key), "forward", item);
    return yield df.callEntity(logOf(key), "read");
  },

  *signaller(df) {
    const { key, signals } = df.getInput();
    for (const { operation, item, length = 0, pauseMs } of signals) {
      df.signalEntity(logOf(key), operation, `${item}`.padEnd(length, "."));
      if (pauseMs > 0) yield df.callActivity("step", { durationMs: pauseMs });
    }
  },
};

export const entities = {
  log(df, host) {
    const items = df.getState(() => []);
    if (df.operationName === "kills") return host.die();
    if (df.operationName === "delete") return df.destructOnExit();
    if (df.operationName === "read") return df.return(items);
    if (df.operationName === "forward")
      df.signalEntity(logOf(`${df.entityKey}-copy`), "append", df.getInput());
    return df.setState([...items, df.getInput()]);
  },

  times(df) {
    df.setState([...df.getState(() => []), df.currentUtcDateTime.getTime()]);
  },
};

export const workloads = {
  async signals(sim, user, id) {
    const entity = { name: "log", key: id };
    const send = (client, item) => client.signalEntity(entity, "forward", `${item}`);
    await user.start("appender", id, { key: id, items: [101, 102, 103] });
    const acknowledged = await sendNumbers(sim.dice.between(1, 8), send, user);
    const dueAt = sim.clock.now() + 7000;
    const isScheduled = await user.once((client) => client.signalEntity(entity, "forward", "200", dueAt));
    assertDelivered(await user.output(id), [101, 102, 103]);
    sim.atEnd(async () => {
      const items = await user.state("log", id);
      assertDelivered(items, acknowledged);
      if (isScheduled) assertDelivered(items, [200]);
      assert.deepEqual(await user.state("log", `${id}-copy`), items);
    });
  },

  async entityClock(sim, user, id) {
    const send = (client) => client.signalEntity({ name: "times", key: id }, "note");
    for (let left = sim.dice.between(2, 6); left > 0; left--) {
      await user.once(send);
      await user.pause(0, 3000);
    }
    sim.atEnd(async () => {
      const times = (await user.state("times", id)) ?? [];
      const inOrder = times.toSorted((a, b) => a - b);
      assert.deepEqual(times, inOrder, "An entity's clock went back");
    });
  },

  async purgedEntity(sim, user, id) {
    const send = (item) => (client) => client.signalEntity({ name: "log", key: id }, "append", `${item}`);
    if (!(await user.once(send(1)))) return;
    await sim.audit.rowWhen(`@log@${id}`, () => true);
    await user.insist((client) => client.purge(`@log@${id}`));
    if (await user.once(send(2))) sim.atEnd(async () => assert.deepEqual(await user.state("log", id), [2]));
  },

  async deletedEntity(sim, user, id) {
    const { dice } = sim;
    const signals = dice.times(2, 6, (item) => ({
      operation: item > 0 && dice.chance(0.4) ? "delete" : "append",
      item,
      length: dice.chance(0.15) ? dice.pick(LARGE_LENGTHS) : 0,
      pauseMs: dice.pick([0, 300]),
    }));
    await user.start("signaller", id, { key: id, signals });
    await user.nudgeUntilFinal(id);
    const kept = signals.slice(signals.findLastIndex(({ operation }) => operation === "delete") + 1);
    sim.atEnd(async () => {
      const items = (await user.state("log", id))?.map((text) => parseInt(text));
      assert.deepEqual(
        items,
        kept.length > 0 ? kept.map(({ item }) => item) : undefined,
        "P2, P5: a deletion did not hold",
      );
      if (kept.length === 0) sim.reach("a deleted entity stays absent");
      else if (kept.length < signals.length) sim.reach("a deleted entity begins afresh");
    });
  },
};
