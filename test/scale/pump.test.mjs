import assert from "node:assert/strict";
import { test } from "node:test";
import { StorageError } from "#src/storage/errors";
import { health } from "#src/observability/health";
import { createVirtualApp, HOUR, MINUTE, SECOND } from "./on-demand-app.mjs";

const reachesZero = (app, platform) =>
  app.world.until(() => platform.instances.length === 0, 3 * MINUTE, SECOND);
const ranOnce = (app) => [...app.runs.values()].every((count) => count === 1);

test("a start from zero instances completes, and then nothing is left running or queued", async () => {
  const app = createVirtualApp();
  const platform = app.startPlatform();
  await app.start("a", [{ work: 100 }, { work: 100 }]);
  await app.completion("a", 10 * SECOND);
  await reachesZero(app, platform);
  assert.equal(await app.wakeQueue.length(), 0);
  assert.equal(platform.counts.instances, 1);
  assert.deepEqual([...app.runs.values()], [1, 1]);
});

for (const [name, sleepMs] of [
  ["a 30-minute timer", 30 * MINUTE],
  ["a timer beyond the queue's longest delay", 15 * 24 * HOUR],
]) {
  test(`${name} fires on time with no instance running`, async () => {
    const app = createVirtualApp();
    const scanMs = sleepMs > HOUR ? MINUTE : 5 * SECOND;
    const platform = app.startPlatform({ scanMs });
    await app.start("a", [{ sleep: sleepMs }, { work: 0 }]);
    await app.clock.advance(sleepMs - SECOND);
    assert.equal(platform.instances.length, 0);
    assert.equal(await app.wakeQueue.length(), 1);
    await app.completion("a", 2 * scanMs + 10 * SECOND);
  });
}

test("timers set in any order share one alarm, and each fires on time, whatever the pump's clock says", async () => {
  const app = createVirtualApp();
  app.startPlatform({ processOptions: () => ({ skewMs: 3 * HOUR }) });
  const minutes = [90, 70, 50, 80, 60];
  const dueAt = {};
  for (const minute of minutes) {
    dueAt[minute] = app.clock.elapsed() + minute * MINUTE;
    await app.start(`in-${minute}`, [{ sleep: minute * MINUTE }]);
    await app.clock.advance(3 * MINUTE);
    assert.equal(await app.wakeQueue.length(), 1);
  }
  for (const minute of minutes.toSorted((a, b) => a - b)) {
    await app.clock.advance(dueAt[minute] - app.clock.elapsed());
    assert.equal(await app.statusOf(`in-${minute}`), "Running");
    await app.completion(`in-${minute}`, 20 * SECOND);
  }
});

test("a message is run whenever it follows another, though most get no wake of their own", async () => {
  for (let gapMs = 0; gapMs < 6000; gapMs += 250) {
    const app = createVirtualApp({ seed: gapMs });
    app.startPlatform({ scanMs: 50, coldStartMs: 0, pollMs: 50 });
    const { client } = await app.clock.run(app.spawnProcess().open());
    for (const instanceId of ["a", "b"]) {
      await app.clock.run(client.start({ name: "steps", instanceId, input: "[]" }));
      await app.clock.advance(gapMs);
    }
    await app.completion("b", 2 * SECOND);
  }
});

test("a burst of starts sends a wake for the first and one for the rest, in the host's encoding", async () => {
  for (const [messageEncoding, decode] of [
    ["base64", atob],
    ["none", String],
  ]) {
    const app = createVirtualApp({ host: { extensions: { queues: { messageEncoding } } } });
    await app.asClient((client) =>
      Promise.all(
        Array.from({ length: 50 }, (_, index) => client.start({ name: "steps", instanceId: `${index}` })),
      ),
    );
    const words = (await app.wakeQueue.peek(32)).map(({ text }) => decode(text));
    assert.match(words.toSorted((a, b) => a.length - b.length).join(), /^work,work:shop-control-0\d$/);
  }
});

test("a client with resident settings wakes an on-demand hub, and leaves a resident hub alone", async () => {
  const resident = { overrides: { perdure: { workerMode: "resident" } } };
  const app = createVirtualApp();
  await app.start("early", [], resident);
  assert.equal(await app.wakeQueue.length(), 0);

  await app.clock.run(app.spawnProcess().start());
  app.startPlatform();
  await app.start("scheduled", [], { ...resident, startAt: app.clock.now() + 20 * MINUTE });
  await app.clock.advance(20 * MINUTE - SECOND);
  assert.equal(await app.statusOf("scheduled"), "Pending");
  await app.completion("scheduled", 15 * SECOND);
});

