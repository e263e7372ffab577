// What a real worker asks of Azurite, 20 ms away: node test/scale/measure-traffic.mjs [stop] [burst] [speed]
import { setTimeout as delay } from "node:timers/promises";
import pLimit from "p-limit";
import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { eventually, startApp } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { startStorageProxy } from "../support/storage-proxy.mjs";
import { createRealApp, realSystem } from "./real-app.mjs";

const idsOf = (length) => Array.from({ length }, (_, index) => `order-${index}`);
const secondsSince = (time) => (Date.now() - time) / 1000;
const startAll = (app, ids, steps) => pLimit(20).map(ids, (id) => app.start(id, steps));

async function completion(app, ids) {
  for (const id of ids) {
    while ((await app.hub.instances.get(id)).status !== "Completed") await delay(100);
  }
}

const measurements = {
  /** A worker is stopped while it holds 600 messages. */
  async stop({ createApp, startWorker, proxy }) {
    const app = await createApp({
      maxConcurrentActivityFunctions: 600,
      storageProvider: { controlQueueVisibilityTimeout: "00:10:00" },
      perdure: { shutdownTimeout: "00:00:05" },
    });
    await startAll(app, idsOf(600), [{ work: 600_000 }]);
    const worker = await startWorker(app);
    await eventually(() => delay(500).then(() => app.runs().length >= 600), 300_000);
    const running = proxy.peaks;
    proxy.resetCounts();
    const stoppedAt = Date.now();
    await worker.stop();
    return { running, stopping: proxy.peaks, seconds: secondsSince(stoppedAt), requests: proxy.counts };
  },

  /** Storage refuses everything for 15 s, while 80 workflows run and a client starts another. */
  async burst({ createApp, startWorker, proxy }) {
    const app = await createApp({ maxConcurrentActivityFunctions: 200 });
    const { settings } = app.hub;
    const hub = await openHub({
      settings,
      system: realSystem,
      storage: createAzureStorage(proxy.connection),
    });
    const ids = idsOf(80);
    await startAll(app, ids, [{ work: 10_000 }, { work: 10 }]);
    await startWorker(app);
    await eventually(() => app.runs().length >= ids.length, 120_000);
    proxy.resetCounts();
    proxy.fault = () => ({ status: 503, code: "ServerBusy" });
    const burstAt = Date.now();
    const start = new HubClient(hub).start({ name: "steps", input: "[]" }).then(
      () => `succeeds after ${secondsSince(burstAt)} s`,
      () => `fails after ${secondsSince(burstAt)} s`,
    );
    await delay(15_000);
    proxy.fault = undefined;
    const [refused, endedAt] = [proxy.total(), Date.now()];
    await completion(app, ids);
    const repeatedActivities = app.runs().length - 2 * ids.length;
    return { refused, start: await start, repeatedActivities, secondsToFinish: secondsSince(endedAt) };
  },

  /** A worker finds 200 workflows of three steps waiting. */
  async speed({ createApp, startWorker, proxy }) {
    const app = await createApp({ maxConcurrentActivityFunctions: 200 });
    const ids = idsOf(200);
    await startAll(app, ids, [{ work: 0 }, { work: 0 }, { work: 0 }]);
    await startWorker(app);
    const startedAt = Date.now();
    await completion(app, ids);
    return { seconds: secondsSince(startedAt), requests: proxy.total(), peaks: proxy.peaks };
  },
};

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(measurements)) {
  const azurite = await startAzurite({ tuned: true });
  const proxy = await startStorageProxy(azurite, { latencyMs: 20 });
  let worker;
  const result = await measurements[name]({
    proxy,
    createApp: (durableTask) => createRealApp(azurite, { durableTask }),
    startWorker: async ({ root, env }) =>
      (worker = await startApp(root, {
        connectionString: proxy.connectionString,
        env: { RUN_LOG: env.RUN_LOG },
      })),
  });
  console.log(name, JSON.stringify(result));
  await worker.stop("SIGKILL");
  await Promise.all([proxy.stop(), azurite.stop()]);
}
