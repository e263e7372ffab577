import assert from "node:assert/strict";
import { isCommitOf, onlyIf } from "./common.mjs";

export const situations = [
  "a stream is read from its pages",
  "an activity's progress comes by the queue",
  "a stream shows a repeat of one attempt",
];

const RETRY = { firstRetryIntervalInMilliseconds: 200, maxNumberOfAttempts: 2 };

export const orchestrators = {
  /** Names each run of an activity whose result it used. */
  *narrated(df) {
    const [round, ...later] = df.getInput();
    df.emit({ says: `round with ${later.length} to go` });
    const calls = round.map((speech) => df.callActivityWithRetry(speech.activity, RETRY, speech));
    df.emit({ says: "heard", speakers: yield df.Task.all(calls) });
    if (later.length > 0) df.continueAsNew(later);
  },
};

async function speak({ input, attempt, emit }, { sim, process }) {
  const { count, pauseMs, failsAtFirst } = JSON.parse(input);
  const speaker = sim.random.id();
  for (let word = 0; word < count; word++) {
    if (word > 0) await process.sleep(pauseMs);
    emit(JSON.stringify({ speaker, word, padding: ".".repeat(500) }));
  }
  if (failsAtFirst && attempt === 1) throw new Error("Not yet.");
  return { speaker, count };
}

export const activities = { speak, pipelinedSpeak: speak };

/** Resumes after each fault, as a browser does. */
async function watch(user, id) {
  const entries = [];
  await user.insist(async (client) => {
    const reader = await client.streams.open(id, { from: entries.length });
    try {
      for (let part; !part?.end; entries.push(...part.entries)) part = await reader.next(Infinity);
    } finally {
      reader.close();
    }
  });
  return entries;
}

function checkStream(sim, entries, rounds) {
  assert.ok(
    entries.every(({ position }, index) => position === index),
    "A stream's positions have a gap or a repeat",
  );
  const said = [];
  const [wordsBy, deliveries, answered] = [new Map(), new Map(), new Set()];
  for (const { json, activity } of entries) {
    const { says, speakers = [], speaker, word } = JSON.parse(json);
    if (says) said.push(says);
    for (const { speaker, count } of speakers) {
      assert.equal(wordsBy.get(speaker)?.count, count, "An outcome has overtaken its activity's values");
      answered.add(wordsBy.get(speaker).call);
    }
    if (!activity) continue;
    const { call, attempt, delivery } = activity;
    assert.ok(!answered.has(call), "An activity's value came after its result had been used");
    assert.equal(word, wordsBy.get(speaker)?.count ?? 0, "An activity's value is missing or doubled");
    assert.equal(delivery, wordsBy.get(speaker)?.delivery ?? delivery, "One delivery has two marks");
    wordsBy.set(speaker, { count: word + 1, call, delivery });
    if ((deliveries.get(`${call}/${attempt}`) ?? delivery) !== delivery)
      sim.reach("a stream shows a repeat of one attempt");
    deliveries.set(`${call}/${attempt}`, delivery);
  }
  const expected = rounds.flatMap((_, index) => [`round with ${rounds.length - 1 - index} to go`, "heard"]);
  assert.deepEqual(said, expected, "An orchestrator's value is missing or doubled");
}

async function run(sim, user, id, rounds, meanwhile) {
  const { audit } = sim;
  const watcher = sim.newUser({ inWorker: sim.dice.chance(0.5) });
  // A start that stalls can return after the run's last activity.
  const [live] = await Promise.all([
    user.start("narrated", id, rounds).then(() => watch(watcher, id)),
    meanwhile?.(),
  ]);
  checkStream(sim, live, rounds);
  assert.equal(audit.rows.get(id).RuntimeStatus, "Completed", "A stream ended before its run");
  sim.atEnd(async () => {
    assert.deepEqual(await watch(user, id), live, "A stream changed after it had been read");
    if (audit.heads.get(id).ledger.run.stream.nextPage > 0) sim.reach("a stream is read from its pages");
    if (audit.sentTo(id).some(({ kind }) => kind === "progress"))
      sim.reach("an activity's progress comes by the queue");
  });
}

export const featureWorkloads = {
  progress(sim, user, id) {
    const { dice } = sim;
    const speech = () => ({
      activity: dice.pick(["speak", "speak", "pipelinedSpeak"]),
      count: dice.between(1, 6),
      pauseMs: dice.pick([0, 60, 300]),
      failsAtFirst: dice.chance(0.2),
    });
    const rounds = dice.times(1, 2, () => dice.times(2, 5, speech));
    return run(sim, user, id, rounds);
  },

  /** In mid-speech a commit or a send fails, a batch comes late, or the worker dies. */
  progressThroughFault: onlyIf(
    ({ isFaultFree }) => !isFaultFree,
    (sim, user, id) => {
      const { dice } = sim;
      const speech = { activity: "speak", count: 8, pauseMs: 300 };
      const isBatch = ({ operation, args }) =>
        operation === "send" && atob(args[0]).includes(`"to":"${id}","messages":[{"values"`);
      return run(sim, user, id, [[speech, speech]], async () => {
        const process = await sim.activityRuns.workerOf(id);
        sim.ambush("busy", isCommitOf(id));
        sim.ambush(dice.pick(["busy", { delayMs: 9000 }]), isBatch);
        await sim.sleep(dice.between(500, 2000));
        if (dice.chance(0.6)) process.kill();
      });
    },
  ),
};
