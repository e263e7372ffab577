import assert from "node:assert/strict";
import { test } from "node:test";
import { deletable } from "../support/deletable-storage.mjs";
import { createVirtualApp, MINUTE, SECOND } from "./on-demand-app.mjs";

const QUICK = [{ work: 50 }, { work: 50 }, { work: 50 }];
const onFlex = () => createVirtualApp({ sku: "FlexConsumption" });

test("one short run a minute costs under 43 requests, with a cold start for each and the sweeps", async () => {
  const app = onFlex();
  const { client } = await app.clock.run(app.spawnProcess().open());
  const platform = app.startPlatform({ sweepMs: 15 * MINUTE });
  const before = app.world.requestCount;
  const ids = Array.from({ length: 31 }, (_, minute) => `run-${minute}`);
  for (const instanceId of ids) {
    void client.start({ name: "steps", instanceId, input: JSON.stringify(QUICK) });
    await app.clock.advance(MINUTE);
  }
  const each = (app.world.requestCount - before) / ids.length;
  assert.ok(each < 43, `${each} requests a run`);
  assert.equal(platform.counts.instances, ids.length);
  for (const id of ids) assert.equal(await app.statusOf(id), "Completed");
  assert.deepEqual([...app.runs.values()], Array(QUICK.length * ids.length).fill(1));
});

test("a message that follows a lone one is run at once, even if another instance takes its wake", async () => {
  for (let gapMs = 100; gapMs < 2500; gapMs += 300) {
    const app = onFlex();
    const platform = app.startPlatform();
    await app.start("first", [{ work: 0 }]);
    await app.completion("first", 10 * SECOND, 10);
    await app.clock.advance(gapMs);
    platform.drain(platform.instances[0]);
    await app.start("second", []);
    assert.equal((await app.wakeQueue.receive(1, 600)).length, 1);
    await app.completion("second", 700, 10);
  }
});

test("a run that was woken for one message also finds one whose wake was lost", async () => {
  const app = onFlex();
  const ids = ["a", "b", "c", "d"];
  for (const id of ids) await app.start(id, []);
  for (const { id, popReceipt } of await app.wakeQueue.receive(3, 30))
    await app.wakeQueue.delete(id, popReceipt);
  const platform = app.startPlatform({ scanMs: 100 });
  await app.world.until(() => platform.counts.invocations > 0, 10 * SECOND);
  for (const id of ids) await app.completion(id, 5 * SECOND);
});

for (const [finder, act] of Object.entries({
  "a process that is not invoked": (app) => app.clock.run(app.spawnProcess().start()),
  "the sweep": (app) => app.clock.run(app.startPlatform().sweep()),
  "a pump": (app) => app.start("a", []).then(() => app.startPlatform()),
})) {
  test(`${finder} makes a deleted queue anew`, async () => {
    const app = onFlex();
    app.world.storage = deletable(app.world.storage);
    await app.clock.run(app.spawnProcess().open());
    await app.clock.advance(5 * MINUTE);
    app.world.storage.drop("shop-workitems");
    await act(app);
    await app.clock.advance(15 * SECOND);
    assert.equal(await app.world.storage.queue("shop-workitems").length(), 0);
  });
}