/** Runs one workflow with `fault` at its pumps' nth storage request, for every n. The sweep stays off. */
async function atEveryRequest(fault, check) {
  for (let faultAt = 1; ; faultAt++) {
    const app = createVirtualApp({ seed: faultAt, durableTask: { storageProvider: { partitionCount: 1 } } });
    let count = 0;
    const platform = app.startPlatform({
      processOptions: () => ({
        intercept: (_request, perform) => (++count === faultAt ? fault({ platform, perform }) : perform()),
      }),
    });
    await app.start("a", [{ work: 200 }, { sleep: 2 * MINUTE }, { work: 200 }]);
    const tookMs = await app.completion("a", 30 * MINUTE, SECOND).catch((error) => {
      throw new Error(`Stranded by a fault at request ${faultAt}`, { cause: error });
    });
    await app.world.until(async () => (await app.wakeQueue.length()) === 0, 15 * MINUTE, 5 * SECOND);
    platform.stop();
    if (count < faultAt) return assert.ok(faultAt > 50);
    check?.({ platform, tookMs, faultAt });
  }
}

const kill = (platform) => {
  platform.kill(platform.instances[0]);
  return new Promise(() => {});
};

test("a kill just after any storage request delays work by no more than the watchdog and a cold start", async () => {
  await atEveryRequest(
    ({ platform, perform }) => perform().finally(() => kill(platform)),
    ({ tookMs, faultAt }) => assert.ok(tookMs < 2 * MINUTE + 70 * SECOND, `request ${faultAt}: ${tookMs} ms`),
  );
});

test("work survives a kill just before any storage request", async () => {
  await atEveryRequest(({ platform }) => kill(platform));
});

test("work survives a lost reply to any storage request, and no wake is poisoned", async () => {
  await atEveryRequest(
    ({ perform }) => perform().then(perform, perform),
    ({ platform }) => assert.equal(platform.counts.poisoned + platform.counts.failures, 0),
  );
});

test("work survives the failure of any storage request", async () => {
  await atEveryRequest(() => Promise.reject(new StorageError("unavailable", "No answer")));
});

test("a pump that cannot send any wake fails its invocation, so that the host keeps the one it has", async () => {
  const app = createVirtualApp();
  const outageEndsAt = 25 * SECOND;
  const intercept = (request, perform) =>
    request.operation === "send" && app.clock.elapsed() < outageEndsAt
      ? Promise.reject(new StorageError("unavailable", "No answer"))
      : perform();
  const platform = app.startPlatform({ processOptions: () => ({ intercept }) });
  await app.start("a", [{ work: 0 }]);
  await app.completion("a", MINUTE);
  assert.equal(platform.counts.failures, 1);
});

test("a run that fails after its watchdog has been taken sets another", async () => {
  const app = createVirtualApp();
  let hasFailed = false;
  let watchdog;
  async function intercept({ resource, operation, args }, perform) {
    if (!hasFailed && operation === "query" && args[0].where[0].value === "due") {
      hasFailed = true;
      await app.wakeQueue.delete(watchdog.id, watchdog.popReceipt);
      throw new StorageError("unavailable", "No answer");
    }
    const result = await perform();
    if (resource === "shop-wake" && operation === "hide") watchdog = result;
    return result;
  }
  app.startPlatform({ processOptions: () => ({ intercept }) });
  await app.start("a", [{ sleep: 5 * MINUTE }]);
  await app.completion("a", 6 * MINUTE, SECOND);
  assert.ok(hasFailed);
});

test("a check looks once more for a message that a late request has hidden, and only once", async () => {
  for (const [hideSeconds, status] of [
    [30, "Completed"],
    [3600, "Pending"],
  ]) {
    const app = createVirtualApp({ durableTask: { storageProvider: { partitionCount: 1 } } });
    await app.start("a", []);
    const [wake] = await app.wakeQueue.receive(1, 30);
    await app.wakeQueue.delete(wake.id, wake.popReceipt);
    await app.wakeQueue.send(btoa("check"));
    await app.world.storage.queue("shop-control-00").receive(1, hideSeconds);
    app.startPlatform();
    await app.clock.advance(2 * MINUTE);
    assert.deepEqual([await app.statusOf("a"), await app.wakeQueue.length()], [status, 0]);
  }
});

test("the sweep finds work whose wake was lost", async () => {
  const app = createVirtualApp();
  await app.start("a", [{ work: 0 }]);
  const [wake] = await app.wakeQueue.receive(1, 30);
  await app.wakeQueue.delete(wake.id, wake.popReceipt);
  app.startPlatform({ sweepMs: 15 * MINUTE });
  assert.ok((await app.completion("a", 16 * MINUTE, SECOND)) > 14 * MINUTE);
});

