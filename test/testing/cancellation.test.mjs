import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createTestHub } from "perdure/testing";
import { app, CanceledError } from "perdure";

const HOUR = 3_600_000;
const pack = app.activity("pack", { handler: (item) => item });
const ship = app.orchestration("ship", async () => pack("box").finally(() => pack("tidy")));
const order = app.orchestration("order", async () => ship(null, "shipping").withTimeout(HOUR));

/** Gives the status and output that a run ends with once it is cancelled, and the hours that this takes. */
async function cancelled(hub, orchestration) {
  const startedAt = hub.now;
  const id = await hub.client.startNew(orchestration);
  await hub.client.cancel(id, "no stock");
  await hub.client.waitForResult(id).catch((error) => assert.equal(error.name, "NoResultError"));
  const { runtimeStatus, output } = await hub.client.getStatus(id);
  return [runtimeStatus, output, Math.round((hub.now - startedAt) / HOUR)];
}

test("how a replaced orchestration takes its cancellation decides the status", async () => {
  const hub = createTestHub();
  const endOf = (handler) => cancelled(hub.replace(ship, handler), ship);
  const catching = (cleanUp) => () => hub.sleep({ days: 9 }).catch(cleanUp);
  const atOnce = ["Canceled", "no stock", 0];
  assert.deepEqual(await endOf(() => hub.sleep({ days: 9 })), atOnce);
  assert.deepEqual(await endOf((_, { signal }) => realSleep(HOUR, null, { signal })), atOnce);
  assert.deepEqual(await endOf(() => new Promise(() => {})), atOnce);
  assert.deepEqual(await endOf(catching((error) => hub.sleep(2 * HOUR).then(() => Promise.reject(error)))), [
    "Canceled",
    "no stock",
    2,
  ]);
  assert.deepEqual(await endOf(catching((error) => realSleep(20, error.reason))), [
    "Completed",
    "no stock",
    0,
  ]);
  assert.deepEqual(await endOf(catching(() => Promise.reject(new Error("no refund")))), [
    "Failed",
    "Orchestrator function 'ship' failed: no refund",
    0,
  ]);
  assert.deepEqual(
    hub.calls(ship).map(({ isCanceled, error, result }) => isCanceled && (error ?? result)),
    [...Array(4).fill("Canceled: no stock"), "no stock", "no refund"],
  );
});

test("a replaced child gets its signal from its parent's cancellation, and at its deadline", async () => {
  const hub = createTestHub();
  const signals = [];
  hub.replace(ship, (_, { signal }) => signals.push(signal) && hub.sleep({ days: 9 }).catch(() => "handled"));
  assert.deepEqual(await cancelled(hub, order), ["Canceled", "no stock", 0]);
  await assert.rejects(hub.run(order), /did not finish within 3600 s/);
  assert.deepEqual(
    signals.map(({ reason }) => reason instanceof CanceledError),
    [true, true],
  );
  assert.equal(hub.calls(ship)[1].error, "The orchestration did not finish within 3600 s.");
});

test("a suspended replacement hears of its cancellation when it is resumed", async () => {
  const hub = createTestHub();
  let given;
  hub.replace(ship, (_, { signal }) => (given = signal) && hub.sleep({ days: 9 }));
  const id = await hub.client.startNew(ship);
  await hub.client.suspend(id);
  await hub.client.cancel(id);
  assert.equal(given.aborted, false);
  await hub.client.resume(id);
  assert.deepEqual([given.aborted, (await hub.client.getStatus(id)).runtimeStatus], [true, "Canceled"]);
});

test("time does not jump while a cancelled activity stops, and its call is marked", async () => {
  const hub = createTestHub().replace(pack, async (item, { signal }) => {
    if (item === "tidy") return hub.calls(pack)[0].error;
    await once(signal, "abort");
    await realSleep(20);
    throw signal.reason;
  });
  assert.deepEqual(await cancelled(hub, ship), ["Canceled", "no stock", 0]);
  assert.deepEqual(
    hub.calls().map(({ isCanceled, error, result }) => [isCanceled, error, result]),
    [
      [true, "The activity was canceled.", undefined],
      [undefined, undefined, "The activity was canceled."],
    ],
  );
});

test("retention purges a cancelled instance", async () => {
  const hub = createTestHub({ settings: { perdure: { retention: "1.00:00:00" } } });
  await cancelled(
    hub.replace(ship, () => hub.sleep({ days: 9 })),
    ship,
  );
  assert.equal((await hub.client.listInstances()).items.length, 1);
  await hub.advance({ days: 2 });
  assert.deepEqual((await hub.client.listInstances()).items, []);
});
