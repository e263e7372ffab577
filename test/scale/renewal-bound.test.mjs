import assert from "node:assert/strict";
import { test } from "node:test";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { RenewalThread } from "#src/worker/renewal/renewal-thread";
import { eventually } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { startStorageProxy } from "../support/storage-proxy.mjs";
import { settingsFrom } from "../support/virtual-process.mjs";
import { realSystem } from "./real-app.mjs";

test("the renewal thread renews every message, within the bound on requests and sockets", async (context) => {
  const azurite = await startAzurite();
  const renewed = new Set();
  const proxy = await startStorageProxy(azurite, {
    latencyMs: 500,
    fault: ({ url }) => void renewed.add(url.split("?")[0]),
  });
  const thread = new RenewalThread({ settings: settingsFrom(), system: realSystem }, proxy.connection);
  context.after(() => (thread.close(), Promise.all([proxy.stop(), azurite.stop()])));
  const queue = createAzureStorage(azurite.connection).queue("held");
  await queue.create();
  await Promise.all(Array.from({ length: 64 }, () => queue.send("text")));
  const messages = [...(await queue.receive(32, 600)), ...(await queue.receive(32, 600))];

  const stops = messages.map((message) => thread.keep(queue, message, 3));
  await eventually(() => renewed.size === messages.length);
  const receipts = await Promise.all(stops.map((stop) => stop()));
  await Promise.all(messages.map(({ id }, index) => queue.delete(id, receipts[index])));
  assert.ok(proxy.peaks.requests <= 40 && proxy.peaks.sockets <= 40, JSON.stringify(proxy.peaks));
});
