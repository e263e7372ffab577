import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { app } from "perdure";
import { checkSavedHistory } from "#src/takeover/check/saved-history";
import { settingsFrom } from "../support/virtual-process.mjs";

const HOUR = 3_600_000;

const step = app.activity("step", { handler: (input) => input });
const order = (cleanUp) => async (df) => {
  await Promise.all([step(1), df.sleep(1000)]);
  try {
    return await Promise.race([df.waitForExternalEvent("go"), df.sleep(9 * HOUR)]);
  } catch (error) {
    return await cleanUp(error);
  }
};
const original = order((error) => step("undo").then(() => Promise.reject(error)));
const longer = order(() => step("undo").then(() => step("more")));
const forgiving = order(() => step("undo"));
app.orchestration("order", ({ df }) => original(df));

/** Gives a function from code to what a replay of the run's saved history says of it. */
async function record(status, options, steer) {
  const hub = createTestHub();
  const id = await hub.client.startNew("order", options);
  await hub.advance(HOUR);
  await steer?.(hub.client, id);
  await hub.advance(2 * HOUR);
  assert.equal((await hub.client.getStatus(id)).runtimeStatus, status);
  const json = JSON.stringify({ events: await hub.history(id) });
  return async (code) => {
    const program = { orchestrator: () => code, activity: () => step };
    const { problems } = await checkSavedHistory({ program, settings: settingsFrom({}) }, json);
    return problems[0]?.errorMessage;
  };
}

const cancel = (client, id) => client.cancel(id, "no stock");

test("an async run's history is replayed, finished or not", async () => {
  for (const replay of [
    await record("Running"),
    await record("Completed", {}, (client, id) => client.raiseEvent(id, "go")),
  ]) {
    assert.equal(await replay(original), undefined);
    assert.match(await replay(async (df) => df.sleep(1)), /activity "step".*timer/);
  }
});

test("a cancelled run must clean up and end as it did", async () => {
  const replay = await record("Canceled", {}, cancel);
  assert.equal(await replay(original), undefined);
  assert.match(await replay(longer), /ends in cancellation, but the code goes on/);
  assert.match(await replay(forgiving), /ends in cancellation, but the code returns a result/);
  assert.match(await replay(order((error) => Promise.reject(error))), /activity "step"/);
});

test("so must one that ran out of time", async () => {
  const replay = await record("Failed", { timeoutMs: 2 * HOUR });
  for (const code of [original, forgiving]) assert.equal(await replay(code), undefined);
  assert.match(await replay(longer), /ends in a timeout, but the code goes on/);
});

test("a delayed start that was cancelled ran no code, and fits any", async () => {
  const replay = await record("Canceled", { startAt: new Date("2031-01-01") }, cancel);
  const tidy = async (df) => df.sleep(1).finally(() => step("undo"));
  for (const code of [original, tidy, async () => "done"]) assert.equal(await replay(code), undefined);
});
