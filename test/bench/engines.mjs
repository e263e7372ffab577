import { spawn } from "node:child_process";
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { announcedOrigin } from "../peer/announced-origin.mjs";
import { spawnHarness } from "../peer/harness.mjs";
import { CLI, createApp } from "../support/app-process.mjs";

/** The `durableTask` settings of both engines. */
export const SHARED_SETTINGS = {
  hubName: "Bench",
  maxConcurrentActivityFunctions: 100,
  maxConcurrentOrchestratorFunctions: 100,
  maxConcurrentEntityFunctions: 100,
  storageProvider: { partitionCount: 4, maxQueuePollingInterval: "00:00:01" },
};

function spawnNode(args, { connectionString, cwd, style }) {
  return spawn(process.execPath, args, {
    cwd,
    env: { ...process.env, AzureWebJobsStorage: connectionString, ORCHESTRATOR_STYLE: style },
    stdio: ["ignore", "pipe", "inherit"],
  });
}

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

const appFolder = (settings) =>
  createApp([new URL("perdure/driver.mjs", import.meta.url)], {
    hostJson: { functionTimeout: "02:00:00", logging: { logLevel: { default: "Warning" } } },
    durableTask: { ...SHARED_SETTINGS, ...settings },
  });

const launchers = {
  perdure: ({ connectionString, settings, style }) =>
    spawnNode([CLI, "start", "--port", "0"], { connectionString, style, cwd: appFolder(settings) }),
  outsideClient: ({ connectionString }) =>
    spawnNode([pathOf("perdure/outside-client.mjs")], { connectionString, cwd: appFolder() }),
  floor: (options) => spawnNode([pathOf("floor/workloads.mjs")], options),
  microsoft: ({ connectionString }) =>
    spawnHarness("bench", {
      connectionString,
      durableTask: {
        ...SHARED_SETTINGS,
        extendedSessionsEnabled: true,
        extendedSessionIdleTimeoutInSeconds: 30,
        storageProvider: { ...SHARED_SETTINGS.storageProvider, controlQueueBufferThreshold: 1000 },
        ...JSON.parse(process.env.PEER_SETTINGS ?? "{}"),
      },
    }),
};

const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** Starts an engine in a process of its own. `run(job)` gives what that process measured. */
export async function startEngine(name, options) {
  const startedAt = performance.now();
  const child = launchers[name](options);
  const exited = once(child, "exit");
  running.add(child);
  const origin = await announcedOrigin(child);
  return {
    readyMs: performance.now() - startedAt,
    async run(job) {
      // `fetch` would give up after five minutes.
      const post = request(`${origin}/api/job`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        signal: AbortSignal.timeout(options.timeoutMs),
      });
      const [response] = await once(post.end(JSON.stringify(job)), "response");
      const body = await text(response);
      if (response.statusCode !== 200)
        throw new Error(`${job.workload} failed on ${name}: ${response.statusCode} ${body}`);
      return JSON.parse(body);
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
      running.delete(child);
    },
  };
}
