import assert from "node:assert/strict";
import { RequestError, UpdateTimeoutError } from "perdure";
import { assertDelivered, onlyIf } from "./common.mjs";

export const situations = [
  "an update is repeated after its reply has left the ledger",
  "an update is carried through continueAsNew",
  "an update is overtaken by a failure",
  "a second POST finds its callback used",
];

const audits = new WeakMap();

/** A reply counts once a ledger has it. It never changes, and no side row has it sooner. */
class ReplyAudit {
  /** By key, the texts that ledgers have had. */
  #committed = new Map();
  #moved = new Set();
  /** By instance id, the callbacks' URLs that activities were given. */
  mailed = new Map();

  static of(sim) {
    return audits.get(sim) ?? audits.set(sim, new ReplyAudit(sim)).get(sim);
  }

  constructor(sim) {
    sim.audit.writeListeners.add(({ resource, operation, args: [instanceId, changes] }) => {
      if (!resource.endsWith("History") || !["write", "transact"].includes(operation)) return;
      for (const { rowKey, columns } of [changes].flat()) {
        const [, key] = /^side-((?:update|callback)-.*)/.exec(rowKey) ?? [];
        if (!key || !columns) continue;
        sim.require(this.#committed.get(key)?.has(columns.PerdureText), "A reply has a row and no commit");
        this.#moved.add(JSON.parse(columns.PerdureText).updateId);
      }
      const { run } = sim.audit.heads.get(instanceId)?.ledger ?? {};
      for (const { key, text } of run?.replies ?? []) {
        const texts = (this.#committed.get(key) ?? new Set()).add(text);
        this.#committed.set(key, texts);
        const settled = [...texts].filter((each) => !/"state":"open"/.test(each));
        sim.require(settled.length <= 1, `An update or a callback has two answers: ${settled.join()}`);
      }
      if (run?.opening?.arrivals.some(({ type }) => type === "UpdateReceived") && !run.opening.notBefore)
        sim.reach("an update is carried through continueAsNew");
    });
  }

  hasMoved(updateId) {
    return this.#moved.has(updateId);
  }

  checkCommitted(fields) {
    const replies = [...this.#committed.values()].flatMap((texts) => Array.from(texts, JSON.parse));
    const isKnown = replies.some((reply) =>
      Object.entries(fields).every(([key, value]) => reply[key] === value),
    );
    assert.ok(isKnown, `An answer was given that no commit has: ${JSON.stringify(fields)}`);
  }
}

export const orchestrators = {
  /** Updates and events add to one list. Each execution takes one event. */
  *notebook(df, { sim }) {
    const { seen } = df.getInput();
    df.onUpdate("note", {
      validate(item) {
        sim.require(!df.isReplaying, "validate ran on replay");
        return item % 5 !== 0;
      },
      handler: (item) => seen.push(item),
    });
    const item = yield df.waitForExternalEvent("note");
    if (item === "end") return seen;
    seen.push(item);
    return df.continueAsNew({ seen });
  },

  /** Its handler comes late, and then it fails until it is rewound. */
  *fragileNotebook(df) {
    const seen = [];
    yield df.callActivity("step", { durationMs: 1500 });
    df.onUpdate("note", { validate: (item) => item % 5 !== 0, handler: (item) => seen.push(item) });
    yield df.until(() => seen.length > 0);
    try {
      yield df.callActivity("breaks");
    } finally {
      yield df.sleep(1000);
    }
    df.onUpdate("afterRewind", { handler: (item) => seen.push(item) });
    yield df.waitForExternalEvent("end");
    return seen;
  },

  *approval(df) {
    const { timeoutMs } = df.getInput();
    yield df.callActivity("pipelinedNothing");
    const { url, task } = df.createCallback({ timeoutMs, defaultValue: "nobody" });
    yield df.callActivity("pipelinedMail", url);
    const approver = yield task;
    yield df.sleep(1500);
    return { url, approver };
  },
};

export const activities = {
  pipelinedNothing: async () => {},
  async pipelinedMail({ instanceId, input }, { sim, process }) {
    const { mailed } = ReplyAudit.of(sim);
    const url = JSON.parse(input);
    sim.require((mailed.get(instanceId) ?? url) === url, "A callback's URL has changed");
    mailed.set(instanceId, url);
    const isStored =
      sim.audit.heads.has(instanceId) &&
      sim.audit.historyOf(instanceId).some((row) => row.PerdureUrl === url);
    sim.require(isStored, "A callback's URL was given out before it could work");
    await process.sleep(300);
  },
};

/** Gives the result, the refusal, `unanswered` if the update is stored, or undefined if even that is in doubt. */
async function update(sim, user, id, { name = "note", item, timeoutMs }) {
  const updateId = `${id}/${item}`;
  const audit = ReplyAudit.of(sim);
  if (audit.hasMoved(updateId)) sim.reach("an update is repeated after its reply has left the ledger");
  let answer;
  await user.once(async ({ updates }) => {
    try {
      const result = await updates.send(id, { name, input: `${item}`, updateId, timeoutMs });
      audit.checkCommitted({ updateId, result });
      answer = JSON.parse(result);
    } catch (error) {
      if (!(error instanceof UpdateTimeoutError || error instanceof RequestError)) throw error;
      if (error.refusal === "invalid") audit.checkCommitted({ updateId, outcome: "refused" });
      answer = error.refusal ?? "unanswered";
    }
  });
  return answer;
}

async function answerTo(sim, user, id, item, name) {
  for (;;) {
    const answer = await update(sim, user, id, { name, item, timeoutMs: 20_000 });
    if (answer !== undefined && answer !== "unanswered") return answer;
    await user.pause(100, 1000);
  }
}

/** A result is the item's place in the list, from 1. */
function assertAnswer(seen, item, answer) {
  if (typeof answer === "number") return assert.equal(seen.indexOf(item) + 1, answer, `${item} in ${seen}`);
  assert.ok(!seen.includes(item), `${item} was applied, though its caller was told ${answer}`);
  return assert.ok(answer === "finished" || item % 5 === 0, `${item} was refused as ${answer}`);
}

const hasFormat2 = ({ beginsAtFormat1 }) => !beginsAtFormat1;

export const featureWorkloads = {
  updates: onlyIf(hasFormat2, async (sim, user, id) => {
    const { dice } = sim;
    ReplyAudit.of(sim);
    await user.start("notebook", id, { seen: [] }, { delayMs: dice.pick([undefined, 2000]) });
    const { process } = await user.session();
    const items = dice.times(4, 7, () => dice.pick(["event", "update", "update"]));
    const acknowledged = [];
    const repeats = [];
    for (let item = 1; item <= items.length && process.isAlive; item++) {
      const isStored =
        items[item - 1] === "event"
          ? await user.once((client) => client.raiseEvent(id, "note", `${item}`))
          : await update(sim, user, id, { item, timeoutMs: dice.pick([0, 0, 0, 2000]) });
      if (isStored && item % 5 !== 0) acknowledged.push(item);
      if (items[item - 1] === "update") repeats.push(item);
    }
    await sim.quiet();
    const other = sim.newUser();
    const answers = await Promise.all(repeats.map((item) => answerTo(sim, other, id, item)));
    await user.insist((client) => client.raiseEvent(id, "note", '"end"'), "finished");
    const seen = await user.output(id);
    assertDelivered(seen, acknowledged);
    for (const [at, item] of repeats.entries()) {
      assertAnswer(seen, item, answers[at]);
      assert.notEqual(answers[at], "finished");
      if (at === 0) assert.equal(await answerTo(sim, user, id, item), answers[at]);
    }
    if (repeats.length === 0) return;
    await user.insist(
      (client) =>
        client.start({
          name: "notebook",
          instanceId: id,
          input: '{"seen":[0,0,0,0,0,0,0,0]}',
          version: sim.version,
        }),
      "conflict",
    );
    if (repeats[0] !== 5)
      assert.equal(await answerTo(sim, user, id, repeats[0]), 9, "An earlier run answered");
    await user.insist((client) => client.terminate(id), "finished");
    await user.nudgeUntilFinal(id, true);
  }),

  rewoundUpdates: onlyIf(hasFormat2, async (sim, user, id) => {
    ReplyAudit.of(sim);
    sim.failuresLeft.set(id, Infinity);
    await user.start("fragileNotebook", id);
    const send = async (item, name, delayMs) => {
      await sim.sleep(delayMs);
      return answerTo(sim, sim.newUser(), id, item, name);
    };
    const items = [5, 1, 2, 3, 4, 6];
    const answers = await Promise.all([
      send(5, "note", 0),
      send(1, "note", 200),
      // A caller that has timed out, and repeats its update while that still waits.
      update(sim, user, id, { item: 2, timeoutMs: 0 }).then(() => send(2, "note", 300)),
      send(3, "afterRewind", 0),
      send(4, "note", sim.dice.between(1500, 3500)),
      send(6, "note", sim.dice.between(2000, 4000)),
    ]);
    assert.equal(answers[3], "finished");
    sim.reach("an update is overtaken by a failure");
    await user.nudgeUntilFinal(id);
    sim.failuresLeft.delete(id);
    // A copy of one that was slow in its queue.
    const { PerdureRunId: runId } = sim.audit.rows.get(id);
    await user.insist((client) => client.rewind(id, "mended", { force: true }), "conflict");
    const stamp = { from: `${id}-slow`, seq: Math.floor(sim.clock.now()) * 1000 };
    const slow = { kind: "update", stamp, runId, rewinds: 0, updateId: "slow", name: "note", input: "7" };
    await user.insist((_, hub) => hub.queues.sendTo(id, [slow]));
    assert.equal(typeof (await answerTo(sim, user, id, 8, "afterRewind")), "number");
    await user.insist((client) => client.raiseEvent(id, "end"), "finished");
    const seen = await user.output(id);
    assertDelivered(seen, []);
    assertAnswer(seen, 7, "finished");
    for (const [at, item] of items.entries()) assertAnswer(seen, item, answers[at]);
  }),

  async callbacks(sim, user, id) {
    const { dice } = sim;
    const audit = ReplyAudit.of(sim);
    await user.start("approval", id, { timeoutMs: dice.pick([2000, 120_000, undefined]) });
    while (!audit.mailed.has(id)) await user.pause(100, 300);
    const token = audit.mailed.get(id).split("/").at(-1);
    const post = async (approver) => {
      const sender = sim.newUser();
      await sender.pause(0, dice.pick([0, 0, 2500]));
      return sender.insist(({ updates }) => updates.callbacks.settle(id, token, `${approver}`, 8000));
    };
    const outcomes = await Promise.all([0, 1, 2].map(post));
    const { url, approver } = await user.output(id);
    assert.equal(url, audit.mailed.get(id), "A callback's URL has changed");
    // One whose first try lost its answer is told `used`, though it may have won.
    const expected = approver === "nobody" ? ["expired", "stored"] : ["used", "expired", "stored"];
    for (const [at, outcome] of outcomes.entries()) {
      const isRight = outcome === "accepted" ? at === approver : expected.includes(outcome);
      assert.ok(isRight, `POST ${at} was told ${outcome}, and the approver is ${approver}`);
    }
    if (outcomes.includes("used")) sim.reach("a second POST finds its callback used");
    const state = await user.insist(({ updates }) => updates.callbacks.state(id, token));
    assert.equal(state, approver === "nobody" ? "expired" : "used");
  },
};
