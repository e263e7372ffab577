import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { MINUTE, outage, playOnce, range, SECOND, storageScenario } from "./scenario.mjs";

const once = (name, body) => test(name, () => playOnce(body));
const healthOf = async ({ get }) => (await get("health")).json();
const states = ({ workers }) => Object.fromEntries(workers.map(({ name, state }) => [name, state]));

once("a killed worker is late within 13 s, with the partitions that it holds", async (stage) => {
  const survivor = await stage.start({}, { name: "web-1:10" });
  const killed = await stage.start({}, { name: "web-2:20" });
  await stage.sleep(MINUTE);
  const before = await healthOf(survivor);
  assert.deepEqual([before.status, before.problems], ["ok", []]);
  const { partitions, silentMs } = before.workers.find(({ name }) => name === "web-2:20");
  assert.equal(partitions.length, 2);

  killed.kill();
  await stage.sleep(13.1 * SECOND - silentMs);
  const after = await healthOf(survivor);
  assert.deepEqual([after.status, states(after)], ["trouble", { "web-1:10": "live", "web-2:20": "late" }]);
  const cause =
    "The worker web-2:20 has not been heard from for 13 s, and may have stopped. " +
    `Work in partitions ${partitions.join(", ")} waits until it is back or another worker takes over.`;
  assert.deepEqual(after.problems, [{ cause }]);

  await stage.until(async () => (await healthOf(survivor)).status === "ok");
  assert.deepEqual(states(await healthOf(survivor)), { "web-1:10": "live" });
  await survivor.stop();
  assert.deepEqual(await survivor.problems(), [{ cause: "No worker is running." }]);
});

once("no worker is late because clocks differ, or because it has left", async (stage) => {
  await stage.start({}, { name: "behind", skewMs: -8 * SECOND });
  const leaver = await stage.start();
  const readers = [
    await stage.start({}, { isWorker: false }),
    await stage.start({}, { isWorker: false, skewMs: MINUTE }),
  ];
  for (const second of range(60)) {
    if (second === 20) void leaver.stop();
    await stage.sleep(SECOND);
    for (const reader of readers) assert.deepEqual(await reader.problems(), []);
  }
  assert.deepEqual(states(await healthOf(readers[1])), { behind: "live" });
});

once("health writes nothing while all is well, and answers while writes fail", async (stage) => {
  const worker = await stage.start({}, { name: "only" });
  let writes = 0;
  const intercept = ({ operation }, perform) => {
    if (operation !== "write") return perform();
    writes++;
    return Promise.reject(outage());
  };
  const reader = await stage.start({}, { isWorker: false, intercept });
  for (const _ of range(15)) {
    await stage.sleep(SECOND);
    assert.equal((await healthOf(reader)).status, "ok");
  }
  assert.equal(writes, 0);
  worker.kill();
  await stage.sleep(14 * SECOND);
  assert.deepEqual(states(await healthOf(reader)), { only: "late" });
});

storageScenario("a standby says that it is one, and who is primary", async (stage) => {
  const primary = await stage.start({}, { env: { DTFX_APP_NAME: "shop-west" }, name: "west:1" });
  const standby = await stage.start({}, { env: { DTFX_APP_NAME: "shop-east" }, name: "east:1" });
  const report = await healthOf(standby);
  assert.deepEqual([report.status, report.standby], ["ok", { primaryApp: "shop-west" }]);
  assert.match(report.notices[0], /^This app is a standby.*"shop-west" is the primary/);
  assert.deepEqual(states(report), { "west:1": "live" });
  assert.equal((await healthOf(primary)).standby, null);
});

storageScenario("runs that no worker accepts are counted, and sleeping ones are not", async (stage) => {
  app.orchestration("wait", async ({ df }) => df.waitForExternalEvent("go"));
  const worker = await stage.start({ defaultVersion: "1", versionMatchStrategy: "Strict" });
  await worker.reach(await worker.client.startNew("wait"), "Running");
  for (const [n, version] of ["2", "3", "3"].entries())
    await worker.client.startNew("wait", { instanceId: `held-${n}`, version });
  await stage.until(async () => (await healthOf(worker)).onHold.count === 3);

  const { status, onHold, problems } = await healthOf(worker);
  assert.deepEqual([status, onHold.isAtLeast, onHold.reasons.length], ["trouble", false, 2]);
  assert.match(onHold.reasons[0].waitingFor, /^a worker .*3/);
  assert.equal(onHold.reasons[1].instanceId, "held-0");
  assert.match(problems.at(-1).cause, /^3 runs are on hold/);
});
