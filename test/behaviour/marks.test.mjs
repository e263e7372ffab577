// What an instance remembers of its messages costs the same however much there is, and outlasts any delay.
import assert from "node:assert/strict";
import { test } from "node:test";
import { app, EntityId } from "perdure";
import { readProblems } from "#src/store/problems";
import { tidyHub } from "#src/client/tidy";
import { emptyHead } from "#src/store/history-store";
import { StoredInstance } from "#src/store/stored-instance";
import { leaveTombstone } from "#src/store/tombstones";
import { DAY, HOUR, is, MINUTE, playOnce, range, SECOND, storageScenario } from "./scenario.mjs";

const ACCOUNT = new EntityId("account", "a");
const ACCOUNT_ID = "@account@a";

const story = (name, body) => test(name, () => playOnce((stage) => (register(), body(stage))));

function register() {
  const started = [];
  app.entity("account", ({ df }) => df.setState(df.getState(() => 0) + df.getInput()));
  app.entity("inTurn", ({ df }) => df.getState(() => 0) === df.getInput() && df.setState(df.getInput() + 1));
  const note = app.activity("note", { handler: (what) => void started.push(what) });
  const child = app.orchestration("child", function* () {
    yield note("child");
  });
  app.orchestration("parent", function* () {
    yield child(undefined, "the-child");
  });
  app.orchestration("payAll", function* ({ df }) {
    for (const key of range(df.getInput())) yield df.callEntity(new EntityId("account", `${key}`), "add", 1);
  });
  return started;
}

/** A signal for a given time is a sender of its own, and so has a mark of its own. */
async function signalFromMany({ client, system }, count, amount = 0) {
  const deliverAt = new Date(system.clock.now());
  await Promise.all(range(count).map(() => client.signalEntity(ACCOUNT, "add", amount, { deliverAt })));
}

/** Gives a function that puts a copy of what `action` sent in the queues. With `holdsBack`, that is the first copy. */
async function copyOf(stage, action, { holdsBack = false, ...options } = {}) {
  const sent = [];
  const intercept = (request, perform) => {
    if (!is.controlSend(request) || sent.isComplete) return perform();
    sent.push(request);
    return holdsBack ? { id: "held", popReceipt: "", visibleAt: 0 } : perform();
  };
  const process = await stage.start({}, { isWorker: false, intercept, ...options });
  await action(process);
  sent.isComplete = true;
  const send = () =>
    Promise.all(sent.map(({ resource, args }) => stage.storage.queue(resource).send(args[0])));
  return Object.assign(send, { process });
}

const credit = (amount, options) => (process) => process.client.signalEntity(ACCOUNT, "add", amount, options);
const drained = (stage) => stage.until(() => stage.messages().length === 0);
const markRows = ({ hub }) => hub.history.sideRows.range(ACCOUNT_ID, "mark", "marl", Infinity);
const tidy = ({ hub }) => tidyHub(hub, new AbortController().signal);

/** Runs a worker whose clock is `days` ahead, until it has done `action` and emptied the queues. */
async function onDay(stage, days, action) {
  const worker = await stage.start({}, { skewMs: days * DAY });
  await action?.(worker);
  await drained(stage);
  await worker.stop();
  return worker;
}

/** The writes to the History table, their blobs included, and the reads of it. */
function meter() {
  const cost = { bytes: 0, requests: 0 };
  const intercept = ({ service, resource, operation, args }, perform) => {
    if (resource.endsWith("History") || resource.endsWith("largemessages")) cost.requests++;
    if (service === "blob" && operation === "put") cost.bytes += args[1].readUInt32LE(args[1].length - 4);
    else if (resource.endsWith("History") && args[1]) cost.bytes += JSON.stringify(args[1]).length;
    return perform();
  };
  return { cost, intercept };
}

const GROWTH = {
  async "an entity's senders"(stage, worker, size) {
    for (const _ of range(size / 5)) await signalFromMany(worker, 5, 1).then(() => drained(stage));
    assert.equal(await worker.state(ACCOUNT), size);
  },

  async "an orchestration's targets"(_stage, worker, size) {
    await worker.run("payAll", size);
  },

  async "messages that wait for their predecessor"(stage, worker, size) {
    const entity = new EntityId("inTurn", "a");
    const signal = (item) => (process) => process.client.signalEntity(entity, "next", item);
    const sendFirst = await copyOf(stage, signal(0), { holdsBack: true });
    for (const first of range(size / 5)) {
      await Promise.all(range(5, first * 5 + 1).map((item) => signal(item)(sendFirst.process)));
      await stage.sleep(SECOND / 4);
    }
    await sendFirst();
    await stage.until(async () => (await worker.state(entity)) === size + 1, MINUTE / 2);
    const rows = await worker.hub.history.sideRows.range("@inturn@a", "mark", "marl", 1);
    assert.deepEqual(rows, []);
  },
};

