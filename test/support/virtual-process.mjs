import { resolveSettings } from "#src/config/resolve-settings";
import { interceptStorage } from "#src/storage/intercept";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { sleep } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "./driven-clock.mjs";

/** Settings from the `durableTask` section of a host.json, and whatever else it has in `host`. */
export function settingsFrom(durableTask = {}, { env = {}, host = {} } = {}) {
  const hostJson = { ...host, extensions: { ...host.extensions, durableTask } };
  return resolveSettings({ hostJson, env, cores: 1 }).settings;
}

/** One virtual clock and one storage account, shared by any number of processes. */
export function createVirtualWorld(seed = 1) {
  const clock = new DrivenClock();
  const random = seededRandom(seed);
  const storage = createMemoryStorage({ clock, random });
  const world = {
    clock,
    random,
    storage,
    /** Storage requests made by all processes. */
    requestCount: 0,
    spawn: (options) => spawn(world, options),
    /** Moves time until `isDone()` holds, and gives the milliseconds that took. */
    async until(isDone, withinMs, stepMs = 50) {
      const startedAt = clock.elapsed();
      while (!(await isDone())) {
        if (clock.elapsed() - startedAt >= withinMs) throw new Error(`Not within ${withinMs} ms: ${isDone}`);
        await clock.advance(stepMs);
      }
      return clock.elapsed() - startedAt;
    },
  };
  return world;
}

const never = () => new Promise(() => {});

/**
 * A `system` and a `storage` that `kill()` cuts off: no timer fires, and no request leaves or returns.
 * `intercept(request, perform, process)` can add faults.
 */
function spawn(world, { skewMs = 0, latencyMs = 5, logger = silentLogger, intercept } = {}) {
  const clock = {
    now: () => world.clock.now() + skewMs,
    elapsed: () => world.clock.elapsed(),
    after: (delayMs, callback) => world.clock.after(delayMs, () => process.isAlive && callback()),
  };
  const storage = interceptStorage(world.storage, async (request, perform) => {
    const send = () => {
      if (!process.isAlive) return never();
      world.requestCount++;
      return perform();
    };
    await sleep(clock, latencyMs * world.random.fraction());
    try {
      return await (intercept ? intercept(request, send, process) : send());
    } finally {
      await sleep(clock, latencyMs * world.random.fraction());
    }
  });
  const process = {
    system: { clock, random: seededRandom(world.random.id()), logger },
    storage,
    isAlive: true,
    kill() {
      process.isAlive = false;
    },
  };
  return process;
}
