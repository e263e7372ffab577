// What becomes of running and queued activities when their run is terminated or their worker is stopped.
import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { createVirtualApp } from "../scale/on-demand-app.mjs";
import { MINUTE, never, range, scenario, SECOND } from "./scenario.mjs";

scenario("a terminated run's queued activities stay unstarted when its id is used again", async (stage) => {
  const begun = [];
  const aborted = [];
  app.activity("send", {
    handler(tag, { signal }) {
      begun.push(tag);
      signal.addEventListener("abort", () => aborted.push(tag));
      return stage.sleep(20 * SECOND, signal);
    },
  });
  app.orchestration("batch", function* ({ df }) {
    const { count, tag } = df.getInput();
    yield df.Task.all(range(count).map(() => df.callActivity("send", tag)));
  });
  const { client, reach, run } = await stage.start({ maxConcurrentActivityFunctions: 20 });
  await client.startNew("batch", { instanceId: "nightly", input: { count: 200, tag: "wrong" } });
  await stage.sleep(10 * SECOND);
  await client.terminate("nightly");
  await reach("nightly", "Terminated");
  await run("batch", { count: 1, tag: "right" }, { instanceId: "nightly" });
  await stage.until(() => stage.messages().length === 0);
  assert.deepEqual(begun, [...Array(20).fill("wrong"), "right"]);
  assert.deepEqual(aborted, Array(20).fill("wrong"));
});

function registerWaiter(aborted) {
  app.activity("wait", {
    handler: (_, { signal, df }) =>
      never(signal.addEventListener("abort", () => aborted.push(df.instanceId))),
  });
  app.orchestration("waiter", function* ({ df }) {
    yield df.callActivity("wait");
  });
}

scenario("a running activity is aborted by a terminate after its partition has moved", async (stage) => {
  const aborted = [];
  registerWaiter(aborted);
  const first = await stage.start();
  const ids = range(8).map((n) => `w${n}`);
  for (const instanceId of ids) await first.client.startNew("waiter", { instanceId });
  await stage.sleep(5 * SECOND);
  const second = await stage.start();
  await stage.until(() => second.hub.ownedHere.size === 2);
  for (const id of ids) await second.client.terminate(id);
  await stage.until(() => aborted.length === ids.length, 15 * SECOND);
});

test("a running activity is aborted by a terminate after its pump has rolled over", async () => {
  const onDemand = createVirtualApp();
  onDemand.startPlatform();
  await onDemand.start("long", [{ work: 20 * MINUTE }]);
  await onDemand.clock.advance(5 * MINUTE);
  await onDemand.asClient((client) => client.terminate("long"));
  await onDemand.world.until(() => onDemand.aborted.length === 1, 20 * SECOND);
});

for (const [how, graceMs] of Object.entries({
  "waits for the stop": Infinity,
  "kills after 5 s": 5 * SECOND,
})) {
  scenario(`polite restarts count as no crashes, where the platform ${how}`, async (stage) => {
    app.orchestration("one", function* ({ df }) {
      return yield df.callActivity("work", df.getInput());
    });
    const functions = ({ system }) =>
      app.activity("work", { handler: (ms) => new Promise((resolve) => system.clock.after(ms, resolve)) });
    const start = () => stage.start({ maxConcurrentActivityFunctions: 20 }, { functions });
    let worker = await start();
    const ids = await Promise.all(range(10).map(() => worker.client.startNew("one", { input: 10 * MINUTE })));
    for (const _ of range(9)) {
      await stage.sleep(2 * MINUTE);
      await Promise.race([worker.stop(), stage.sleep(Math.min(graceMs, MINUTE))]);
      worker.kill();
      worker = await start();
    }
    const restartedAt = stage.clock.elapsed();
    await stage.sleep(MINUTE);
    await worker.run("one", 10);
    assert.ok(stage.clock.elapsed() - restartedAt < MINUTE + 10 * SECOND);
    await Promise.all(ids.map((id) => worker.client.waitForResult(id)));
    assert.ok(stage.clock.elapsed() - restartedAt < 12 * MINUTE);
  });
}

test("polite stops of pumps that have rolled over count as no crashes", async () => {
  const onDemand = createVirtualApp();
  const { clock } = onDemand;
  const platform = onDemand.startPlatform();
  await onDemand.start("long", [{ work: 10 * MINUTE }]);
  for (const _ of range(9)) {
    await clock.advance(5 * MINUTE);
    for (const instance of platform.instances.filter(({ hasWorker }) => hasWorker)) {
      platform.drain(instance);
      await clock.run(instance.app.stop());
      platform.kill(instance);
    }
  }
  await onDemand.completion("long", 12 * MINUTE, 5 * SECOND);
  assert.equal(onDemand.runs.get("long/0/0"), 10);
});