for (const [what, grow] of Object.entries(GROWTH)) {
  test(`each of ${what} costs the same when there are ten times as many`, async () => {
    const costs = [];
    for (const size of [120, 1200]) {
      const { cost, intercept } = meter();
      await playOnce(async (stage) => {
        register();
        const settings = { storageProvider: { maxQueuePollingInterval: "00:00:00.2" } };
        await grow(stage, await stage.start(settings, { intercept }), size);
      });
      costs.push({ bytes: cost.bytes / size, requests: cost.requests / size });
    }
    const [small, large] = costs;
    assert.ok(
      large.bytes < 1.4 * small.bytes && large.requests < 1.4 * small.requests,
      JSON.stringify(costs),
    );
  });
}

story("one sender's signals need no row but the entity's own", async (stage) => {
  const keys = new Set();
  const intercept = ({ resource, operation, args }, perform) => {
    if (resource.endsWith("History") && operation === "get" && args[0] === ACCOUNT_ID) keys.add(args[1]);
    return perform();
  };
  const worker = await stage.start({}, { intercept });
  for (const _ of range(200)) await credit(1)(worker);
  await drained(stage);
  assert.deepEqual([await worker.state(ACCOUNT), [...keys], await markRows(worker)], [200, ["sentinel"], []]);
});

storageScenario("a repeat is known after its mark has left the ledger", async (stage) => {
  register();
  const worker = await stage.start();
  const hasBalance = (balance) => stage.until(async () => (await worker.state(ACCOUNT)) >= balance);
  const repeat = await copyOf(stage, credit(1000));
  await signalFromMany(worker, 70, 1).then(() => hasBalance(1070));
  await credit(1)(worker).then(() => hasBalance(1071));
  assert.notDeepEqual(await markRows(worker), []);
  await repeat();
  await credit(1)(repeat.process).then(() => hasBalance(1072));
  assert.equal(await worker.state(ACCOUNT), 1072);
});

story("a signal applies once although its sender died and was rolled back for 45 minutes", async (stage) => {
  app.orchestration("pay", function* ({ df }) {
    df.signalEntity(ACCOUNT, "add", 100);
    yield df.callActivity("note", "paid");
  });
  const intercept = async (request, perform, process) => {
    const answer = await perform();
    if (is.controlSend(request) && atob(request.args[0]).includes(ACCOUNT_ID)) process.kill();
    return answer;
  };
  const dying = await stage.start({ defaultVersion: "2.0" }, { intercept });
  void dying.client.startNew("pay", { instanceId: "pay" });
  await stage.until(() => !dying.isAlive);
  const repeats = stage.messages().filter(({ text }) => atob(text).includes(ACCOUNT_ID));

  const rolledBack = await stage.start({ defaultVersion: "1.0" });
  for (const _ of range(45)) await credit(0)(rolledBack).then(() => stage.sleep(MINUTE));
  await rolledBack.stop();
  const worker = await stage.start({ defaultVersion: "2.0" });
  await worker.reach("pay", "Completed");
  await worker.hub.queues.sendTo(ACCOUNT_ID, JSON.parse(atob(repeats[0].text)).body.messages);
  await drained(stage);
  assert.deepEqual([await worker.state(ACCOUNT), await worker.problems()], [100, []]);
});

story("parked messages wait no longer than the window for one that was lost", async (stage) => {
  const worker = await stage.start({ entityMessageReorderWindowInMinutes: 2 });
  const { process } = await copyOf(stage, credit(1000), { holdsBack: true });
  for (const _ of range(4))
    await Promise.all(range(40).map(() => credit(1)(process))).then(() => stage.sleep(5 * SECOND));
  assert.notDeepEqual(await markRows(worker), []);
  await stage.until(() => worker.state(ACCOUNT), 4 * MINUTE).then(() => drained(stage));
  assert.deepEqual([await worker.state(ACCOUNT), await markRows(worker)], [160, []]);
});

