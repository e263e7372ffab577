// The pump against the Functions host's own queue listener and scaler, on Azurite and in real time. Only the
// platform that follows the scaler's votes, and the Node worker, are stand-ins.
import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import pLimit from "p-limit";
import { resolveSettings } from "#src/config/resolve-settings";
import { systemClock } from "#src/system/clock";
import { eventually } from "../../support/app-process.mjs";
import { startAzurite } from "../../support/azurite.mjs";
import { FlexPlatform, PremiumPlatform } from "../../support/flex-platform.mjs";
import { createRealApp } from "../real-app.mjs";
import { buildListener, RealHost, runListener } from "./real-host.mjs";

const RECOVERY_MS = 45_000;
const LONG_MS = 180_000;

buildListener();
const azurite = await startAzurite({ tuned: true });
const storage = { AzureWebJobsStorage: azurite.connectionString };
const scaler = runListener(["scale"], storage);
after(() => {
  scaler.kill();
  return azurite.stop();
});

const inTurn = pLimit(1);
const vote = (queue) =>
  inTurn(() => {
    scaler.send(queue.name);
    return scaler.read();
  });

// Every other test would wait minutes for a scaler that does not run.
assert.equal(await vote({ name: "missing" }), 0);

/** Flex gets the polling interval that the manual advises, and Premium no setting at all. */
async function deploy(context, { sku = "FlexConsumption", durableTask, hostJson, ...options } = {}) {
  const isFlex = sku === "FlexConsumption";
  const queues = isFlex ? { maxPollingInterval: "00:00:02" } : {};
  const app = await createRealApp(azurite, {
    hostJson: { extensionBundle: { id: "Bundle" }, extensions: { queues }, ...hostJson },
    durableTask,
    env: { WEBSITE_SKU: sku },
  });
  const { names, settings } = app.hub;
  const wakeQueue = app.hub.storage.queue(names.wakeQueue);
  const poisonQueue = app.hub.storage.queue(`${names.wakeQueue}-poison`);
  const platform = new (isFlex ? FlexPlatform : PremiumPlatform)({
    app,
    clock: systemClock,
    settings,
    wakeQueue,
    poisonQueue,
    vote,
    Host: RealHost,
    listenerEnv: { AzureWebJobs__extensions__queues__maxPollingInterval: queues.maxPollingInterval },
    maxInstances: 3,
    ...options,
  });
  context.after(() => platform.stop());
  return { app, platform: platform.start(), wakeQueue, poisonQueue };
}

const reachesZero = (platform) => eventually(() => platform.hosts.length === 0, LONG_MS);
const processesOf = (app) => new Set(app.runs().map(({ pid }) => pid)).size;

test("Perdure knows the listener's defaults on each plan", async () => {
  for (const WEBSITE_SKU of ["FlexConsumption", "Dynamic", "ElasticPremium"]) {
    const listener = runListener(["listen"], { ...storage, WEBSITE_SKU });
    const { batchSize, newBatchThreshold } = resolveSettings({ hostJson: {}, env: { WEBSITE_SKU } }).settings
      .hostQueues;
    assert.deepEqual(
      await listener.read().finally(listener.kill),
      { batchSize, newBatchThreshold },
      WEBSITE_SKU,
    );
  }
});

describe("with the real listener and scaler", { concurrency: 3 }, () => {
  test("one start every 10 s keeps its instance, which goes when they end", async (context) => {
    const { app, platform } = await deploy(context);
    for (let index = 0; index < 11; index++) {
      await Promise.all([app.start(`${index}`, [{ work: 0 }]), delay(10_000)]);
    }
    await app.reaches("10", "Completed");
    assert.equal(platform.counts.instances, 1);
    await reachesZero(platform);
  });

  test("a start wakes the app from zero, and so does its timer", async (context) => {
    const { app, platform } = await deploy(context, { scaleInMs: 15_000 });
    await app.start("a", [{ work: 0 }, { sleep: 40_000 }, { work: 0 }]);
    await eventually(() => app.runs().length === 1, LONG_MS);
    await reachesZero(platform);
    assert.equal(app.runs().length, 1);
    await app.reaches("a", "Completed");
    const [first, second] = app.runs();
    assert.ok(second.at - first.at >= 39_900);
    assert.equal(processesOf(app), 2);
  });

  for (const sku of ["FlexConsumption", "ElasticPremium"]) {
    test(`on ${sku}, a backlog brings instances, and scale-in cuts no activity short`, async (context) => {
      const { app, platform } = await deploy(context, {
        sku,
        durableTask: { maxConcurrentActivityFunctions: 2 },
        // A run then passes to a new invocation every 10 s, and a drained one ends within 30 s.
        hostJson: { functionTimeout: "00:05:00" },
      });
      await app.start("a", [{ work: 10_000, times: 18 }]);
      await eventually(() => processesOf(app) > 1, LONG_MS);
      platform.drain(platform.instances[0]);
      await app.reaches("a", "Completed", LONG_MS);
      assert.equal(app.runs().length, 18);
      await eventually(() => platform.instances.length === platform.options.minInstances, LONG_MS);
      assert.equal(platform.counts.failures, 0);
    });
  }

  /** The host that gets a timer's wake has no worker. Resolves once it has poisoned the wake. */
  async function poisonAlarm(context, options) {
    let isBroken = false;
    const startsWithoutWorker = () => isBroken;
    const deployed = await deploy(context, { scaleInMs: 15_000, startsWithoutWorker, ...options });
    const { app, platform, wakeQueue, poisonQueue } = deployed;
    await app.start("a", [{ work: 0 }, { sleep: 35_000 }, { work: 0 }]);
    await eventually(() => app.runs().length === 1, LONG_MS);
    await reachesZero(platform);
    isBroken = true;
    await eventually(() => platform.instances.length === 1, LONG_MS);
    isBroken = false;
    await eventually(
      async () => (await poisonQueue.length()) > 0 && (await wakeQueue.length()) === 0,
      LONG_MS,
    );
    assert.equal(app.runs().length, 1);
    return deployed;
  }

  test("a timer fires though its wake is poisoned by a host that then goes away", async (context) => {
    const { app, platform, poisonQueue } = await poisonAlarm(context);
    platform.kill(platform.instances[0]);
    await app.reaches("a", "Completed", RECOVERY_MS);
    assert.equal(await poisonQueue.length(), 0);
  });

  test("a timer fires though a restarting host fails the rescue too, and hides its message", async (context) => {
    // As on Consumption, where one instance runs every function.
    const { app, platform, poisonQueue } = await poisonAlarm(context, { sharesHosts: true });
    await delay(5000);
    assert.notEqual(await poisonQueue.length(), 0);
    assert.deepEqual(await poisonQueue.peek(1), []);
    await platform.instances[0].startWorker();
    await app.reaches("a", "Completed", RECOVERY_MS);
  });
});
