import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { collect } from "../support/event-source.mjs";
import { HOUR, is, MINUTE, never, outage, playOnce, range, retry, scenario, SECOND } from "./scenario.mjs";

const valuesOf = async (watching) => (await collect(watching)).map(({ value }) => value);
const pageRows = async ({ storage }) =>
  (await storage.table("TestHubNameHistory").query({ where: [] })).items.filter(({ rowKey }) =>
    rowKey.startsWith("side-progress"),
  );
const isHistoryRead = ({ resource, writes }) => /History|Instances/.test(resource) && !writes;
const once = (name, body) => test(name, () => playOnce(body));

function registerTalk(stage) {
  return app.activity("talk", {
    async handler({ count, pauseMs = 40 }, context) {
      for (const token of range(count)) {
        context.emit(token);
        await stage.sleep(pauseMs);
      }
      context.emit("said");
    },
  });
}

/** Emits each value of each `say` event, and ends at an empty one. */
function registerParrot() {
  app.orchestration("parrot", async ({ df }) => {
    const values = await df.waitForExternalEvent("say");
    for (const value of values) df.emit(value);
    if (values.length > 0) df.continueAsNew();
  });
}

scenario(
  "a watcher in any process gets every value once and in order, through continueAsNew",
  async (stage) => {
    const talk = registerTalk(stage);
    app.orchestration("chat", function* ({ df }) {
      const round = Number(df.getInput());
      df.emit(`asking ${round}`);
      yield talk({ count: 20 });
      df.emit(`answered ${round}`);
      if (round < 1) df.continueAsNew(round + 1);
    });
    const worker = await stage.start();
    const { client } = await stage.start({}, { isWorker: false });
    const id = await client.startNew("chat", { input: 0 });
    const [near, far] = await Promise.all([worker.client, client].map((each) => collect(each.watch(id))));

    const expected = [0, 1].flatMap((round) => [
      `asking ${round}`,
      ...range(20),
      "said",
      `answered ${round}`,
    ]);
    assert.deepEqual(
      far.map(({ position, value }) => [position, value]),
      [...expected.entries()],
    );
    assert.deepEqual(near, far);
    assert.equal((await client.getStatus(id)).runtimeStatus, "Completed");
    assert.deepEqual(await collect(client.watch(id, { from: 40 })), far.slice(40));
    assert.deepEqual(await collect(client.watch(id, { from: 1000 })), []);
    assert.equal("activity" in far[0], false);
    assert.equal(new Set(far.map(({ activity }) => activity?.call)).size, 3);
    assert.doesNotMatch(JSON.stringify(await worker.history(id)), /said|answered/);
  },
  { shuffleMessages: true },
);

scenario(
  "an outcome waits for the batches that it has overtaken, and a failed send is repeated",
  async (stage) => {
    const talk = registerTalk(stage);
    app.orchestration("chat", function* ({ df }) {
      yield talk({ count: 3, pauseMs: 2 * SECOND });
      df.emit("after");
    });
    let batches = 0;
    const intercept = (request, send) => {
      if (!is.controlSend(request) || !atob(request.args[0]).includes('"progress"')) return send();
      if (++batches === 2) throw outage();
      return batches === 1 ? stage.storage.queue(request.resource).send(request.args[0], 20) : send();
    };
    const { client } = await stage.start({}, { intercept });
    assert.deepEqual(await valuesOf(client.watch(await client.startNew("chat"))), [0, 1, 2, "said", "after"]);
  },
);

scenario("attempts and redeliveries can be told apart, and a late value is dropped", async (stage) => {
  const processes = [];
  let runs = 0;
  const flaky = app.activity("flaky", {
    async handler(_, { emit }) {
      const run = ++runs;
      emit(`run ${run}`);
      if (run === 1) throw new Error("Not yet.");
      await stage.sleep(run === 2 ? 4 * SECOND : SECOND);
      if (run === 2) emit("after its timeout");
      if (run === 3) return (processes[0].kill(), never());
      return void stage.sleep(10).then(() => emit("after its return"));
    },
  });
  app.orchestration("stubborn", function* ({ df }) {
    df.emit("begun");
    yield flaky()
      .withTimeout(2 * SECOND)
      .withRetry(retry(3));
    yield df.waitForExternalEvent("never", { timeoutMs: SECOND, defaultValue: null });
  });
  processes.push(await stage.start());
  const { client } = await stage.start({}, { isWorker: false });
  const watching = collect(client.watch(await client.startNew("stubborn")));
  await stage.until(() => !processes[0].isAlive);
  await stage.start();

  const [begun, ...entries] = await watching;
  assert.equal(begun.value, "begun");
  assert.deepEqual(
    entries.map(({ value, activity }) => `${value} of ${activity.name} ${activity.attempt}`),
    ["run 1 of flaky 1", "run 2 of flaky 2", "run 3 of flaky 3", "run 4 of flaky 3"],
  );
  assert.equal(new Set(entries.map(({ activity }) => activity.call)).size, 1);
  assert.equal(new Set(entries.map(({ activity }) => activity.delivery)).size, 4);
});

