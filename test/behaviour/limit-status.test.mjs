import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { HOUR, never, playOnce, range, SECOND, storageScenario } from "./scenario.mjs";

const TOKEN = "x-ms-continuation-token";

async function allOf({ get }, path) {
  const items = [];
  let token = "";
  do {
    const response = await get(path, { [TOKEN]: token });
    assert.equal(response.status, 200);
    items.push(...(await response.json()));
    token = response.headers.get(TOKEN);
  } while (token);
  return items;
}

storageScenario("a limit shows its holders and its line, until it is idle", async (stage) => {
  app.orchestration("job", {
    concurrency: { limit: 1, key: (tenant) => tenant, name: "Jobs" },
    handler: async ({ df }) => df.waitForExternalEvent("go"),
  });
  const worker = await stage.start();
  const { client, get } = worker;
  const limits = () => allOf(worker, "limits?top=1");
  const acme = async () => (await limits()).find(({ key }) => key === "acme");
  for (const n of range(5)) {
    await client.startNew("job", { instanceId: `job-${n}`, input: "acme" });
    await stage.until(async () => (await acme())?.waiting === n);
  }
  await client.startNew("job", { instanceId: "other", input: "other" });
  await stage.until(async () => (await limits()).length === 2);

  const { id, holders, ...rest } = await acme();
  const settings = { kind: "concurrency", name: "Jobs", key: "acme", limit: 1, periodMs: null };
  assert.deepEqual(rest, { ...settings, holding: 1, waiting: 4 });
  assert.deepEqual(holders, [{ instanceId: "job-0", kind: "run", since: holders[0].since }]);

  await client.terminate("job-3", "");
  await client.raiseEvent("job-0", "go", null);
  await client.raiseEvent("other", "go", null);
  await stage.until(async () => (await acme()).waiting === 2 && (await limits()).length === 1);
  const waiters = `limits/${encodeURIComponent(id)}/waiters`;
  assert.deepEqual(await allOf(worker, `${waiters}?top=1`), [
    { instanceId: "job-2", activity: null },
    { instanceId: "job-4", activity: null },
  ]);

  assert.equal((await get(waiters, { [TOKEN]: "bm8" })).status, 400);
  for (const unknown of ["nothing", "%00%2F", "x".repeat(2000)])
    assert.equal((await get(`limits/${unknown}/waiters`)).status, 404);
});

test("long lines and many keys are read a page at a time", () =>
  playOnce(async (stage) => {
    app.activity("mail", { rateLimit: { limit: 1, periodMs: HOUR }, handler() {} });
    app.activity("quick", { concurrency: { limit: 1, key: (n) => n }, handler() {} });
    app.activity("slow", { concurrency: { limit: 30 }, handler: never });
    app.orchestration("fanOut", async ({ df }) => {
      const [name, count] = df.getInput();
      await Promise.all(range(count).map((n) => df.callActivity(name, n)));
    });
    const worker = await stage.start();
    await worker.run("fanOut", ["quick", 200]);
    await worker.client.startNew("fanOut", { instanceId: "mails", input: ["mail", 2001] });
    await worker.client.startNew("fanOut", { input: ["slow", 30] });
    await stage.until(async () => (await allOf(worker, "limits")).at(-1)?.waiting === 2000);
    await stage.sleep(10 * SECOND);
    let requests = 0;
    const intercept = (_, perform) => (requests++, perform());
    const reader = await stage.start({}, { isWorker: false, intercept });

    requests = 0;
    const [slow, mail, ...others] = await (await reader.get("limits")).json();
    assert.deepEqual([slow.holding, slow.holders.length, mail.periodMs, others], [30, 20, HOUR, []]);
    const front = await (await reader.get(`limits/${mail.id}/waiters?top=3`)).json();
    assert.deepEqual(front, Array(3).fill({ instanceId: "mails", activity: "mail" }));
    assert.equal(requests, 5);
    assert.equal((await allOf(reader, `limits/${mail.id}/waiters?top=333`)).length, 2000);
  }));
