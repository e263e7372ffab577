import assert from "node:assert/strict";
import { it } from "node:test";
import { interceptStorage } from "#src/storage/intercept";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";

const open = (options) =>
  createMemoryStorage({ clock: new DrivenClock(), random: seededRandom(1), ...options });

it("shuffles deliveries the same way under the same seed", async () => {
  async function deliveries(seed) {
    const queue = open({ random: seededRandom(seed), shuffleMessages: true }).queue("work");
    await queue.create();
    for (let index = 0; index < 20; index++) await queue.send(`${index}`);
    return (await queue.receive(32, 1)).map(({ text }) => text);
  }
  assert.deepEqual(await deliveries(1), await deliveries(1));
  assert.notDeepEqual(await deliveries(1), await deliveries(2));
});

it("gives empty pages that continue, when asked to", async () => {
  const table = open({ shortPages: true }).table("rows");
  await table.create();
  await table.write("p", { kind: "insert", rowKey: "r", columns: {} });
  const pages = await Promise.all(Array.from({ length: 50 }, () => table.query({ where: [] })));
  assert.ok(pages.some(({ items, continuation }) => items.length === 0 && continuation));
});

it("lets another take an expired lease, after which the first holder cannot renew", async () => {
  const clock = new DrivenClock();
  const container = open({ clock }).container("leases");
  const [first, second] = ["1".repeat(32), "2".repeat(32)];
  await container.create();
  await container.lease().acquire(first, 15);
  await clock.advance(14_999);
  await assert.rejects(container.lease().acquire(second, 15), { fault: "conflict" });
  await clock.advance(1);
  await container.lease().acquire(second, 15);
  await assert.rejects(container.lease().renew(first), { fault: "conflict" });
});

it("restores its content from JSON", async () => {
  const storage = open();
  await Promise.all([
    storage.table("rows").create(),
    storage.queue("work").create(),
    storage.container("blobs").create(),
  ]);
  await storage.table("rows").write("p", { kind: "insert", rowKey: "", columns: { At: new Date(5), N: 1 } });
  await storage.container("blobs").put("a/b", Uint8Array.of(0, 255));
  const sent = await storage.queue("work").send("later", 9);
  const contents = JSON.parse(JSON.stringify(storage.dump()));

  const restored = open({ contents });
  assert.deepEqual({ ...restored.dump(), issuedIds: 0 }, { ...contents, issuedIds: 0 });
  assert.deepEqual((await restored.table("rows").get("p", "")).columns, { At: new Date(5), N: 1 });
  assert.notEqual((await restored.queue("work").send("new")).id, sent.id);
});

it("lets an interceptor see requests and repeat them", async () => {
  const seen = [];
  const queue = interceptStorage(open(), async ({ service, resource, operation, writes }, perform) => {
    seen.push(`${service} ${resource} ${operation} ${writes}`);
    await perform();
    return perform();
  }).queue("work");
  await queue.create();
  await queue.send("doubled");
  assert.equal(await queue.length(), 2);
  assert.deepEqual(seen, ["queue work create true", "queue work send true", "queue work length false"]);
});
