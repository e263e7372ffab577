// Runs one scenario on memory storage, whose cost per request does not grow as Azurite's does, and prints the figures.
// Usage: node in-memory.mjs <scenario> <size>
import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { HubClient } from "#src/client/hub-client";
import { DurableClient } from "#src/client/durable-client";
import { createProgram } from "#src/hosting/program/create-program";
import { openHub } from "#src/store/open-hub";
import { durableFunctions } from "#src/registration/registry";
import { interceptStorage } from "#src/storage/intercept";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { createRunner } from "#src/runner/runner";
import { settingsFrom } from "../../support/virtual-process.mjs";
import { SHARED_SETTINGS } from "../engines.mjs";
import { measure } from "../jobs.mjs";
import { IN_FLIGHT, SCENARIOS } from "../scenarios.mjs";
import { workloads } from "./client-jobs.mjs";

const [name, size] = process.argv.slice(2);
const { warmUpSize, result } = SCENARIOS[name];

let requests = 0;
const settings = settingsFrom(SHARED_SETTINGS);
const system = { clock: systemClock, random: systemRandom, logger: silentLogger };
const storage = interceptStorage(createMemoryStorage(system), (_, perform) => {
  requests++;
  return nextTurn().then(perform);
});
const hub = await openHub({ settings, system, storage });
const program = createProgram(durableFunctions, system);
const hubClient = new HubClient(hub, program);
const client = new DurableClient({
  hub: settings,
  clock: systemClock,
  open: async () => hubClient,
  links: { baseUrl: "http://127.0.0.1" },
});
await createRunner({ hub, program }).start();

async function run(job) {
  requests = 0;
  const figures = await measure(() => workloads[name](client, job));
  assert.equal(figures.result, result(job.size), `${name} gave a wrong result.`);
  return { ...figures, result: undefined, requests };
}

await run({ size: warmUpSize, inFlight: IN_FLIGHT });
const figures = await run({ size: Number(size), inFlight: IN_FLIGHT });
process.stdout.write(JSON.stringify(figures), () => process.exit());
