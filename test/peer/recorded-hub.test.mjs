import assert from "node:assert/strict";
import { test } from "node:test";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";
import { loadRecordedHub, readRecordedHub, RECORDED_HUBS } from "../support/recorded-hub.mjs";

async function load(hub) {
  const clock = new DrivenClock(Date.parse(hub.recordedAt));
  const storage = createMemoryStorage({ clock, random: seededRandom(1) });
  await clock.run(loadRecordedHub(storage, hub));
  return storage;
}

for (const name of RECORDED_HUBS) {
  test(`every row and message of ${name} is loaded, and hidden messages stay hidden`, async () => {
    const hub = readRecordedHub(name);
    const { tables, queues } = (await load(hub)).dump();
    for (const [table, rows] of Object.entries(hub.tables)) {
      assert.equal((tables[table] ?? tables[table.toLowerCase()]).length, rows.length);
    }
    for (const [queue, messages] of Object.entries(hub.queues)) {
      assert.deepEqual(
        Object.fromEntries(queues[queue].map(({ text, hiddenForMs }) => [text, hiddenForMs > 0])),
        Object.fromEntries(messages.map(({ text, hiddenUntil }) => [text, hiddenUntil !== undefined])),
      );
    }
  });
}

test("the address of a large value points into the storage that the hub is loaded into", async () => {
  const storage = await load(readRecordedHub("json-messages"));
  const status = await storage.table("ShopInstances").get("@counter@large", "");
  const start = await storage.table("ShopHistory").get("@counter@large", "0000000000000001");
  assert.equal(
    decodeURIComponent(status.columns.Input),
    decodeURIComponent(storage.container("shop-largemessages").url(start.columns.InputBlobName)),
  );
});

test("moving a recording in time moves the times inside base64 messages too", () => {
  const timerOf = (hub) => {
    const { text } = Object.values(hub.queues)
      .flat()
      .find((message) => message.hiddenUntil);
    return Date.parse(JSON.parse(Buffer.from(text, "base64")).TaskMessage.Event.FireAt);
  };
  const hub = readRecordedHub("base64-messages");
  const moved = readRecordedHub("base64-messages", { recordedAt: Date.parse(hub.recordedAt) - 86_400_000 });
  assert.equal(timerOf(hub) - timerOf(moved), 86_400_000);
});
