import assert from "node:assert/strict";
import { assertDelivered, durations, logOf, onlyIf } from "./common.mjs";

const MINUTE_MS = 60_000;
/** More than two of the rounds in which a worker sends its outbox. */
const WIDE = 530;

const base64 = (text) => Buffer.from(text).toString("base64");

export const orchestrators = {
  *broadcaster(df) {
    for (let item = 0; item < df.getInput(); item++) df.signalEntity(logOf(df.instanceId), "append", item);
  },
};

export const entities = {
  broadcast(df) {
    for (let item = 0; item < df.getInput(); item++) df.signalEntity(logOf(df.entityKey), "append", item);
  },
};

export const workloads = {
  // With a commit for each operation, the receiver would take most of a second.
  wideOutbox: onlyIf(
    ({ settings, dice }) => settings.maxEntityOperationBatchSize > WIDE && dice.chance(0.7),
    async (sim, user, id) => {
      const { dice, audit } = sim;
      const to = `@log@${id}`;
      const isFromEntity = dice.chance(0.7);
      const count = isFromEntity && dice.chance(0.3) ? WIDE : dice.between(257, 270);
      if (!sim.isFaultFree && dice.chance(0.5)) {
        sim.ambush("busy", ({ operation }) => operation === "send" && audit.sentTo(to).length === 256);
      }
      if (!isFromEntity) {
        await user.start("broadcaster", id, count);
        await user.nudgeUntilFinal(id);
      } else if (
        !(await user.once((client) =>
          client.signalEntity({ name: "broadcast", key: id }, "send", `${count}`),
        ))
      ) {
        return;
      }
      sim.atEnd(async () => {
        const items = Array.from({ length: count }, (_, item) => item);
        assertDelivered((await user.state("log", id)) ?? [], items);
      });
    },
  ),

  /** Resident workers poll all the while, which makes minutes dear. */
  lateRepeat: onlyIf(
    ({ isFlex, dice }) => isFlex || dice.chance(0.15),
    async (sim, user, id) => {
      const to = `@log@${id}`;
      const append = (item, dueAt) => (client) =>
        client.signalEntity({ name: "log", key: id }, "append", `${item}`, dueAt);
      if (!(await user.once(append(0)))) return;
      const [first] = sim.audit.sentTo(to);
      await sim.audit.rowWhen(to, () => true);
      await sim.calm();
      // Marks age only while the entity is at work, and each of these comes from a sender of its own.
      const minutes = sim.isFlex ? sim.dice.pick([3, 8]) : 3;
      for (let minute = 1; minute <= minutes; minute++) {
        await sim.sleep(MINUTE_MS);
        await sim.newUser().insist(append(minute));
      }
      await user.pause(3000, 5000);
      await user.insist((_, hub) => hub.queues.sendTo(to, [first]));
      sim.atEnd(async () => assertDelivered(await user.state("log", id), [0]));
      sim.reach("a message is repeated after minutes of its receiver's work");
    },
  ),

  /** The audit checks that each is set aside unchanged. This checks that the instance that they name runs on. */
  async unreadable(sim, user, id) {
    const { dice, audit } = sim;
    const { names } = (await user.session()).hub;
    const blob = `@messages/${id}.json.gz`;
    const container = sim.storage.container(`${sim.settings.hubName.toLowerCase()}-largemessages`);
    await container.create();
    await container.put(blob, Buffer.from("This is not gzipped."));
    const texts = [
      `${id} is not base64`,
      base64(`{"perdure":1,"body":{"to":"${id}","messa`),
      base64(JSON.stringify({ perdure: 1, body: { to: id, messages: [{ kind: "event" }] } })),
      base64(JSON.stringify({ perdure: 1, to: id, blob })),
    ];
    for (const text of texts.filter(() => dice.chance(0.6))) {
      const queue = sim.storage.queue(dice.pick([...names.controlQueues, names.workItemQueue]));
      audit.expectSetAside((await queue.send(text)).id, text);
    }
    const input = durations(dice, 3);
    await user.start("chain", id, input);
    assert.equal((await user.output(id)).length, input.length);
  },
};
