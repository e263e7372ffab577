// What a ledger moves to side rows. These seeds have its limits scaled down.
import assert from "node:assert/strict";
import { assertDelivered, logOf, onlyIf } from "./common.mjs";

const TEN_DAYS_MS = 10 * 24 * 3600_000;

export const situations = [
  "a repeat is known by a shelved mark",
  "early messages are parked",
  "a sequence goes on from a shelved stamp",
  "a message too old to judge is set aside",
  "a child's start is repeated after its mark was shelved",
];

export const orchestrators = {
  *roundRobin(df) {
    for (const round of [1, 2]) {
      for (const key of df.getInput()) {
        df.signalEntity(logOf(key), "append", round);
        yield df.callActivity("step", { durationMs: 0 });
      }
    }
  },

  *reuser(df) {
    for (const _ of [1, 2, 3, 4]) yield df.callSubOrchestrator("instant", undefined, df.getInput());
  },

  *instant() {},
};

const hasSmallLedgers = ({ settings }) => settings.markLimits !== undefined;
const orderOf = ({ audit }, instanceId) => audit.heads.get(instanceId)?.ledger.order ?? { received: {} };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);
const send = (user, to, message) => user.insist((_, hub) => hub.queues.sendTo(to, [message]));

/** Gives the signals of one sender in turn, without the cost of a process for it. */
function senderOf(from) {
  let after;
  return (item, sentAt) => {
    const stamp = { from, seq: Math.max(sentAt * 1000, (after ?? 0) + 1), after };
    after = stamp.seq;
    return { kind: "request", stamp, request: { op: "append", signal: true, input: `${item}`, id: "" } };
  };
}

async function markAsPurging({ instances }, instanceId) {
  const record = await instances.get(instanceId);
  await instances.write({ ...record, purging: true }, record);
}

export const workloads = {
  manySenders: onlyIf(hasSmallLedgers, async (sim, user, id) => {
    const { dice, clock } = sim;
    const to = `@log@${id}`;
    const senders = upTo(6).map((number) => ({ next: senderOf(`sender-${number}`), items: [] }));
    const sent = [];
    for (const item of upTo(10)) {
      const { next, items } = dice.pick(senders);
      items.push(item);
      sent.push(next(item, clock.now() - dice.between(0, 2000)));
      await send(user, to, sent.at(-1));
      await user.pause(0, 600);
      if (dice.chance(0.6)) continue;
      const repeat = dice.pick(sent);
      const { shelves, received } = orderOf(sim, to);
      if (shelves && !received[repeat.stamp.from]) sim.reach("a repeat is known by a shelved mark");
      await send(user, to, repeat);
    }
    sim.atEnd(async () => {
      const applied = await user.state("log", id);
      for (const { items } of senders) assertDelivered(applied, items);
    });
  }),

  latePredecessor: onlyIf(hasSmallLedgers, async (sim, user, id) => {
    const { dice, clock } = sim;
    const to = `@log@${id}`;
    const next = senderOf("sender");
    const all = upTo(10).map((item) => next(item, clock.now()));
    const late = all.filter((_, index) => index === 1 || dice.chance(0.1));
    for (const message of [...all.filter((each) => !late.includes(each)), dice.pick(all), ...late]) {
      await send(user, to, message);
      await user.pause(0, 600);
      if (orderOf(sim, to).parked) sim.reach("early messages are parked");
    }
    sim.atEnd(async () => {
      // The end does not wait for a nudge that is due later, so none may be needed.
      assertDelivered(await user.state("log", id), upTo(10));
      assert.equal(orderOf(sim, to).parked, undefined);
    });
  }),

  manyTargets: onlyIf(hasSmallLedgers, async (sim, user, id) => {
    const keys = upTo(4).map((number) => `${id}-${number}`);
    await user.start("roundRobin", id, keys);
    await user.nudgeUntilFinal(id);
    if (orderOf(sim, id).shelves) sim.reach("a sequence goes on from a shelved stamp");
    sim.atEnd(async () => {
      for (const key of keys) {
        assertDelivered(await user.state("log", key), [1, 2]);
        const requests = sim.audit.sentTo(`@log@${key}`).filter(({ kind }) => kind === "request");
        const sequences = new Set(requests.map(({ stamp }) => stamp.from));
        assert.equal(sequences.size, 1, "P5: nothing orders a sender's messages");
      }
    });
  }),

  /** Only marks of what was sent over a week ago are ever forgotten, so these messages say that they were. */
  veryLateRepeat: onlyIf(hasSmallLedgers, async (sim, user, id) => {
    const { clock, audit } = sim;
    const to = `@log@${id}`;
    audit.mayHaveSetAside.add(to);
    const sent = [];
    while (sent.length < 14 && !orderOf(sim, to).forgotten) {
      sent.push(senderOf(`sender-${sent.length}`)(sent.length, clock.now() - TEN_DAYS_MS));
      await send(user, to, sent.at(-1));
      await user.pause(600, 1500);
    }
    await send(user, to, sent[0]);
    await send(user, to, senderOf("new")(99, clock.now()));
    sim.atEnd(async () => {
      const applied = await user.state("log", id);
      assertDelivered(applied, [99]);
      const aside = sim.storage.dump().queues[`${sim.settings.hubName.toLowerCase()}-unreadable`] ?? [];
      const isAside = ({ stamp }) =>
        aside.some(({ text }) => Buffer.from(text, "base64").includes(JSON.stringify(stamp)));
      if (isAside(sent[0])) sim.reach("a message too old to judge is set aside");
      for (const [item, message] of sent.entries())
        assert.ok(applied.includes(item) || isAside(message), `P1: signal ${item} was dropped`);
    });
  }),

  reusedChildId: onlyIf(hasSmallLedgers, async (sim, user, id) => {
    const { dice, audit } = sim;
    const childId = `${id}-child`;
    await user.start("reuser", id, childId);
    await user.nudgeUntilFinal(id);
    const { PerdureRunId: lastRunId } = await audit.finalRow(childId);
    if (orderOf(sim, childId).shelves) sim.reach("a child's start is repeated after its mark was shelved");
    if (dice.chance(0.7)) {
      // A worker that meets a purge which has only just begun erases the history itself.
      if (dice.chance(0.5) && (await user.once((_, hub) => markAsPurging(hub, childId)))) {
        await send(user, childId, audit.sentTo(childId)[0]);
        await user.pause(1000, 3000);
      }
      await user.insist((client) => client.purge(childId), "conflict");
    }
    await send(user, childId, audit.sentTo(childId)[0]);
    sim.atEnd(() => {
      // A late copy of a claim or of a first commit may lie there, but must not have run.
      const row = audit.rows.get(childId);
      const hasRunAgain = row && row.PerdureCommit !== "0" && row.PerdureRunId !== lastRunId;
      assert.ok(!hasRunAgain, "P2: a child was started twice");
      // The audit counts only an id's last run as purged, and the late commit may be an earlier one's.
      if (!row && audit.heads.get(childId)?.ledger.commit === 1) audit.heads.delete(childId);
    });
  }),
};
