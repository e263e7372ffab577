// Azurite stops answering long before it holds the 100,000 rows of a wide fan-out. Here the app is still a process
// of its own, in real time, and its storage is in the memory of the parent process, 10 ms away.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { HubClient } from "#src/client/hub-client";
import { DurableClient } from "#src/client/durable-client";
import { createProgram } from "#src/hosting/program/create-program";
import { openHub } from "#src/store/open-hub";
import { durableFunctions } from "#src/registration/registry";
import { StorageError } from "#src/storage/errors";
import { interceptStorage } from "#src/storage/intercept";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { createRunner } from "#src/runner/runner";
import { settingsFrom } from "../support/virtual-process.mjs";

const LATENCY_MS = 10;
const THIS_FILE = fileURLToPath(import.meta.url);
const settings = settingsFrom({
  useAppLease: false,
  storageProvider: { maxQueuePollingInterval: "00:00:00.5" },
});
const system = {
  clock: systemClock,
  random: systemRandom,
  logger: { ...silentLogger, warn: console.warn, error: console.error },
};

export async function withMemorySite(check) {
  const storage = createMemoryStorage(system);
  const hubClient = new HubClient(await openHub({ settings, system, storage }));
  const client = new DurableClient({
    hub: settings,
    clock: systemClock,
    open: async () => hubClient,
    links: { baseUrl: "http://127.0.0.1" },
  });
  const result = (id) => client.waitForResult(id, { timeoutInMilliseconds: 300_000 });
  const children = [];

  async function start({ heapMegabytes }) {
    const child = fork(THIS_FILE, {
      execArgv: [`--max-old-space-size=${heapMegabytes}`],
      serialization: "advanced",
    });
    const app = {
      historyQueries: 0,
      isRunning: () => child.connected,
      stop: () => (child.send("stop"), once(child, "exit")),
    };
    children.push(child);
    child.on("message", async ({ id, request: { service, resource, operation, args } }) => {
      if (resource.endsWith("History") && operation === "query") app.historyQueries++;
      await delay(LATENCY_MS);
      const target = storage[service === "blob" ? "container" : service](resource);
      const reply = await target[operation](...args).then(
        (answer) => ({ answer }),
        ({ fault, message }) => ({ fault, message }),
      );
      child.send({ id, ...reply }, () => {});
    });
    await once(child, "message");
    return app;
  }

  try {
    await check({
      client,
      start,
      result,
      run: async (name, input) => result(await client.startNew(name, { input })),
    });
  } finally {
    for (const child of children) child.kill("SIGKILL");
  }
}

async function runApp() {
  await import("./app.mjs");
  const waiting = new Map();
  let lastId = 0;
  const storage = interceptStorage(createMemoryStorage(system), async (request) => {
    const id = ++lastId;
    process.send({ id, request });
    const { answer, fault, message } = await new Promise((resolve) => waiting.set(id, resolve));
    waiting.delete(id);
    if (message !== undefined) throw new StorageError(fault, message);
    return answer;
  });
  process.on("disconnect", () => process.exit());
  process.on("message", (reply) =>
    reply === "stop" ? runner.stop().then(() => process.exit()) : waiting.get(reply.id)(reply),
  );
  const hub = await openHub({ settings, system, storage });
  const runner = createRunner({ hub, program: createProgram(durableFunctions, system) });
  await runner.start();
}

if (process.argv[1] === THIS_FILE) await runApp();
