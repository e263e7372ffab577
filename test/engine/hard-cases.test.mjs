import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { nudge, recoverAll } from "#src/step/outbound";
import { tolerating } from "#src/storage/errors";
import { settleClaims } from "#src/store/child-claims";
import { ClaimedInstance } from "#src/store/claimed-instance";
import { emptyHead } from "#src/store/history-store";
import { failureOf, is, MINUTE, never, outage, range, scenario, SECOND } from "../behaviour/scenario.mjs";

const LARGE = "x".repeat(40_000);
const list = new EntityId("list", "a");

function registerList() {
  app.entity("list", ({ df }) => df.setState([...df.getState(() => []), df.getInput()]));
}

scenario("a worker that rejects queued activities leaves them to one that accepts them", async (stage) => {
  const slow = app.activity("slow", { handler: () => stage.sleep(2 * SECOND) });
  app.orchestration("fan", function* ({ df }) {
    yield df.Task.all(range(40).map(() => slow()));
  });
  const strict = (defaultVersion) => ({
    defaultVersion,
    versionMatchStrategy: "Strict",
    maxConcurrentActivityFunctions: 10,
  });
  const old = await stage.start(strict("1"));
  await stage.start(strict("2"));
  await old.run("fan");
  assert.ok(stage.clock.elapsed() < 2 * MINUTE);
});

scenario("an entity keeps batching after a message that has been delivered often", async (stage) => {
  registerList();
  const { client } = await stage.start({ storageProvider: { partitionCount: 1 } }, { isWorker: false });
  await Promise.all(range(50).map((item) => client.signalEntity(list, "add", item)));
  const queue = stage.storage.queue("testhubname-control-00");
  for (const _ of range(3))
    for (const { id, popReceipt } of await queue.receive(32, 30)) await queue.hide(id, popReceipt, 0);
  let commits = 0;
  const intercept = (request, perform) => (is.commit(request) && commits++, perform());
  const { state } = await stage.start({ storageProvider: { partitionCount: 1 } }, { intercept });
  await stage.until(async () => (await state(list))?.length === 50);
  assert.equal(commits, 1);
});

scenario("a purge spares the input of a start that is about to take the id", async (stage) => {
  app.orchestration("measure", function* ({ df }) {
    return df.getInput().length;
  });
  const worker = await stage.start();
  await worker.run("measure", LARGE, { instanceId: "reused" });
  const intercept = async (request, perform) => (
    is.statusWrite(request) && (await stage.sleep(4 * SECOND)),
    perform()
  );
  const slowClient = await stage.start({}, { isWorker: false, intercept });
  const running = slowClient.run("measure", LARGE, { instanceId: "reused" });
  await stage.sleep(SECOND);
  await worker.client.purgeInstanceHistory("reused");
  assert.equal(await running, LARGE.length);
});

scenario("a refused start leaves no blob behind", async (stage) => {
  app.orchestration("waits", function* ({ df }) {
    yield df.waitForExternalEvent("never");
  });
  const { client, hub } = await stage.start();
  await client.startNew("waits", { instanceId: "taken", input: LARGE });
  await assert.rejects(client.startNew("waits", { instanceId: "taken", input: LARGE }), /already exists/);
  assert.equal((await hub.largeValues.list("taken/instance-")).length, 1);
});

scenario("of two children with one id, the parent hears of both even under AnyState", async (stage) => {
  const child = app.orchestration("child", function* () {
    return "ran";
  });
  app.orchestration("parent", function* ({ df }) {
    const [first, second] = [child(undefined, "twin"), child(undefined, "twin")];
    const error = yield* failureOf(df.Task.all([first, second]));
    return [first.result, error.name];
  });
  const { run } = await stage.start({ overridableExistingInstanceStates: "AnyState" });
  assert.deepEqual(await run("parent"), ["ran", "InstanceExistsError"]);
});