scenario(
  "activities go on emitting while their run is suspended or has failed, and a rewind adds on",
  async (stage) => {
    const talk = registerTalk(stage);
    let isMended = false;
    const pay = app.activity("pay", {
      handler: () => stage.sleep(8 * SECOND).then(() => assert.ok(isMended)),
    });
    app.orchestration("order", async ({ df }) => {
      df.emit("begun");
      await Promise.all([talk({ count: 3, pauseMs: 5 * SECOND }), pay()]);
      df.emit("paid");
    });
    const { client, reach } = await stage.start();
    const id = await client.startNew("order");
    const seen = [];
    for await (const { value } of client.watch(id)) {
      seen.push(value);
      if (value === 0) await client.suspend(id);
      if (value === 1) await reach(id, "Suspended").then(() => client.resume(id));
    }
    assert.deepEqual(seen, ["begun", 0, 1]);
    await stage.sleep(10 * SECOND);
    isMended = true;
    await client.rewind(id);
    assert.deepEqual(await valuesOf(client.watch(id, { from: 3 })), [2, "said", "paid"]);
  },
);

once("a rewind that is suspended in its own step still gets what mended code emits", async (stage) => {
  let isMended = false;
  app.orchestration("order", async ({ df }) => {
    df.emit("begun");
    assert.ok(isMended);
    df.emit("mended");
  });
  const { client, reach } = await stage.start({}, { isWorker: false });
  const id = await client.startNew("order");
  const workUntil = async (status) => {
    const worker = await stage.start();
    await reach(id, status);
    await worker.stop();
  };
  await workUntil("Failed");
  await client.rewind(id);
  await client.suspend(id);
  await workUntil("Suspended");
  isMended = true;
  await client.resume(id);
  await workUntil("Completed");
  assert.deepEqual(await valuesOf(client.watch(id)), ["begun", "mended"]);
});

once("young, in-place and pipelined runs show their progress while they run", async (stage) => {
  const step = app.activity("step", { pipelined: true, handler: (n, { emit }) => emit(n) });
  const slow = app.activity("slow", { handler: () => stage.sleep(4 * SECOND) });
  app.orchestration("steps", async ({ df }) => {
    for (const n of range(3)) await step(n);
    await slow();
    df.emit("x".repeat(df.getInput()));
  });
  app.orchestration("loud", async ({ df }) => df.emit("x".repeat(50_000)));
  const resident = await stage.start();
  const onDemand = await stage.start({ perdure: { workerMode: "onDemand" } });
  const watcher = await stage.start({}, { isWorker: false });
  for (const { client } of [resident, resident, resident, onDemand]) {
    const ids = await Promise.all(range(3).map(() => client.startNew("steps", { input: 1, inPlace: true })));
    const [startedAt, seen] = [stage.clock.elapsed(), []];
    for await (const { value } of watcher.client.watch(ids[2]))
      seen.push([value, stage.clock.elapsed() - startedAt < 3 * SECOND]);
    assert.deepEqual(seen, [...range(3).map((n) => [n, true]), ["x", false]]);
    const [loud] = await valuesOf(client.watch(await client.startNew("loud", { inPlace: true })));
    assert.equal(loud.length, 50_000);
  }
});

once(
  "tokens cost a write for each batch, and watchers share a read every two seconds of silence",
  async (stage) => {
    const talk = registerTalk(stage);
    app.orchestration("chat", async ({ df }) => {
      await talk({ count: 1000, pauseMs: 5 });
      await df.waitForExternalEvent("bye");
    });
    const counts = { writes: 0, near: 0, far: 0 };
    const counting = (reads) => (request, send) => {
      if (isHistoryRead(request)) counts[reads]++;
      else if (request.writes && !is.controlReceive(request) && /History|control/.test(request.resource))
        counts.writes++;
      return send();
    };
    const worker = await stage.start({}, { intercept: counting("near") });
    const other = await stage.start({}, { isWorker: false, intercept: counting("far") });
    const id = await worker.client.startNew("chat");
    const listeners = worker.hub.events.listenerCount("committed");
    const watchers = range(10).flatMap(() => [worker, other].map(({ client }) => valuesOf(client.watch(id))));
    await stage.sleep(MINUTE);
    assert.ok(counts.writes < 60, `${counts.writes} writes`);

    Object.assign(counts, { near: 0, far: 0 });
    await stage.sleep(MINUTE);
    assert.ok(counts.near <= 6 && counts.far <= 30, JSON.stringify(counts));
    await worker.client.raiseEvent(id, "bye");
    for (const values of await Promise.all(watchers)) assert.deepEqual(values, [...range(1000), "said"]);
    Object.assign(counts, { near: 0, far: 0 });
    await stage.sleep(MINUTE);
    assert.deepEqual([counts.far, worker.hub.events.listenerCount("committed")], [0, listeners]);
  },
);

