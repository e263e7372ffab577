import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { symlink } from "node:fs/promises";
import { after, describe, test } from "node:test";
import {
  CLI,
  createApp,
  finalStatus,
  launch,
  REPOSITORY,
  runPerdure,
  startApp,
} from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { azuritePortsAreFree, reserveAzuritePorts } from "../support/ports.mjs";

const FILES = ["test/hosting/apps/durable.cjs"];
const THREE_SECONDS = "00:00:03";
const QUICK_RECOVERY = {
  perdure: { leaseDuration: THREE_SECONDS },
  storageProvider: {
    controlQueueVisibilityTimeout: THREE_SECONDS,
    workItemQueueVisibilityTimeout: THREE_SECONDS,
    maxQueuePollingInterval: "00:00:00.2",
  },
};

const azurite = await startAzurite();
after(() => azurite.stop());

/** Stops the app by `signal` while step 5 of 10 runs, and starts it again. Gives the steps that each process began. */
async function interrupt(root, { signal, holdMs, connectionString }) {
  const first = await startApp(root, { connectionString, env: { HOLD_STEPS: "1" } });
  await fetch(`${first.origin}/api/durabletask/orchestrators/steps/run-1`, {
    method: "POST",
    body: JSON.stringify({ count: 10, holdAt: 5, holdMs }),
  });
  await first.waitForOutput(/began step 5/);
  const ending = await first.stop(signal);

  const second = await startApp(root, { connectionString });
  const status = await finalStatus(`${second.origin}/api/durabletask/instances/run-1`);
  const { output } = await second.stop();
  assert.deepEqual([status.runtimeStatus, status.output], ["Completed", 45]);
  const steps = (text) => [...text.matchAll(/began step (\d+)/g)].map(([, step]) => step).join("");
  return { ending, before: steps(ending.output), after: steps(output) };
}

describe("an app stopped in mid-orchestration", { concurrency: true }, () => {
  const { connectionString } = azurite;

  test("by SIGKILL finishes after a restart, repeating only the step that was running", async () => {
    const root = createApp(FILES, { durableTask: QUICK_RECOVERY });
    const { before, after } = await interrupt(root, { signal: "SIGKILL", holdMs: 60_000, connectionString });
    assert.deepEqual([before, after], ["012345", "56789"]);
  });

  test("by SIGTERM lets the step finish, runs its hooks, and repeats nothing", async () => {
    const { ending, before, after } = await interrupt(createApp(FILES), {
      signal: "SIGTERM",
      holdMs: 500,
      connectionString,
    });
    assert.equal(before + after, "0123456789");
    assert.equal(ending.code, 0);
    assert.match(ending.output, /terminate hook ran/);
  });
});

describe("a worker that starts beside another on the same machine", { concurrency: true }, () => {
  const MINUTE_LEASES = { leaseDuration: "00:01:00" };
  const KEY = "a-key-for-this-test";

  async function ownersAround(signal, { env, storageProvider }) {
    const root = createApp(FILES, { durableTask: { perdure: MINUTE_LEASES, storageProvider } });
    const options = {
      connectionString: azurite.connectionString,
      env: { PERDURE_MANAGEMENT_KEY: KEY, ...env },
    };
    const owners = async ({ origin }) => {
      const health = await (await fetch(`${origin}/api/durabletask/health?code=${KEY}`)).json();
      return health.partitions.map(({ owner }) => owner);
    };
    const first = await startApp(root, options);
    const [firstOwner] = await owners(first);
    if (signal) await first.stop(signal);
    const second = await startApp(root, options);
    const keptByFirst = (await owners(second)).filter((owner) => owner === firstOwner).length;
    return { keptByFirst, first, second };
  }

  for (const useTablePartitionManagement of [true, false]) {
    test(`takes a killed one's ${useTablePartitionManagement ? "table" : "blob"} leases at once`, async () => {
      const { keptByFirst, second } = await ownersAround("SIGKILL", {
        storageProvider: { useTablePartitionManagement },
      });
      assert.equal(keptByFirst, 0);
      const url = `${second.origin}/api/durabletask/orchestrators/steps?timeout=20`;
      const response = await fetch(url, { method: "POST", body: JSON.stringify({ count: 3 }) });
      assert.equal(await response.json(), 3);
      assert.match((await second.stop()).output, /Took over from a killed worker/);
    });
  }

  test("leaves a live one its share", async () => {
    const { keptByFirst, first, second } = await ownersAround(undefined, {});
    await Promise.all([first.stop(), second.stop()]);
    assert.ok(keptByFirst >= 2, `It kept ${keptByFirst}.`);
  });

  test("waits for a killed one's leases in production", async () => {
    const { keptByFirst, second } = await ownersAround("SIGKILL", { env: { NODE_ENV: "production" } });
    await second.stop();
    assert.equal(keptByFirst, 4);
  });
});

test("SIGTERM to npm stops the app that its script started", async () => {
  const root = createApp(FILES);
  const scripts = { start: `node "${CLI}" start --port 0` };
  writeFileSync(join(root, "package.json"), JSON.stringify({ main: "index.mjs", scripts }));
  const env = { AzureWebJobsStorage: azurite.connectionString, npm_config_update_notifier: "false" };
  const npm = launch("npm", ["start"], { cwd: root, env });
  await npm.waitForOutput(/Perdure is ready/);
  assert.match((await npm.stop("SIGTERM")).output, /terminate hook ran/);
});

test("development storage starts Azurite, which keeps its data and stops with the app", async (t) => {
  if (!(await reserveAzuritePorts(t))) return t.skip("Something else has Azurite's ports.");
  const root = createApp(FILES);
  const settings =
    '\ufeff{ // saved on Windows\r\n"Values": { "AzureWebJobsStorage": "UseDevelopmentStorage=true" } }';
  writeFileSync(join(root, "local.settings.json"), settings);
  const refused = await runPerdure(root, ["start", "--port", "0"]);
  assert.equal(refused.code, 1);
  assert.match(refused.output, /npm install --save-dev azurite/);

  await symlink(join(REPOSITORY, "node_modules"), join(root, "node_modules"), "junction");
  const { before, after } = await interrupt(root, { signal: "SIGINT", holdMs: 300 });
  assert.equal(before + after, "0123456789");
  assert.ok(existsSync(join(root, ".azurite/.gitignore")));
  assert.ok(await azuritePortsAreFree());
});
