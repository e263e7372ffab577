import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { account, transfer } from "../../dist/functions/locked-transfer.js";

async function openBank(deposits) {
  const hub = createTestHub();
  for (const [key, cents] of Object.entries(deposits))
    await hub.client.signalEntity(account(key), "deposit", cents);
  const balance = async (key) => (await hub.client.readEntityState(account(key))).entityState ?? 0;
  return { hub, balance };
}

test("of transfers that compete for one balance, only as many succeed as it covers", async () => {
  const { hub, balance } = await openBank({ a: 100 });
  const targets = ["b", "c", "d", "e", "f"];
  const outcomes = await Promise.all(targets.map((to) => hub.run(transfer, { from: "a", to, cents: 30 })));
  assert.equal(outcomes.filter((outcome) => outcome === "transferred").length, 3);
  assert.equal(await balance("a"), 10);
  assert.deepEqual(
    await Promise.all(targets.map(balance)),
    outcomes.map((outcome) => ({ transferred: 30, "insufficient funds": 0 })[outcome]),
  );
});

test("transfers in opposite directions do not deadlock", async () => {
  const { hub, balance } = await openBank({ a: 100, b: 100 });
  await Promise.all([
    hub.run(transfer, { from: "a", to: "b", cents: 30 }),
    hub.run(transfer, { from: "b", to: "a", cents: 5 }),
  ]);
  assert.deepEqual([await balance("a"), await balance("b")], [75, 125]);
});

test("a bad amount or an overdraft changes nothing", async () => {
  const { hub, balance } = await openBank({ a: 100 });
  await assert.rejects(hub.run(transfer, { from: "a", to: "b", cents: -5 }), { refusal: "invalid" });
  await assert.rejects(hub.run(transfer, { from: "a", to: "a", cents: 5 }), { refusal: "invalid" });
  await assert.rejects(hub.client.signalEntity(account("a"), "deposit", "50"), { refusal: "invalid" });
  await hub.client.signalEntity(account("a"), "withdraw", 101);
  await hub.settle();
  assert.deepEqual([await balance("a"), await balance("b")], [100, 0]);
});