once("an activity with a rate limit emits without its run's history being read", async (stage) => {
  let historyReads = 0;
  let readsWhileEmitting;
  const ask = app.activity("ask", {
    rateLimit: { limit: 1, periodMs: SECOND },
    async handler(_, { emit }) {
      for (const token of range(5)) {
        emit(token);
        await stage.sleep(5 * SECOND);
        // The first value of a run is what begins its stream.
        if (token === 0 && readsWhileEmitting === undefined) historyReads = 0;
      }
      readsWhileEmitting = [...(readsWhileEmitting ?? []), historyReads];
    },
  });
  app.orchestration("chat", async ({ df }) => {
    await ask();
    await ask();
    df.emit("done");
  });
  const intercept = ({ resource, operation, args }, send) => {
    if (resource.endsWith("History") && operation === "query" && JSON.stringify(args).includes("chat-1"))
      historyReads++;
    return send();
  };
  const worker = await stage.start({ extendedSessionsEnabled: false }, { intercept });
  const { client } = await stage.start({}, { isWorker: false });
  await worker.client.startNew("chat", { instanceId: "chat-1" });
  assert.deepEqual(await valuesOf(client.watch("chat-1")), [...range(5), ...range(5), "done"]);
  // The one read is for the first call's outcome.
  assert.deepEqual(readsWhileEmitting, [0, 1]);
});

once(
  "a batch that comes again after its task's outcome is dropped, also by a worker without the history",
  async (stage) => {
    const talk = registerTalk(stage);
    app.orchestration("chat", async ({ df }) => {
      await talk({ count: 1, pauseMs: SECOND });
      await df.waitForExternalEvent("bye");
    });
    const { client, hub } = await stage.start({
      extendedSessionsEnabled: false,
      perdure: { localActivities: false },
    });
    const sendTo = hub.queues.sendTo.bind(hub.queues);
    let batch;
    hub.queues.sendTo = (to, messages, ...rest) => {
      batch ??= messages.find(({ kind }) => kind === "progress");
      return sendTo(to, messages, ...rest);
    };
    const id = await client.startNew("chat");
    await stage.sleep(10 * SECOND);
    await sendTo(id, [{ ...batch, stamp: { ...batch.stamp, from: "another-delivery" } }]);
    await stage.sleep(10 * SECOND);
    await client.raiseEvent(id, "bye");
    assert.deepEqual(await valuesOf(client.watch(id)), [0, "said"]);
  },
);

once(
  "a long stream is read from any position, forgets its oldest pages, and goes with its run",
  async (stage) => {
    registerParrot();
    const { client, hub, reach } = await stage.start();
    hub.settings.progressPagesKept = 40;
    const say = async (instanceId, ...rounds) => {
      await client.startNew("parrot", { instanceId });
      for (const values of [...rounds, []]) {
        await client.raiseEvent(instanceId, "say", values);
        await stage.sleep(SECOND);
      }
      await reach(instanceId, "Completed");
    };
    const long = (n) => String(n).padEnd(n % 10 === 0 ? 40_000 : 2100, ".");
    await say("long", ...range(45).map((round) => range(3, 3 * round).map(long)));

    const kept = await collect(client.watch("long"));
    const oldest = kept[0].position;
    assert.equal((await pageRows(stage)).length, 40);
    assert.deepEqual(
      kept.map(({ value }) => value),
      range(135 - oldest, oldest).map(long),
    );
    for (const from of range(15).map((n) => oldest + 5 * n))
      assert.deepEqual(await collect(client.watch("long", { from })), kept.slice(from - oldest));
    await assert.rejects(collect(client.watch("long", { from: oldest - 1 })), {
      refusal: "finished",
      message: /position \d+ is no longer kept/,
    });

    const slowWatcher = client.watch("long");
    await slowWatcher.next();
    await say("long", [long(10), "second"]);
    assert.deepEqual(await valuesOf(client.watch("long")), [long(10), "second"]);
    assert.equal((await pageRows(stage)).length, 1);
    await assert.rejects(collect(slowWatcher), { refusal: "notFound", message: /deleted with its run/ });

    await client.purgeInstanceHistory("long");
    assert.deepEqual(await pageRows(stage), []);
    await assert.rejects(collect(client.watch("long")), { refusal: "notFound" });
  },
);

once("a hub of format 1 keeps the stream in the ledger until its format rises", async (stage) => {
  registerParrot();
  const { client } = await stage.start({}, { isWorker: false });
  await stage.pretendOldWorker(MINUTE);
  const { hub } = await stage.start();

  const id = await client.startNew("parrot");
  const watching = valuesOf(client.watch(id));
  const values = range(8).map((n) => String(n).repeat(200_000));
  for (const value of values) await client.raiseEvent(id, "say", [value]).then(() => stage.sleep(4 * SECOND));
  assert.deepEqual([hub.format.version, await pageRows(stage)], [1, []]);
  await stage.until(() => hub.format.version === 2, HOUR);
  await client.raiseEvent(id, "say", ["risen"]);
  await client.raiseEvent(id, "say", []);
  assert.deepEqual(await watching, [...values, "risen"]);
  assert.deepEqual(await valuesOf(client.watch(id)), [...values.slice(2), "risen"]);
  assert.notDeepEqual(await pageRows(stage), []);
});
