// Each function here makes one measurement, and gives the figures of each run.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { allRows } from "#src/storage/paging";
import { SHARED_SETTINGS } from "./engines.mjs";
import { repeat } from "./jobs.mjs";
import { IN_FLIGHT, SCENARIOS } from "./scenarios.mjs";

export const SLOW_ACTIVITY_SLOTS = 10;
export const FAILED_IN_LARGE_HUB = 100;

export async function runScenario(rig, { name, engine: engineName, size, delayMs, style }) {
  const { warmUpSize, pauseMs = 0, result, fromOutside } = SCENARIOS[name];
  const worker = await rig.start(engineName, { style });
  const engine = fromOutside ? await rig.start("outsideClient") : worker;
  const measure = (job) =>
    rig.measure(
      engine,
      { workload: fromOutside ?? name, inFlight: IN_FLIGHT, ...job },
      engineName === "floor" ? undefined : result(job.size),
    );
  await measure({ size: warmUpSize, pauseMs: 0 });
  // The warm-up is still deleting its messages.
  await sleep(1000);
  rig.delayRequests(delayMs);
  return measure({ size, pauseMs });
}

/** Runs a script of this folder that prints its figures. */
export async function runScript(file, name, size, timeout) {
  const script = fileURLToPath(new URL(file, import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [script, name, String(size)], {
    timeout,
  });
  return JSON.parse(stdout);
}

/** From the launch of `perdure start`, on a hub that does not exist yet, and the memory it then holds at rest. */
export async function startUp(rig) {
  const engine = await rig.start("perdure");
  await sleep(3000);
  const { peakBytes } = await rig.measure(engine, { workload: "idle", pauseMs: 1000 }, 0);
  return { readyMs: engine.readyMs, idleBytes: peakBytes };
}

/** A fan-out of one-second activities. The first worker also starts it and waits for the result. */
export async function slowActivities(rig, { workers, size }) {
  const settings = { maxConcurrentActivityFunctions: SLOW_ACTIVITY_SLOTS };
  const engines = [];
  while (engines.length < workers) engines.push(await rig.start("perdure", { settings }));
  const measure = (count) =>
    rig.measure(engines[0], { workload: "slowFanOut", size: count }, SCENARIOS.fanOut.result(count));
  await measure(SLOW_ACTIVITY_SLOTS);
  return measure(size);
}

/**
 * Fills a hub once and gives a function that measures it. Running every instance would take hours, so the
 * completed ones are copies of one real Instances row. The failed ones, which are found and purged, all ran.
 */
export async function fillLargeHub(rig, size) {
  const engine = await rig.start("perdure");
  await rig.measure(engine, { workload: "chain", size: 3 }, 3);
  const table = createAzureStorage(rig.connection).table(`${SHARED_SETTINGS.hubName}Instances`);
  const { value: model } = await allRows(table, { where: [] }).next();
  await repeat({ size: size - FAILED_IN_LARGE_HUB - 1, inFlight: 16 }, async () => {
    await table.write(randomUUID().replaceAll("-", ""), {
      kind: "insert",
      rowKey: "",
      columns: model.columns,
    });
  });

  return async () => {
    await rig.measure(
      engine,
      { workload: "failures", size: FAILED_IN_LARGE_HUB, inFlight: 10 },
      FAILED_IN_LARGE_HUB,
    );
    const reads = { workload: "statusRead", instanceId: model.partitionKey, size: 50, pauseMs: 0 };
    const read = await rig.measure(engine, reads, reads.size * 3);
    const query = await rig.measure(engine, { workload: "queryFailed" }, FAILED_IN_LARGE_HUB);
    const purge = await rig.measure(engine, { workload: "purgeFailed" }, FAILED_IN_LARGE_HUB);
    return {
      readMs: read.medianMs,
      readRequests: read.requests / reads.size,
      queryMs: query.elapsedMs,
      queryRequests: query.requests,
      purgeMs: purge.elapsedMs,
      purgeRequests: purge.requests,
    };
  };
}
