import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { QueueServiceClient } from "@azure/storage-queue";
import { createApp, launch, REPOSITORY, runPerdure } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { CUSTOM_HANDLER, readFunctions } from "../support/functions-host.mjs";

/** The first registers its functions before Perdure is imported. */
const FILES = ["test/hosting/apps/plain.cjs", "test/hosting/apps/durable.cjs"];

const azurite = await startAzurite();
after(() => azurite.stop());

async function startWorker(t, root) {
  const env = { AzureWebJobsStorage: azurite.connectionString };
  const worker = launch(process.execPath, [join(REPOSITORY, "test/support/node-worker.mjs")], {
    cwd: root,
    env,
  });
  t.after(() => worker.stop("SIGKILL"));
  const [, origin] = await worker.waitForOutput(/Worker at (\S+)/);
  const functions = await (await fetch(`${origin}/functions`)).json();
  const invoke = async (name, data) =>
    (await fetch(`${origin}/invoke/${name}`, { method: "POST", body: JSON.stringify(data) })).json();
  return { ...worker, functions, invoke };
}

test("the host hears of nothing durable, while the engine runs between the app's hooks", async (t) => {
  const worker = await startWorker(t, createApp(FILES));
  const types = worker.functions.flatMap(({ bindings }) => Object.values(bindings).map(({ type }) => type));
  assert.deepEqual(
    types.filter((type) => /durable|orchestration|activity|entity/i.test(type)),
    [],
  );
  assert.deepEqual(
    worker.functions.map(({ name }) => name).filter((name) => name.startsWith("Perdure")),
    ["PerdureManagement"],
  );

  const body = { string: JSON.stringify({ activity: "hooked", input: "text" }) };
  const answer = await worker.invoke("callActivity", {
    http: { method: "POST", url: "https://shop.example/api/a", body },
  });
  assert.deepEqual(answer, { status: 200, body: '{"result":"text before prepared after"}' });
  const refused = await worker.invoke("startPicky", {
    http: { method: "POST", url: "https://shop.example/api/a" },
  });
  assert.deepEqual(
    [refused.status, JSON.parse(refused.body).issues],
    [400, [{ message: "Not this.", path: ["total"] }]],
  );

  const url = "https://shop.example/api/durabletask/instances";
  assert.equal((await worker.invoke("PerdureManagement", { http: { method: "GET", url } })).status, 401);
  const { code, output } = await worker.stop();
  assert.equal(code, 0);
  assert.match(output, /terminate hook ran/);
});

test("on demand, the host is also given the pump and the sweep", async (t) => {
  const root = createApp(FILES, {
    durableTask: { hubName: "OnDemand", perdure: { workerMode: "onDemand" } },
  });
  const { functions } = await startWorker(t, root);
  assert.equal(functions.find(({ name }) => name === "PerdurePump").bindings.wake.queueName, "ondemand-wake");
  const rescue = functions.find(({ name }) => name === "PerdureRescue");
  assert.equal(rescue.bindings.wake.queueName, "ondemand-wake-poison");
  assert.ok(functions.some(({ name }) => name === "PerdureSweep"));
});

test("beside a custom handler, the worker lists the handler's functions and runs no engine", async (t) => {
  const root = createApp(FILES, {
    hostJson: { customHandler: CUSTOM_HANDLER },
    durableTask: { hubName: "Beside" },
  });
  const [worker] = await Promise.all([startWorker(t, root), runPerdure(root, ["build"])]);
  const listed = worker.functions.map(({ name, bindings }) => `${name}: ${Object.keys(bindings).join()}`);
  const built = readFunctions(root).map(
    ({ name, bindings }) => `${name}: ${bindings.map((b) => b.name).join()}`,
  );
  assert.deepEqual(listed.sort(), built.sort());

  await worker.stop();
  const queues = QueueServiceClient.fromConnectionString(azurite.connectionString).listQueues({
    prefix: "beside",
  });
  assert.equal((await queues.next()).done, true);
});