scenario(
  "a repeated start of a purged run sends nothing, though its id has been claimed again",
  async (stage) => {
    registerList();
    app.orchestration("adds", function* ({ df }) {
      df.signalEntity(list, "add", df.getInput());
    });
    const worker = await stage.start();
    let firstStart;
    const intercept = async (request, perform) => {
      if (is.controlSend(request) && firstStart) {
        await stage.storage.queue(firstStart.resource).send(firstStart.args[0]);
        await stage.sleep(10 * SECOND);
      }
      if (is.controlSend(request)) firstStart ??= request;
      return perform();
    };
    const { run, client } = await stage.start({}, { isWorker: false, intercept });
    await run("adds", "first", { instanceId: "reused" });
    await client.purgeInstanceHistory("reused");
    await run("adds", "second", { instanceId: "reused" });
    await stage.sleep(MINUTE);
    assert.deepEqual(await worker.state(list), ["first", "second"]);
  },
);

scenario("mail behind a slow entity does not hold up the rest of its partition", async (stage) => {
  app.entity("list", async ({ df }) => {
    if (df.getInput() === 0) await stage.sleep(2 * MINUTE);
    df.setState([...df.getState(() => []), df.getInput()]);
  });
  app.orchestration("quick", function* () {});
  const { client, run, state } = await stage.start({
    storageProvider: { partitionCount: 1, controlQueueBatchSize: 4, controlQueueBufferThreshold: 8 },
  });
  for (const item of range(20)) await client.signalEntity(list, "add", item);
  await run("quick");
  assert.ok(stage.clock.elapsed() < MINUTE);
  await stage.until(async () => (await state(list))?.length === 20);
  assert.deepEqual(await state(list), range(20));
});

scenario("a wide fan-out gets through storage that fails every few hundred sends", async (stage) => {
  app.entity("cell", ({ df }) => df.setState(df.getState(() => 0) + 1));
  const cells = range(600).map((key) => new EntityId("cell", `${key}`));
  app.orchestration("wide", function* ({ df }) {
    for (const cell of cells) df.signalEntity(cell, "add");
  });
  let sends = 0;
  const intercept = (request, perform) =>
    is.controlSend(request) && ++sends % 400 === 0 ? Promise.reject(outage()) : perform();
  const { run, state } = await stage.start({}, { intercept });
  await run("wide");
  await stage.sleep(20 * SECOND);
  assert.deepEqual(
    await Promise.all(cells.map(state)),
    cells.map(() => 1),
  );
});

for (const laterCalls of [1, 2]) {
  scenario(`a worker that is ${laterCalls} runs behind does not start a child again`, async (stage) => {
    const child = app.orchestration("child", function* () {});
    app.orchestration("parent", function* ({ df }) {
      yield child(null, "kid");
      for (const _ of range(laterCalls)) {
        yield df.waitForExternalEvent("again");
        yield child(null, "kid");
      }
    });
    const { client, hub, reach } = await stage.start();
    await client.startNew("parent", { instanceId: "p" });
    await reach("kid", "Completed");
    const behind = new ClaimedInstance(hub, emptyHead("kid"));
    await behind.read();
    // As if it had stalled before it could publish the first run's end.
    behind.record = { ...behind.record, commit: 0 };

    await client.raiseEvent("p", "again");
    const { parent } = await stage.until(async () => {
      const record = await hub.instances.get("kid");
      return record.generation === 1 && record;
    });
    if (laterCalls > 1) await client.raiseEvent("p", "again");
    await reach("p", "Completed");
    await reach("kid", "Completed");

    const before = await hub.instances.get("kid");
    const inbound = [{ messages: [{ kind: "startChild", parent, name: "child" }] }];
    await tolerating(settleClaims(hub, behind, inbound), "conflict");
    assert.deepEqual(await hub.instances.get("kid"), before);
  });
}

