import assert from "node:assert/strict";
import { test } from "node:test";
import { health } from "#src/observability/health";
import { createVirtualApp, MINUTE, SECOND } from "./on-demand-app.mjs";

const startWorker = (app, options) => app.clock.run(app.spawnProcess(options).start());

for (const localActivities of [true, false]) {
  /** The first worker is running the activity, and a second has long been idle beside it. */
  async function busyAndIdle(seed) {
    const perdure = { workerMode: "resident", localActivities, shutdownTimeout: "00:00:05" };
    const app = createVirtualApp({ seed, durableTask: { perdure } });
    const busy = await startWorker(app);
    await app.start("a", [{ work: 10 * MINUTE }]);
    await app.world.until(() => app.runs.size === 1, SECOND);
    await startWorker(app);
    await app.clock.advance(2 * MINUTE + seed * 1100);
    assert.equal(app.runs.get("a/0/0"), 1);
    return { app, busy };
  }
  const activity = localActivities ? "a local activity" : "a queued activity";

  test(`${activity} that a stopping worker cannot finish is taken over within 2 s`, async () => {
    for (let seed = 0; seed < 10; seed++) {
      const { app, busy } = await busyAndIdle(seed);
      void busy.stop();
      await app.clock.advance(5 * SECOND);
      await app.world.until(() => app.runs.get("a/0/0") === 2, 2 * SECOND);
    }
  });

  test(`${activity} is taken over within 45 s of a kill`, async () => {
    for (let seed = 0; seed < 10; seed++) {
      const { app, busy } = await busyAndIdle(seed);
      busy.kill();
      await app.world.until(() => app.runs.get("a/0/0") === 2, 45 * SECOND);
    }
  });
}

for (const versionMatchStrategy of ["CurrentOrOlder", "Strict"]) {
  test(`with ${versionMatchStrategy}, old and new instances all finish while both versions run`, async () => {
    const durableTask = { versionMatchStrategy, storageProvider: { partitionCount: 1 } };
    const app = createVirtualApp({ workerMode: "resident", durableTask });
    for (const defaultVersion of ["1.0", "2.0"]) await startWorker(app, { overrides: { defaultVersion } });
    const ids = ["1.0", "2.0", "1.0", "2.0"].map((version, index) => [`${version}-${index}`, version]);
    for (const [id, version] of ids)
      await app.start(id, [{ work: SECOND }, { sleep: 4 * SECOND }, { work: 0 }], { version });
    for (const [id] of ids) await app.completion(id, 45 * SECOND);
    assert.ok([...app.runs.values()].every((count) => count === 1));
  });
}

test("health names the workers and owners, and counts a timer's wait from when it was due", async () => {
  const app = createVirtualApp({
    workerMode: "resident",
    durableTask: { storageProvider: { partitionCount: 1 } },
  });
  const worker = await startWorker(app, { overrides: { defaultVersion: "1.0" } });
  await app.start("a", [{ sleep: 10 * MINUTE }]);
  await app.clock.advance(MINUTE);
  const running = await app.asClient((_, hub) => health(hub));
  const { id, silentMs } = running.workers[0];
  assert.deepEqual(running, {
    hubName: "Shop",
    status: "ok",
    problems: [],
    notices: [],
    standby: null,
    onHold: { count: 0, isAtLeast: false, reasons: [] },
    wantedWorkers: 0,
    workers: [{ id, name: id, version: "1.0", state: "live", silentMs, partitions: [0] }],
    partitions: [{ name: "shop-control-00", length: 1, waiting: 0, waitMs: 0, owner: id, nextOwner: null }],
    workItemQueue: { name: "shop-workitems", length: 0, waiting: 0, waitMs: 0 },
  });

  await app.clock.run(worker.stop());
  await app.clock.advance(9 * MINUTE + 20 * SECOND);
  const { wantedWorkers, workers, partitions } = await app.asClient((_, hub) => health(hub));
  assert.deepEqual([wantedWorkers, workers, partitions[0].owner], [1, [], null]);
  assert.ok(Math.abs(partitions[0].waitMs - 20 * SECOND) < 2 * SECOND);
  assert.equal(await app.wakeQueue.length(), 0);
});

test("busy instances go on within 2 s of a polite stop, and run no step twice", async () => {
  for (let seed = 0; seed < 5; seed++) {
    const app = createVirtualApp({ seed, workerMode: "resident" });
    const leaving = await startWorker(app);
    await startWorker(app);
    await app.clock.advance(20 * SECOND + seed * 230);
    const ids = ["a", "b", "c", "d"];
    const steps = Array.from({ length: 100 }, () => ({ work: 250 }));
    const { client } = await app.clock.run(app.spawnProcess().open());
    const input = JSON.stringify(steps);
    for (const instanceId of ids) await app.clock.run(client.start({ name: "steps", instanceId, input }));
    const stepsRun = (id) => [...app.runs.keys()].filter((key) => key.startsWith(id)).length;
    await app.world.until(() => ids.every((id) => stepsRun(id) > 0), 31 * SECOND);

    void leaving.stop();
    const unfinished = ids.map((id) => [id, stepsRun(id)]).filter(([, count]) => count < steps.length);
    await app.world.until(() => unfinished.every(([id, count]) => stepsRun(id) > count), 2 * SECOND);
    for (const id of ids) await app.completion(id, MINUTE);
    assert.ok([...app.runs.values()].every((count) => count === 1));
  }
});
