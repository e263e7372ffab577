import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { announcedOrigin } from "./announced-origin.mjs";

const require = createRequire(import.meta.url);
const folder = fileURLToPath(new URL("harness/", import.meta.url));
export const DOTNET_ENV = { ...process.env, DOTNET_CLI_TELEMETRY_OPTOUT: "1", DOTNET_NOLOGO: "1" };

export const ENGINE = "Microsoft.Azure.WebJobs.Extensions.DurableTask 3.19.0";

export function hasDotnet() {
  return /^[1-9]\d\./m.test(
    spawnSync("dotnet", ["--list-sdks"], { env: DOTNET_ENV, encoding: "utf8" }).stdout ?? "",
  );
}

export const buildHarness = () => buildProject(folder);

export function buildProject(cwd) {
  if (!hasDotnet()) throw new Error("This needs the .NET SDK, version 10 or later, on the PATH.");
  const options = ["--configuration", "Release", "--disable-build-servers", "--verbosity", "quiet"];
  const build = spawnSync("dotnet", ["build", ...options], {
    cwd,
    env: DOTNET_ENV,
    encoding: "utf8",
  });
  if (build.status !== 0) throw new Error(`The harness did not build.\n${build.stdout}${build.stderr}`);
}

/** Runs a command of harness/Program.cs. `durableTask` is as in host.json, and may name the connection `Tracking`. */
export function spawnHarness(
  command,
  { connectionString, trackingConnectionString, durableTask, workerUrl },
) {
  return spawn("dotnet", [`${folder}bin/Release/net10.0/Peer.dll`, command], {
    stdio: ["pipe", "pipe", "inherit"],
    env: {
      ...DOTNET_ENV,
      // Given this variable, the extension takes the machine for a Consumption plan and lowers its limits.
      CONTAINER_NAME: undefined,
      AzureWebJobsStorage: connectionString,
      Tracking: trackingConnectionString,
      DURABLE_TASK: JSON.stringify(durableTask),
      FUNCTIONS_WORKER_RUNTIME: command === "bench" ? "dotnet" : "node",
      WORKER_URL: workerUrl,
    },
  });
}

/** The client of `durable-functions` 3.6, calling the management API at `url`. */
export function sdkClientAt(url) {
  const { DurableClient } = require("durable-functions/lib/src/durableClient/DurableClient");
  return new DurableClient({ rpcBaseUrl: url, creationUrls: {}, managementUrls: {} });
}

/** Gives the JavaScript `client` of a running extension, which has a worker only if given `workerUrl`. */
export async function startMicrosoftHost(options) {
  const child = spawnHarness(options.workerUrl ? "javascript" : "client", options);
  const exit = once(child, "exit");
  const url = `${await announcedOrigin(child)}/durabletask/`;

  async function post(path, body) {
    const response = await fetch(new URL(path, url), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path} gave status ${response.status}.`);
  }

  return {
    client: sdkClientAt(url),
    /** The JavaScript client drops the history from a status, so this asks the HTTP API. */
    async history(instanceId, { showHistoryOutput = false } = {}) {
      const query = new URLSearchParams({ showHistory: true, showHistoryOutput });
      const response = await fetch(`${url}instances/${encodeURIComponent(instanceId)}?${query}`);
      return (await response.json()).historyEvents;
    },
    scheduleSignal: (signal) => post("/scheduled-signal", signal),
    startTagged: (start) => post("/tagged-start", start),
    async stop() {
      child.stdin.end();
      await exit;
    },
  };
}
