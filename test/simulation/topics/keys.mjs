import assert from "node:assert/strict";
import { RequestError } from "perdure";
import { logOf } from "./common.mjs";

export const situations = [
  "a start is repeated after its run was purged",
  "a start is repeated after its run was replaced",
  "a keyed message is sent twice",
];

export const orchestrators = {
  *keyedOrder(df) {
    yield df.callActivity("step", { durationMs: 20 });
    df.signalEntity(logOf(df.getInput()), "append", df.instanceId);
  },

  *keyedInbox(df) {
    const seen = [];
    for (let item; (item = yield df.waitForExternalEvent("item")) !== "end";) seen.push(item);
    return seen;
  },

  *keyedFailure(df) {
    yield df.callActivity("neverWorks");
  },
};

export const activities = {
  neverWorks() {
    throw new Error("Never works");
  },
};

/** Repeats a request until it is acknowledged. No try of it may be refused. */
function repeat(sim, user, request) {
  return user.insist((client) =>
    request(client).catch((error) => {
      sim.require(!(error instanceof RequestError), `A keyed request was refused: ${error.message}`);
      throw error;
    }),
  );
}

/** Several processes try at about the same time. */
function race(sim, request, { inWorker = false } = {}) {
  return sim.dice.times(1, 3, async () => {
    await sim.sleep(sim.dice.pick([0, 0, 30, 500]));
    return repeat(sim, sim.newUser({ inWorker }), request);
  });
}

const isClaimOf =
  (name) =>
  ({ operation, resource, args }) =>
    operation === "write" &&
    resource.endsWith("Instances") &&
    args[1].columns.Name === name &&
    args[1].columns.PerdureCommit === "0";

export const workloads = {
  async keyedStart(sim, user, id) {
    const { dice, audit } = sim;
    const instanceId = dice.chance(0.5) ? id : undefined;
    const request = {
      name: "keyedOrder",
      instanceId,
      input: `"${id}"`,
      version: sim.version,
      idempotencyKey: id,
    };
    const start = async (client) => {
      let runId;
      const started = await client.start({ ...request, inPlace: true, onStarted: (run) => (runId = run) });
      return [started, runId];
    };
    if (!sim.isFaultFree)
      sim.ambush(dice.pick([{ delayMs: 14_000 }, "lateLanding", "lostReply"]), isClaimOf("keyedOrder"));
    const tries = race(sim, start, { inWorker: sim.startsInWorkers });
    const answer = await Promise.race(tries);
    const [started, runId] = answer;
    await audit.finalRow(started);

    const fate = dice.pick(["kept", "purged", "purged", "replaced"]);
    if (fate === "purged") await user.insist((client) => client.purge(started, { runId }));
    const successor = { name: "chain", instanceId: started, input: "[]", version: sim.version };
    if (fate === "replaced" && (await user.once((client) => client.start(successor))))
      await audit.finalRow(started);
    for (const each of [...(await Promise.all(tries)), await repeat(sim, user, start)])
      assert.deepEqual(each, answer, "A repeated start got another answer");
    if (fate !== "kept") sim.reach(`a start is repeated after its run was ${fate}`);
    sim.atEnd(async () => {
      // A claim that has landed late goes, or runs, as soon as someone meets it.
      while (audit.rows.get(started)?.PerdureCommit === "0") {
        await user.pause(5000, 10_000);
        await user.once((client) => client.status(started));
      }
      await sim.quiet();
      assert.deepEqual(await user.state("log", id), [started], "P2: a keyed start ran twice");
    });
  },

  async keyedMessages(sim, user, id) {
    const { dice, audit } = sim;
    const isEvent = dice.chance(0.5);
    const send = (item) => (client) => {
      const [input, options] = [JSON.stringify(item), { idempotencyKey: `item-${item}` }];
      return isEvent
        ? client.raiseEvent(id, "item", input, options)
        : client.signalEntity({ name: "log", key: id }, "append", input, undefined, options);
    };
    if (isEvent) await user.start("keyedInbox", id);
    const items = dice.times(3, 8, (item) => item);
    const hasRivals = dice.chance(0.4);
    const { process } = await user.session();
    for (const item of items) {
      await Promise.all([repeat(sim, user, send(item)), ...(hasRivals ? race(sim, send(item)) : [])]);
      await user.pause(0, 300);
    }
    await user.pause(0, 3000);
    for (const item of items) await repeat(sim, user, send(item));
    // Order is promised to one process.
    const isInOrder = !hasRivals && process.isAlive;
    const check = (applied) =>
      assert.deepEqual(isInOrder ? applied : applied.toSorted(), items, "P1, P2, P5: keyed messages");
    if (audit.sentTo(isEvent ? id : `@log@${id}`).filter(({ once }) => once).length > items.length)
      sim.reach("a keyed message is sent twice");
    if (!isEvent) return sim.atEnd(async () => check(await user.state("log", id)));
    if (!isInOrder) await sim.quiet();
    await repeat(sim, user, send("end"));
    const applied = await user.output(id);
    // A process that died during the last send has left the order of its events open.
    if (process.isAlive || !isInOrder) check(applied);
    return repeat(sim, user, send("end"));
  },

  async keyedRewind(sim, user, id) {
    const { audit } = sim;
    await user.start("keyedFailure", id);
    await user.nudgeUntilFinal(id);
    const rewind = (client) => client.rewind(id, "again", { idempotencyKey: id });
    await Promise.all(race(sim, rewind));
    await audit.rowWhen(id, (row) => row.PerdureRewinds > 0 && row.RuntimeStatus === "Failed");
    await repeat(sim, user, rewind);
    sim.atEnd(() => assert.equal(audit.rows.get(id).PerdureRewinds, 1, "P2: a keyed rewind was made twice"));
  },
};
