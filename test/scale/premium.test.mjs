import assert from "node:assert/strict";
import { test } from "node:test";
import { silentLogger } from "#src/system/logger";
import { makePrimary } from "#src/ownership/app-lease";
import { createVirtualApp, HOUR, MINUTE, SECOND } from "./on-demand-app.mjs";

const BUNDLE = { extensionBundle: { id: "Microsoft.Azure.Functions.ExtensionBundle" } };
const onPremium = ({ host, ...options } = {}) =>
  createVirtualApp({ sku: "ElasticPremium", host: { ...BUNDLE, ...host }, ...options });
const ranOnce = (app) => [...app.runs.values()].every((count) => count === 1);

/** As an HTTP function does, on the instance itself. Gives the milliseconds until the run has ended. */
async function runOn(app, instance, instanceId) {
  await app.clock.run(instance.app.client.start({ name: "steps", instanceId, input: '[{"work":0}]' }));
  return app.completion(instanceId, MINUTE, 50);
}

test("a backlog brings instances, and scale-in cuts no activity short", async () => {
  const app = onPremium();
  const platform = app.startPlatform();
  await app.clock.advance(10 * MINUTE);
  await app.start("a", [{ fanOut: 100, work: 5 * MINUTE }]);
  // One instance would need fifty minutes.
  await app.completion("a", 12 * MINUTE, SECOND);
  assert.ok(platform.counts.mostInstances >= 5);
  assert.ok(ranOnce(app));
  await app.world.until(() => platform.instances.length === 1, 5 * MINUTE, SECOND);
});

test("an instance that is drained finishes its activity, takes no more, and ends", async () => {
  const app = onPremium();
  const platform = app.startPlatform({ minInstances: 2 });
  await app.clock.advance(10 * MINUTE);
  await app.start("a", [{ fanOut: 4, work: 20 * MINUTE }, { work: 0 }]);
  await app.world.until(() => app.runs.size === 4, MINUTE);
  const drained = [...platform.instances];
  for (const instance of drained) platform.drain(instance);
  await app.completion("a", 22 * MINUTE, SECOND);
  assert.ok(ranOnce(app));
  await app.world.until(() => !platform.instances.some((instance) => drained.includes(instance)), 5 * SECOND);
  assert.equal(platform.counts.timeouts, 0);
});

for (const [name, host] of Object.entries({
  "default settings": {},
  "a short functionTimeout": { functionTimeout: "00:05:00" },
})) {
  test(`with ${name}, work never waits for the host's polling, and one instance is enough`, async () => {
    const app = onPremium({ host });
    const platform = app.startPlatform();
    await app.clock.advance(2 * SECOND);
    for (let round = 0; round < 15; round++) {
      assert.ok((await runOn(app, platform.instances[0], `${round}`)) <= 200, `round ${round}`);
      await app.clock.advance(47 * SECOND);
    }
    assert.deepEqual([platform.counts.instances, platform.counts.timeouts], [1, 0]);
  });
}

test("a host that takes one message at a time gets a resident worker, and no instances for nothing", async () => {
  const app = onPremium({ host: { extensions: { queues: { batchSize: 1 } } } });
  const platform = app.startPlatform();
  await app.startEvery(47 * SECOND, 5 * MINUTE, [{ work: 2 * MINUTE }]);
  assert.equal(platform.counts.instances, 1);
  assert.ok(app.runs.size > 5 && ranOnce(app));
});

test("instances that start together run their activities inside invocations", async () => {
  for (const seed of [1, 2, 3]) {
    const app = onPremium({ seed });
    for (let index = 0; index < 8; index++) await app.start(`${index}`, [{ work: 2 * MINUTE }]);
    for (const { id, popReceipt } of await app.wakeQueue.receive(32, 30))
      await app.wakeQueue.delete(id, popReceipt);
    const platform = app.startPlatform({ minInstances: 3 });
    await app.clock.advance(MINUTE);
    for (const instance of platform.instances) platform.drain(instance);
    await app.clock.advance(90 * SECOND);
    assert.ok(app.runs.size === 8 && ranOnce(app), `seed ${seed}`);
  }
});

test("work that waits for another version goes on soon after it is deployed", async () => {
  const app = onPremium({ durableTask: { defaultVersion: "1" } });
  const first = app.startPlatform();
  await app.start("a", [{ work: 0 }], { version: "9" });
  await app.clock.advance(60 * MINUTE + 30 * SECOND);
  await app.clock.run(first.instances[0].app.stop());
  first.stop();
  app.startPlatform({ processOptions: () => ({ overrides: { defaultVersion: "9" } }) });
  await app.completion("a", MINUTE, SECOND);
});

test("an idle app stays inside an invocation, and costs less than twice a resident worker's requests", async () => {
  const idleHour = async (workerMode) => {
    const app = onPremium({ durableTask: { perdure: { workerMode } } });
    const platform = app.startPlatform({ sweepMs: 15 * MINUTE });
    await app.clock.advance(5 * MINUTE);
    const before = app.world.requestCount;
    for (let elapsedMs = 0; elapsedMs < HOUR; elapsedMs += 5 * SECOND) {
      assert.equal(platform.instances[0].invocations.size > 0, workerMode === "onDemand");
      await app.clock.advance(5 * SECOND);
    }
    return app.world.requestCount - before;
  };
  const [onDemand, resident] = [await idleHour("onDemand"), await idleHour("resident")];
  assert.ok(onDemand < 2 * resident, JSON.stringify({ onDemand, resident }));
});

test("work resumes in the usual time after a restart that poisons every wake", async () => {
  const app = onPremium();
  const platform = app.startPlatform();
  await app.start("a", [{ work: 2 * MINUTE }]);
  await app.clock.advance(MINUTE);
  void platform.instances[0].restart({ downMs: 10 * SECOND });
  await app.world.until(() => app.runs.get("a/0/0") === 2, 45 * SECOND);
  await app.completion("a", 3 * MINUTE, SECOND);
});

test("an app whose pump is never invoked still works, and says so", async () => {
  const app = onPremium();
  const warnings = [];
  const logger = { ...silentLogger, warn: (message) => warnings.push(message) };
  const instance = { app: await app.clock.run(app.spawnProcess({ logger }).start()) };
  await app.clock.advance(5 * SECOND);
  for (let round = 0; round < 10; round++) {
    assert.ok((await runOn(app, instance, `${round}`)) <= 200);
    await app.clock.advance(2 * MINUTE);
  }
  assert.equal(await app.wakeQueue.length(), 2);
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /The host takes no messages from shop-wake/);
});

test("an app that stands by takes the hub when it is made primary", async () => {
  const app = onPremium();
  const site = (name) => app.clock.run(app.spawnProcess({ env: { WEBSITE_SITE_NAME: name } }).start());
  const first = await site("first");
  await app.clock.advance(MINUTE);
  const second = await site("second");
  await app.clock.advance(MINUTE);
  await app.clock.run(makePrimary(second.hub));
  await app.world.until(() => second.hub.ownedHere.size === 4 && first.hub.ownedHere.size === 0, 30 * SECOND);
});
