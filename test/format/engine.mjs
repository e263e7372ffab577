// The engine running the format fixture's app, in memory and on a virtual clock.
import { durableFunctions } from "#src/registration/registry";
import { HubClient } from "#src/client/hub-client";
import { createProgram } from "#src/hosting/program/create-program";
import { loadTakeover } from "#src/hosting/reach-hub";
import { openHub } from "#src/store/open-hub";
import { interceptStorage } from "#src/storage/intercept";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { silentLogger } from "#src/system/logger";
import { seededRandom } from "#src/testing/seeded-random";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { DrivenClock } from "../support/driven-clock.mjs";
import { settingsFrom } from "../support/virtual-process.mjs";

export const SECOND = 1000;
export const DAY = 86_400 * SECOND;

/** `contents` is a dump of memory storage. */
export function createAccount({ seed, startsAt, contents, hasSchedules = false }) {
  const clock = new DrivenClock(startsAt);
  const random = seededRandom(seed);
  const storage = createMemoryStorage({ clock, random, contents });
  const settings = settingsFrom({
    hubName: "Shop",
    defaultVersion: "1.0",
    maxConcurrentActivityFunctions: 4,
  });
  const whole = createProgram(
    durableFunctions,
    { logger: silentLogger },
    { managementUrl: () => "http://127.0.0.1/api/durabletask" },
  );
  const program = { ...whole, schedules: hasSchedules ? whole.schedules : undefined };
  const complaints = [];
  const complain = (message, fields) => complaints.push({ message, ...fields });
  const system = { clock, random, logger: { ...silentLogger, warn: complain, error: complain } };

  async function open(intercept = (_, perform) => perform()) {
    const hub = await openHub({
      settings,
      system,
      storage: interceptStorage(storage, intercept),
      loadTakeover,
    });
    return { hub, client: new HubClient(hub, program) };
  }

  async function startWorker(intercept) {
    const { hub, client } = await open(intercept);
    const worker = new Worker(hub, program, { ownership: createOwnership(hub) });
    await worker.start();
    return Object.assign(worker, { client });
  }

  return {
    clock,
    storage,
    complaints,
    open: (intercept) => clock.run(open(intercept)),
    startWorker: (intercept) => clock.run(startWorker(intercept)),
  };
}
