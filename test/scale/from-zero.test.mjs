import assert from "node:assert/strict";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { Engine } from "#src/hosting/engine";
import { silentLogger } from "#src/system/logger";
import { eventually, launch, REPOSITORY, runPerdure } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { CUSTOM_HANDLER, startFunctionsHost } from "../support/functions-host.mjs";
import { listenToQueue } from "../support/host-triggers.mjs";
import { startScaler } from "../support/stand-in-scaler.mjs";
import { createRealApp } from "./real-app.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

const queues = { batchSize: 2, newBatchThreshold: 1 };

async function startHandler({ root, env }) {
  return startFunctionsHost(root, { env, group: "function:PerdurePump" });
}

/** The stand-in Node worker, fed by the stand-in host's queue listener. */
async function startNodeWorker({ root, env }) {
  const worker = launch(process.execPath, [join(REPOSITORY, "test/support/node-worker.mjs")], {
    cwd: root,
    env,
  });
  const [, origin] = await worker.waitForOutput(/Worker at (\S+)/, 60_000);
  const functions = await (await fetch(`${origin}/functions`)).json();
  const [trigger] = Object.values(functions.find(({ name }) => name === "PerdurePump").bindings);
  const activity = { running: 0, lastActiveAt: Date.now() };
  const killed = new AbortController();
  const context = {
    env,
    options: queues,
    pollingMs: 100,
    hideSeconds: 600,
    draining: killed.signal,
    killed: killed.signal,
  };
  const listening = listenToQueue(trigger, context, async (text) => {
    activity.running++;
    try {
      const reply = await fetch(`${origin}/invoke/PerdurePump`, {
        method: "POST",
        body: JSON.stringify({ string: text }),
      });
      return !(await reply.json()).error;
    } catch {
      // The instance was killed during the invocation.
      return false;
    } finally {
      activity.running--;
      activity.lastActiveAt = Date.now();
    }
  });
  async function kill() {
    killed.abort();
    await Promise.all([worker.stop("SIGKILL"), listening]);
  }
  return { activity, kill };
}

async function deploy(context, startInstance) {
  const isHandler = startInstance === startHandler;
  const app = await createRealApp(azurite, {
    hostJson: { extensions: { queues }, ...(isHandler && { customHandler: CUSTOM_HANDLER }) },
    durableTask: {
      maxConcurrentActivityFunctions: 2,
      storageProvider: { partitionCount: 1 },
      perdure: { workerMode: "onDemand" },
    },
  });
  if (isHandler) assert.equal((await runPerdure(app.root, ["build"], app.env)).code, 0);
  const scaler = startScaler({
    wakeQueue: app.hub.storage.queue(app.hub.names.wakeQueue),
    hostQueues: app.hub.settings.hostQueues,
    startInstance: () => startInstance(app),
  });
  context.after(() => scaler.stop());
  return { app, scaler };
}

describe("from zero instances", { concurrency: true }, () => {
  const ways = { "as a custom handler": startHandler, "under the Node worker": startNodeWorker };
  for (const [way, startInstance] of Object.entries(ways)) {
    test(`${way}, a start runs and a timer fires with no instance running`, async (context) => {
      const { app, scaler } = await deploy(context, startInstance);
      await app.start("a", [{ work: 0 }, { sleep: 12_000 }, { work: 0 }]);
      await eventually(() => scaler.counts.instances === 1 && scaler.instances.size === 0, 60_000);
      assert.equal(app.runs().length, 1);
      await app.reaches("a", "Completed");
      const [first, second] = app.runs();
      assert.notEqual(first.pid, second.pid);
      assert.ok(second.at - first.at >= 11_900);
    });
  }

  test("a backlog of slow activities brings more instances, which then go away", async (context) => {
    const { app, scaler } = await deploy(context, startHandler);
    await app.start("a", [{ work: 2000, times: 24 }]);
    await app.reaches("a", "Completed");
    assert.ok(new Set(app.runs().map(({ pid }) => pid)).size > 1);
    assert.equal(app.runs().length, 24);
    await eventually(() => scaler.instances.size === 0);
  });
});

test("a wake that reaches a stopping process is passed on, not failed", async () => {
  const { hub, env } = await createRealApp(azurite, { durableTask: { perdure: { workerMode: "onDemand" } } });
  const engine = new Engine({ settings: hub.settings, env, logger: silentLogger, program: {} });
  const runner = await engine.start();
  await engine.stop();
  await runner.pump("work");
  assert.equal(await hub.storage.queue(hub.names.wakeQueue).length(), 1);
});