story("parked messages that were deleted are reported, and hold nothing up for ever", async (stage) => {
  const worker = await stage.start({ entityMessageReorderWindowInMinutes: 1 });
  const sendFirst = await copyOf(stage, credit(1000), { holdsBack: true });
  for (const count of [80, 1]) {
    await Promise.all(range(count).map(() => credit(1)(sendFirst.process)));
    await stage.sleep(5 * SECOND);
  }
  const table = stage.storage.table(worker.hub.names.historyTable);
  for (const { key } of await markRows(worker)) await table.delete(ACCOUNT_ID, `side-${key}`);
  await sendFirst().then(() => drained(stage));
  assert.equal(await worker.state(ACCOUNT), 1001);
  assert.match((await worker.problems())[0].cause, /waited at '@account@a' for an earlier one were deleted/);
});

story("a worker with an old ledger does not judge by a later commit's mark", async (stage) => {
  const worker = await stage.start();
  const shelveAll = async () => {
    for (const _ of range(3)) await signalFromMany(worker, 50).then(() => drained(stage));
  };
  await shelveAll();
  const stale = new StoredInstance(worker.hub, emptyHead(ACCOUNT_ID));
  await stale.read();
  const request = { op: "add", signal: true, input: "1", id: "" };
  const messages = [{ kind: "request", stamp: { from: "slow", seq: 1 }, request }];
  await worker.hub.queues.sendTo(ACCOUNT_ID, messages);
  await shelveAll();
  await assert.rejects(stale.readFor([{ messages }]), { fault: "conflict" });
});

story("marks go after weeks of work, and only what they could have shown is set aside", async (stage) => {
  const deliverAt = new Date(stage.clock.now() + 20 * DAY);
  const sendScheduled = await copyOf(stage, credit(1, { deliverAt }), { holdsBack: true });
  const repeat = await copyOf(stage, credit(100));
  const rowCounts = [];
  for (const day of range(24)) {
    const worker = await onDay(stage, day, async (each) => {
      await signalFromMany(each, 40);
      if (day === 7) await repeat();
    });
    rowCounts.push((await markRows(worker)).length);
    if (day === 7) assert.deepEqual([await worker.state(ACCOUNT), await readProblems(worker.hub)], [100, []]);
  }
  assert.ok(Math.max(...rowCounts) <= 17 * 40, rowCounts.join());

  const worker = await onDay(stage, 24, () => Promise.all([repeat(), sendScheduled()]));
  assert.equal(await worker.state(ACCOUNT), 101);
  assert.equal(stage.messages(/unreadable/).length, 1);
  const [{ cause }] = await worker.problems();
  assert.match(cause, /'@account@a' is older than the record of what that has applied/);
});

story("a hub that was off for a month applies what waited, and knows its repeats", async (stage) => {
  const sendWaiting = await copyOf(stage, credit(1), { holdsBack: true });
  const repeat = await copyOf(stage, credit(100));
  const other = new EntityId("account", "new");
  const sendToNew = await copyOf(stage, ({ client }) => client.signalEntity(other, "add", 5), {
    holdsBack: true,
  });
  const purged = new EntityId("account", "purged");
  await onDay(stage, 0, async (worker) => {
    for (const _ of range(3)) await signalFromMany(worker, 50).then(() => drained(stage));
    await worker.client.signalEntity(purged, "add", 1).then(() => drained(stage));
    await worker.client.purgeInstanceHistory("@account@purged");
  });
  const worker = await onDay(stage, 30, async (each) => {
    await tidy(each);
    for (const _ of range(3)) await signalFromMany(each, 50).then(() => drained(stage));
    await Promise.all([sendWaiting(), repeat(), sendToNew()]);
  });
  assert.deepEqual([await worker.state(ACCOUNT), await worker.state(other)], [101, 5]);
  assert.deepEqual(await readProblems(worker.hub), []);
});

test("a repeat does not bring back a purged entity or child, even once they are forgotten", () =>
  playOnce(async (stage) => {
    const started = register();
    const repeatSignal = await copyOf(stage, credit(100));
    const repeatChild = await copyOf(
      stage,
      async (worker) => {
        await worker.run("parent").then(() => drained(stage));
        for (const id of [ACCOUNT_ID, "the-child"]) await worker.client.purgeInstanceHistory(id);
        await worker.stop();
      },
      { isWorker: true },
    );
    const repeatBoth = () => Promise.all([repeatSignal(), repeatChild()]);
    await onDay(stage, 8, (worker) => tidy(worker).then(repeatBoth));
    assert.deepEqual(stage.messages(/unreadable/), []);

    await onDay(stage, 10, tidy);
    await onDay(stage, 11, credit(1));
    const worker = await onDay(stage, 11, repeatBoth);
    assert.deepEqual([await worker.state(ACCOUNT), started], [1, ["child"]]);
    assert.equal(stage.messages(/unreadable/).length, 2);
  }));