scenario(
  "a first commit that lands after the purge of its ledger's blob leaves the id free",
  async (stage) => {
    app.orchestration("carrier", function* ({ df }) {
      return df.getInput() ? "done" : df.continueAsNew(LARGE);
    });
    let land;
    const intercept = (request, perform) => {
      if (land || !request.resource.endsWith("History") || request.operation !== "write") return perform();
      land = perform;
      return Promise.reject(outage());
    };
    const { client, reach, hub } = await stage.start({}, { intercept });
    await client.startNew("carrier", { instanceId: "a" });
    await reach("a", "Completed");
    await stage.sleep(MINUTE);
    await client.purgeInstanceHistory("a");
    await land();
    await assert.rejects(hub.history.readHead("a"), /PerdureLedger.* is missing/);

    await client.startNew("carrier", { instanceId: "a" });
    assert.equal((await reach("a", "Completed")).output, "done");
  },
);

scenario(
  "a worker that finds the history replaced while it writes the status reads it again",
  async (stage) => {
    stage.isChaotic = true;
    registerList();
    const dieAtStatus = (request, perform, process) =>
      is.statusWrite(request) ? (process.kill(), never()) : perform();
    const { client, state } = await stage.start({}, { isWorker: false });
    const first = await stage.start({}, { intercept: dieAtStatus });
    await client.signalEntity(list, "add", 1);
    await stage.until(() => !first.isAlive);

    // The next worker recovers the anchor, and stalls as it reads the state for the status.
    let hasCommitted = false;
    let resume;
    let stall = Promise.resolve();
    const intercept = async ({ resource, operation, writes }, perform) => {
      const isHistory = resource.endsWith("History");
      hasCommitted ||= isHistory && writes;
      if (hasCommitted && !resume && isHistory && operation === "query")
        stall = new Promise((resolve) => (resume = resolve));
      await stall;
      return perform();
    };
    await stage.start({}, { intercept });
    await stage.until(() => resume, 20 * MINUTE);
    await client.signalEntity(list, "add", 2);
    const third = await stage.start({}, { intercept: dieAtStatus });
    await stage.until(() => !third.isAlive, 20 * MINUTE);

    resume();
    assert.deepEqual(await stage.until(() => state(list), 7 * MINUTE), [1, 2]);
  },
);

scenario("a recovery does not repeat a task whose outcome a suspended run has yet to see", async (stage) => {
  let runs = 0;
  const charge = app.activity("charge", { handler: () => (runs++, stage.sleep(2 * SECOND)) });
  app.orchestration("order", function* () {
    yield charge();
  });
  const { client, hub, history, reach } = await stage.start();
  await client.startNew("order", { instanceId: "a" });
  await stage.until(() => runs === 1);
  await client.suspend("a");
  await stage.until(async () => (await history("a")).some(({ type }) => type === "TaskCompleted"));

  await hub.queues.send([recoverAll("a", hub.system)]);
  await stage.sleep(MINUTE);
  await client.resume("a");
  await reach("a", "Completed");
  assert.equal(runs, 1);
});

// A stalled worker may still have the message in hand, and would take it for an anchor that is no longer there.
scenario("a nudge that is deleted along with its run's start is a duplicate from then on", async (stage) => {
  app.orchestration("waiter", async ({ df }) => df.waitForExternalEvent("never"));
  const { client, hub, system, reach } = await stage.start({}, { isWorker: false });
  const id = await client.startNew("waiter");
  const { message } = nudge(id, system, {});
  const { runId } = await hub.instances.get(id);
  const messages = [message, { kind: "start", runId, rewinds: 0 }];
  await hub.queues.sendTo(id, messages);
  let commits = 0;
  const intercept = (request, send) => {
    if (request.writes && request.resource.endsWith("History")) commits++;
    return send();
  };
  await stage.start({}, { intercept });
  await reach(id, "Running");
  await stage.until(() => stage.messages().length === 0);
  await hub.queues.sendTo(id, messages);
  await stage.until(() => stage.messages().length === 0);
  assert.equal(commits, 1);
});
