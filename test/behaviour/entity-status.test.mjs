import assert from "node:assert/strict";
import { test } from "node:test";
import { app, EntityId } from "perdure";
import { z } from "zod";
import { DAY, failureOf, playOnce, SECOND, storageScenario } from "./scenario.mjs";

const once = (name, body) => test(name, () => playOnce(body, 30 * DAY));
const account = (key) => new EntityId("account", key);

function register() {
  app.entity("account", {
    initialState: 0,
    operations: {
      deposit: { input: z.number().positive(), handler: (entity, amount) => (entity.state += amount) },
      fail(_, message) {
        throw new RangeError(message);
      },
    },
  });
  app.orchestration("hold", function* ({ df }) {
    yield df.lock(...df.getInput().map(account));
    df.setCustomStatus("holding");
    yield df.waitForExternalEvent("go");
  });
  app.orchestration("call", function* ({ df }) {
    yield* failureOf(df.callEntity(account(df.getInput()), "fail", "No."));
  });
}

const listed = async ({ client }, options) => (await client.listEntities(options)).items;
const keysOf = async (process, options) =>
  (await listed(process, options)).map(({ entityId }) => entityId.key);
const failureAt = async (process, keyPrefix) =>
  (await listed(process, { name: "account", keyPrefix, includeStateless: true }))[0]?.lastFailure;

storageScenario("entities are found by key and by lock, with or without a state", async (stage) => {
  register();
  const worker = await stage.start();
  const { client, get } = worker;
  for (const key of ["a'1", "a'2", "A'3", "b"]) await client.signalEntity(account(key), "deposit", 1);
  await client.startNew("hold", { instanceId: "first", input: ["b", "new"] });
  await stage.until(async () => (await client.getStatus("first")).customStatus === "holding");
  await client.signalEntity(account("new"), "deposit", 5);
  await stage.until(async () => (await listed(worker, { locked: true }))[1]?.queuedOperations === 1);
  await stage.until(async () => (await keysOf(worker)).length === 4);

  assert.deepEqual(await keysOf(worker, { name: "Account", keyPrefix: "a'" }), ["a'1", "a'2"]);
  assert.deepEqual(await keysOf(worker, { locked: true }), ["b", "new"]);
  assert.deepEqual(await keysOf(worker, { locked: false }), ["A'3", "a'1", "a'2"]);
  assert.deepEqual(await keysOf(worker), ["A'3", "a'1", "a'2", "b"]);
  await assert.rejects(client.listEntities({ keyPrefix: "a" }), /needs the entity's name/);

  assert.equal((await client.readEntityState(account("new"))).entityExists, false);
  assert.equal((await get("entities/account/new?showDetails=true")).status, 404);
  assert.equal((await get("entities/account/never?showDetails=true&includeStateless=true")).status, 404);
  const stateless = await (await get("entities/account/new?showDetails=true&includeStateless=true")).json();
  assert.deepEqual(stateless.details, { exists: false, lockedBy: "first", queuedOperations: 1 });
  const found = await get("entities/account?keyPrefix=n&locked=true&showDetails=true");
  assert.deepEqual(await found.json(), [stateless]);

  await client.startNew("hold", { instanceId: "second", input: ["b", "a'1"] });
  assert.deepEqual((await worker.reach("second", "Running")).waitingFor, [
    `locks on entities "@account@a'1", "@account@b" (it may hold some already)`,
  ]);
});

storageScenario("an entity shows its last failed operation", async (stage) => {
  register();
  const worker = await stage.start();
  // It lacks the code, and so refuses nothing.
  const { client, get } = await stage.start({}, { isWorker: false });
  const before = stage.clock.now();
  await client.signalEntity(account("schema"), "deposit", -1);
  await client.signalEntity(account("unknown"), "depossit", 1);
  await client.signalEntity(account("long"), "fail", `https://pay.test/?sig=hunter2 ${"x".repeat(100_000)}`);
  await worker.run("call", "called");
  const failure = (key) => stage.until(() => failureAt(worker, key));

  assert.match((await failure("schema")).errorMessage, /does not match its schema/);
  const unknown = await failure("unknown");
  assert.deepEqual(
    [unknown.operation, unknown.errorType, unknown.isSignal],
    ["depossit", "UnknownOperationError", true],
  );
  assert.ok(unknown.time >= before && unknown.time <= stage.clock.now());
  assert.match((await failure("long")).errorMessage, /^https:\/\/pay.test\/\?sig=\[redacted\] x{400,500}… /);
  assert.equal((await failure("called")).isSignal, false);
  assert.deepEqual(await keysOf(worker), []);

  await client.signalEntity(account("unknown"), "deposit", 1);
  await stage.until(() => worker.state(account("unknown")));
  const { details } = await (await get("entities/account/unknown?showDetails=true")).json();
  assert.deepEqual(details.lastFailure, { ...unknown, time: unknown.time.toISOString() });

  await client.purgeInstanceHistory("@account@unknown");
  await client.signalEntity(account("unknown"), "deposit", 2);
  await stage.until(async () => (await worker.state(account("unknown"))) === 2);
  assert.equal(await failureAt(worker, "unknown"), undefined);
});

once("an operation that fails costs no more writes than one that succeeds", async (stage) => {
  register();
  let writes = 0;
  const intercept = (request, perform) => {
    if (/(History|Instances) (write|transact)$/.test(`${request.resource} ${request.operation}`)) writes++;
    return perform();
  };
  const { client } = await stage.start({}, { intercept });
  for (const [operation, input] of [
    ["deposit", 1],
    ["fail", "No."],
    ["deposit", 1],
  ]) {
    writes = 0;
    await client.signalEntity(account("a"), operation, input);
    await stage.sleep(10 * SECOND);
    assert.equal(writes, 2, operation);
  }
});

once("an entity that has nothing but a failure is purged after a week", async (stage) => {
  register();
  const worker = await stage.start();
  await worker.client.signalEntity(account("kept"), "deposit", 1);
  for (const key of ["kept", "typo"]) await worker.client.signalEntity(account(key), "fail", "No.");
  await stage.sleep(10 * SECOND);
  await worker.stop();
  const rows = () => JSON.stringify(stage.storage.dump().tables);
  async function sweepAfter(ms) {
    await stage.sleep(ms);
    const sweeper = await stage.start();
    await sweeper.sweep();
    await sweeper.stop();
  }

  await sweepAfter(6 * DAY);
  assert.deepEqual(await keysOf(worker, { includeStateless: true }), ["kept", "typo"]);
  await stage.sleep(DAY);
  assert.deepEqual(await keysOf(worker, { includeStateless: true }), ["kept"]);
  for (const days of [0, 8, 2]) await sweepAfter(days * DAY);
  assert.ok(!rows().includes("@account@typo"));
  assert.equal(await worker.state(account("kept")), 1);
  assert.equal((await failureAt(worker, "kept")).errorMessage, "No.");
});
