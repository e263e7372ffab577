import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { askModel, mailApprover, runAgent, setBudget } from "../../dist/functions/tenant-agent.js";

const job = (tenant, more) => ({ tenant, goal: "refund order 7", ...more });
const newHub = () => createTestHub().replace(mailApprover, () => {});
const decide = (hub, decision) =>
  hub.fetch(`${hub.calls(mailApprover).at(-1).input.url}?decision=${decision}`, { method: "POST" });

test("a job waits for more budget and for approval, and its words can be followed", async () => {
  const hub = newHub();
  const id = await hub.client.startNew(runAgent, { input: job("acme", { budget: 1 }) });
  await hub.advance({ hours: 1 });
  await assert.rejects(hub.client.update(id, setBudget, 0), /1 calls are spent/);
  assert.deepEqual(await hub.client.update(id, setBudget, 9), { left: 8 });
  await hub.advance({ hours: 1 });
  assert.equal((await decide(hub, "approve")).status, 200);
  assert.equal((await decide(hub, "reject")).ok, false);

  const words = [];
  for await (const { value, activity } of hub.client.watch(id)) if (activity) words.push(value);
  assert.match(words.join(" "), /^I am finding out .* May I refund order 7\? Done: refund order 7\.$/);
  assert.equal(await hub.client.waitForResult(id), "Done: refund order 7.");
});

test("tenants take turns within their own limit, share the model's rate, and are tidied after 30 days", async () => {
  const hub = newHub().replace(askModel, () => ({ text: "May I?", next: "act" }));
  const tenants = ["acme", "acme", "acme", "b", "c", "d", "e"];
  for (const [index, tenant] of tenants.entries())
    await hub.client.startNew(runAgent, { instanceId: `job-${index}`, input: job(tenant) });
  await hub.advance({ minutes: 1 });
  const times = hub.calls(askModel).map(({ startedAt }) => startedAt);
  assert.deepEqual([times.length, times[5] - times[0] >= 1000], [6, true]);
  const { waitingFor } = await hub.client.getStatus("job-2");
  assert.deepEqual(waitingFor, ['a permit of the concurrency limit "runAgent" for "acme"']);

  assert.equal(await hub.client.waitForResult("job-2"), "not approved");
  await hub.advance({ days: 31 });
  assert.deepEqual(await hub.client.getStatusBy({ name: "runAgent" }), []);
});
