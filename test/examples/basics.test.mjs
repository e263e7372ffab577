import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { greetCities } from "../../dist/functions/chain.js";
import { countWords } from "../../dist/functions/fan-out.js";
import { approval, approveExpense } from "../../dist/functions/human-approval.js";
import "../../dist/functions/starters.js";

test("the chain greets its cities in order", async () => {
  const hub = createTestHub();
  assert.deepEqual(await hub.run(greetCities), ["Hello, Tokyo!", "Hello, Seattle!", "Hello, Cairo!"]);
  assert.deepEqual(await hub.run(greetCities, ["Oslo"]), ["Hello, Oslo!"]);
});

test("the fan-out adds up the words of every text", async () => {
  const hub = createTestHub();
  assert.equal(await hub.run(countWords, ["to be or not to be", " that is  the question", ""]), 10);
  assert.equal(await hub.run(countWords, []), 0);
});

for (const [answer, outcome] of [
  [true, "approved"],
  [false, "rejected"],
]) {
  test(`an expense is ${outcome} by an answer on the last day`, async () => {
    const hub = createTestHub();
    const id = await hub.client.startNew(approveExpense, { input: { amount: 120 } });
    await hub.advance({ days: 2, hours: 23 });
    assert.equal((await hub.client.getStatus(id)).customStatus, "waiting for approval");
    await hub.client.raiseEvent(id, approval, answer);
    assert.equal(await hub.client.waitForResult(id), outcome);
  });
}

test("an expense expires after three days without an answer", async () => {
  const hub = createTestHub();
  const start = hub.now;
  assert.equal(await hub.run(approveExpense, { amount: 120 }), "expired");
  assert.equal(Math.round((hub.now - start) / 3_600_000), 72);
});

test("a start with a bad expense is told what is wrong with it", async () => {
  const body = { amount: "a lot" };
  const response = await createTestHub().fetch("/api/start/approveExpense", { method: "POST", body });
  assert.equal(response.status, 400);
  assert.deepEqual((await response.json()).issues[0].path, ["amount"]);
});
