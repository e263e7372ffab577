import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { inBothStyles } from "./both-styles.mjs";
import { MINUTE, playOnce, range, retry, storageScenario } from "./scenario.mjs";

const numbered = (count, first) => Object.fromEntries(range(count, first).map((key) => [`k${key}`, "v"]));
const ODD = JSON.parse('{"__proto__":"p","constructor":"","a b/é\'":"x=y\\n"}');

storageScenario("tags are in the claim, and reach a child and a restart", async (stage) => {
  const child = app.orchestration("child", async ({ df }) => df.sleep(1));
  app.orchestration("parent", async () => {
    await child(undefined, "tagged").withTags(ODD).withRetry(retry(2)).withTimeout(MINUTE);
    await child(undefined, "plain");
  });
  const { client, reach } = await stage.start({}, { isWorker: false });
  const id = await client.startNew("parent", { tags: ODD });
  assert.deepEqual((await reach(id, "Pending")).tags, ODD);
  await stage.start();
  assert.deepEqual((await reach(id, "Completed")).tags, ODD);
  assert.deepEqual((await client.getStatus("tagged")).tags, ODD);
  assert.equal((await client.getStatus("plain")).tags, undefined);
  assert.deepEqual((await reach(await client.restart(id), "Completed")).tags, ODD);
  await client.startNew("child", { instanceId: id, tags: {} });
  assert.equal((await reach(id, "Completed")).tags, undefined);
});

inBothStyles("the code's tags last through continueAsNew and a rewind", async (stage, register) => {
  let isMended = false;
  app.activity("charge", { handler: () => assert.ok(isMended) });
  register("order", function* ({ df }) {
    if (df.getInput()) {
      yield df.callActivity("charge");
      return df.setTags({ stage: "paid" });
    }
    df.setTags({ stage: "new", draft: null, unknown: null });
    yield df.waitForExternalEvent("go");
    df.setTags({ stage: "paying" });
    df.continueAsNew("second");
    return df.setTags({ late: "ignored" });
  });
  const { client, reach, history } = await stage.start();
  const id = await client.startNew("order", { tags: { customer: "c-17", draft: "yes" } });
  await stage.until(async () => (await client.getStatus(id)).waitingFor);
  assert.deepEqual((await client.getStatus(id)).tags, { customer: "c-17", stage: "new" });
  assert.equal((await history(id)).length, 3);
  await client.raiseEvent(id, "go");
  assert.deepEqual((await reach(id, "Failed")).tags, { customer: "c-17", stage: "paying" });
  isMended = true;
  await client.rewind(id);
  assert.deepEqual((await reach(id, "Completed")).tags, { customer: "c-17", stage: "paid" });
});

inBothStyles("an eleventh tag fails the run before its next step", async (stage, register) => {
  let calls = 0;
  app.activity("count", { handler: () => ++calls });
  register("greedy", function* ({ df }) {
    df.setTags(df.getInput());
    return yield df.callActivity("count");
  });
  const { run, fail } = await stage.start();
  const tags = numbered(10);
  const failed = await fail("greedy", numbered(1, 10), { tags });
  assert.match(failed.output, /11 tags. The limit is 10/);
  assert.deepEqual(failed.tags, tags);
  assert.match((await fail("greedy", { count: 1 })).output, /"count" must be a string/);
  assert.equal(await run("greedy", { k0: null, other: "v" }, { tags }), 1);
});

test("bad tags start nothing, nor do any while a worker could drop them", () =>
  playOnce(async (stage) => {
    const first = await stage.start({}, { isWorker: false });
    const bad = [
      numbered(11),
      { "": "v" },
      { "a=b": "v" },
      { ["k".repeat(65)]: "v" },
      { k: "v".repeat(257) },
    ];
    for (const tags of [...bad, { k: 1 }, { k: null }, ["a"], "a=b", new Map([["a", "b"]])])
      await assert.rejects(first.client.startNew("order", { tags }), { refusal: "invalid", message: /tag/ });
    await stage.pretendOldWorker(MINUTE);
    const { client } = await stage.start({}, { isWorker: false });
    await assert.rejects(client.startNew("order", { tags: { a: "b" } }), { refusal: "conflict" });
    assert.deepEqual(await client.getStatusAll(), []);
  }));
