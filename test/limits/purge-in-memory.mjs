import assert from "node:assert/strict";
import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { sleep } from "#src/system/clock";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

const settings = settingsFrom();

/** Purges more instances than Azurite can hold, with a kill halfway, and checks that the work in hand stays small. */
export async function purgeInMemory(count) {
  const world = createVirtualWorld();
  await world.clock.run(finishOne(world));
  const contents = world.storage.dump();
  for (const table of ["TestHubNameInstances", "TestHubNameHistory"]) {
    const copy = (_, n) =>
      contents.tables[table].map((row) => ({ ...row, partitionKey: String(n).padStart(9, "0") }));
    contents.tables[table] = Array.from({ length: count }, copy).flat();
  }
  world.storage = createMemoryStorage({ ...world, contents });

  const load = { requests: 0, mostRequests: 0, rowsRead: 0, deleted: 0, mostRowsAhead: 0 };
  async function intercept({ resource, operation }, perform) {
    load.mostRequests = Math.max(load.mostRequests, ++load.requests);
    const answer = await perform().finally(() => sleep(world.clock, 5).then(() => load.requests--));
    if (resource.endsWith("Instances") && operation === "query") load.rowsRead += answer.items.length;
    if (resource.endsWith("Instances") && operation === "delete") load.deleted++;
    load.mostRowsAhead = Math.max(load.mostRowsAhead, load.rowsRead - load.deleted);
    return answer;
  }
  const purgeIn = async (process, options) =>
    new HubClient(await openHub({ settings, ...process })).purgeMany({}, options);
  const doomed = world.spawn({ intercept, latencyMs: 0 });
  await world.clock.run(
    new Promise((resolve, reject) =>
      purgeIn(doomed, { onProgress: (deleted) => deleted === count / 2 && resolve(doomed.kill()) }).catch(
        reject,
      ),
    ),
  );
  const left = await world.clock.run(purgeIn(world.spawn({ intercept, latencyMs: 0 })));

  const { TestHubNameInstances, TestHubNameHistory } = world.storage.dump().tables;
  assert.deepEqual([TestHubNameInstances.length, TestHubNameHistory.length], [0, 0]);
  assert.ok(left <= count / 2 && load.mostRowsAhead <= 1000 && load.mostRequests <= 50, JSON.stringify(load));
  return `${count} instances in memory: ${left} left by a kill, none by the second purge; at most ${load.mostRowsAhead} rows in hand and ${load.mostRequests} requests at once`;
}

async function finishOne(world) {
  const hub = await openHub({ settings, ...world.spawn() });
  const worker = new Worker(
    hub,
    { orchestrator: () => function* () {} },
    { ownership: createOwnership(hub) },
  );
  const client = new HubClient(hub);
  await worker.start();
  await client.waitForEnd(await client.start({ name: "empty" }), { timeoutMs: 60_000 });
  await worker.stop();
}