test("work that outlasts many runs goes on, and each activity runs once", async () => {
  const app = createVirtualApp();
  const platform = app.startPlatform();
  await app.start("long", [{ work: 20 * MINUTE }, { work: 20 * MINUTE }]);
  await app.start(
    "chain",
    Array.from({ length: 300 }, () => ({ work: 2 * SECOND })),
  );
  await app.completion("chain", 11 * MINUTE, SECOND);
  await app.completion("long", 31 * MINUTE, SECOND);
  assert.ok(ranOnce(app));
  assert.equal(platform.counts.timeouts, 0);
});

test("activities that outlast their run keep their slots, and the rest go to other instances", async () => {
  for (const maxInstances of [1, 5]) {
    const app = createVirtualApp({ durableTask: { maxConcurrentActivityFunctions: 2 } });
    app.startPlatform({ maxInstances, scaleInMs: HOUR });
    await app.start("first", [{ fanOut: 2, work: 10 * MINUTE }]);
    await app.clock.advance(4 * MINUTE);
    await app.start("second", [{ fanOut: 2, work: MINUTE }]);
    await app.clock.advance(MINUTE);
    assert.equal(app.runs.size, maxInstances === 1 ? 2 : 4);
    await app.completion("second", 7 * MINUTE, SECOND);
    assert.ok(ranOnce(app));
  }
});

test("an activity that never ends fails its task before the host ends the process", async () => {
  const app = createVirtualApp({ host: { functionTimeout: "00:05:00" } });
  const platform = app.startPlatform();
  await app.start("a", [{ work: 25 * SECOND }, { work: HOUR }]);
  await app.world.until(async () => (await app.statusOf("a")) === "Failed", 6 * MINUTE, SECOND);
  await reachesZero(app, platform);
  assert.equal(platform.counts.timeouts, 0);
});

test("a backlog of slow activities brings more instances, which then go away", async () => {
  const app = createVirtualApp();
  const platform = app.startPlatform();
  await app.start("a", [{ fanOut: 400, work: 30 * SECOND }]);
  await app.clock.advance(15 * SECOND);
  const report = await app.asClient((_, hub) => health(hub));
  assert.ok(report.wantedWorkers >= 30 && report.workItemQueue.waitMs > 5 * SECOND, JSON.stringify(report));

  // One instance would need twenty minutes.
  await app.completion("a", 2 * MINUTE, SECOND);
  assert.ok(platform.counts.mostInstances >= 8 && platform.counts.mostInstances <= 45);
  assert.ok(ranOnce(app));
  await reachesZero(app, platform);
  await app.world.until(async () => (await app.wakeQueue.length()) === 0, MINUTE, SECOND);
});

test("a pump that is stopped politely hands its work to another instance", async () => {
  const app = createVirtualApp({
    durableTask: { perdure: { workerMode: "onDemand", shutdownTimeout: "00:00:01" } },
  });
  const platform = app.startPlatform();
  await app.start("a", [{ work: 20 * SECOND }]);
  await app.world.until(() => app.runs.size === 1, 10 * SECOND);
  const [instance] = platform.instances;
  platform.drain(instance);
  await app.clock.run(instance.app.stop(), { withinMs: 3 * SECOND });
  await app.world.until(() => app.runs.get("a/0/0") === 2, 8 * SECOND);
  await app.completion("a", 25 * SECOND);
});

test("an idle hub with 10,000 sleeping instances holds one wake, and costs little more than an empty one", async () => {
  const idleHour = async (sleepers) => {
    const app = createVirtualApp();
    const platform = app.startPlatform({ sweepMs: 15 * MINUTE });
    await app.asClient(async (client) => {
      for (let first = 0; first < sleepers; first += 500) {
        const input = (index) => JSON.stringify([{ sleep: 24 * HOUR + (first + index) * SECOND }]);
        await Promise.all(
          Array.from({ length: 500 }, (_, index) => client.start({ name: "steps", input: input(index) })),
        );
      }
    });
    await app.clock.advance(20 * MINUTE - app.clock.elapsed());
    const before = { requests: app.world.requestCount, instances: platform.counts.instances };
    await app.clock.advance(HOUR);
    assert.equal(platform.counts.instances, before.instances);
    const requests = app.world.requestCount - before.requests;
    const wakes = await app.wakeQueue.length();
    const report = await app.asClient((_, hub) => health(hub));
    assert.equal(report.wantedWorkers, 0);
    assert.equal(
      report.partitions.reduce((sum, { length }) => sum + length, 0),
      sleepers,
    );
    return { requests, wakes };
  };
  const [empty, full] = [await idleHour(0), await idleHour(10_000)];
  assert.deepEqual([empty.wakes, full.wakes], [0, 1]);
  // Each of the four sweeps also reads the alarm's row, and patrols four more pages and notes where it stopped.
  assert.ok(empty.requests < 150 && full.requests <= empty.requests + 4 * 6, JSON.stringify({ empty, full }));
});