story("an entity of format 1 gains lasting marks, and a ledger that format 1 cannot load", async (stage) => {
  const { hub } = await stage.start({}, { isWorker: false });
  await stage.pretendOldWorker(40 * MINUTE);
  const storedFormat = async () => {
    const sentinel = await stage.storage.table(hub.names.historyTable).get(ACCOUNT_ID, "sentinel");
    return JSON.parse(sentinel.columns.PerdureLedger).format;
  };

  const worker = await stage.start();
  const work = async (minutes) => {
    for (const _ of range(minutes)) await credit(0)(worker).then(() => stage.sleep(MINUTE));
  };
  const repeatForgotten = await copyOf(stage, credit(100));
  await work(35);
  const repeatKept = await copyOf(stage, credit(10));
  assert.equal(await storedFormat(), undefined);
  await work(45);
  assert.equal(await storedFormat(), 2);
  await Promise.all([repeatForgotten(), repeatKept()]).then(() => drained(stage));
  assert.deepEqual([await worker.state(ACCOUNT), stage.messages(/unreadable/).length], [110, 1]);
});

story(
  "a commit stays when one of its last removals finds its row missing, and the retry fails",
  async (stage) => {
    let commitsLeft = Infinity;
    const intercept = (request, perform) =>
      is.commit(request) && --commitsLeft === 0 ? Promise.reject(new Error("Cut off")) : perform();
    const { hub } = await stage.start({}, { isWorker: false, intercept });
    const instance = new StoredInstance(hub, emptyHead(ACCOUNT_ID));
    const commit = (number, sideRows) =>
      instance.commit({ ledger: { ...instance.ledger, commit: number }, events: [], sideRows });
    const keys = range(300).map((number) => `old-${number}`);
    await commit(1, { put: keys.map((key) => ({ key, text: "x" })) });
    await stage.storage.table(hub.names.historyTable).delete(ACCOUNT_ID, "side-old-140");
    commitsLeft = 5;
    await assert.rejects(commit(2, { put: [{ key: "new", text: "x" }], remove: keys }), /Cut off/);
    assert.equal((await hub.history.readHead(ACCOUNT_ID)).ledger.commit, 2);
  },
);

story("a fast clock's forgotten marks cast no doubt on new messages when the format rises", async (stage) => {
  const settings = { entityMessageReorderWindowInMinutes: 10 };
  const fast = await stage.start(settings, { isWorker: false, skewMs: 14 * MINUTE });
  await stage.pretendOldWorker(20 * MINUTE);
  fast.hub.format.version = 1;
  const worker = await stage.start(settings);
  for (const _ of range(45)) {
    await credit(0, { deliverAt: new Date(stage.clock.now() - HOUR) })(fast);
    await credit(1, { deliverAt: new Date(stage.clock.now()) })(worker);
    await stage.sleep(MINUTE);
  }
  assert.deepEqual([worker.hub.format.version, await worker.state(ACCOUNT)], [2, 45]);
});

story("a new run does not wait for what its id's last run was waiting for", async (stage) => {
  app.orchestration("listen", function* ({ df }) {
    yield df.waitForExternalEvent("never");
  });
  const { client, reach } = await stage.start();
  await reach(await client.startNew("listen", { instanceId: "one" }), "Running");
  const raise = (process) => process.client.raiseEvent("one", "noise", 0);
  const { process } = await copyOf(stage, raise, { holdsBack: true });
  for (const count of [80, 1]) {
    await Promise.all(range(count).map(() => raise(process)));
    await stage.sleep(5 * SECOND);
  }
  await client.terminate("one", "enough");
  await reach("one", "Terminated");
  await client.startNew("listen", { instanceId: "one" });
  await stage.sleep(5 * MINUTE);
  assert.doesNotMatch(String((await client.getStatus("one")).waitingFor), /sent before/);
});

story("a tombstone that has outgrown its row keeps one blob", async (stage) => {
  const { hub } = await stage.start({}, { isWorker: false });
  for (const taskId of range(700))
    await leaveTombstone(hub, emptyHead("child"), { parent: { executionId: "e", taskId } });
  assert.equal((await hub.largeValues.list("@notes/")).length, 1);
});
