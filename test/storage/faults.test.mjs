import assert from "node:assert/strict";
import { after, before, beforeEach, it } from "node:test";
import { inspect } from "node:util";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { startAzurite } from "../support/azurite.mjs";
import { startStorageProxy } from "../support/storage-proxy.mjs";

let azurite, proxy, table, queue, container;
before(async () => {
  azurite = await startAzurite();
  proxy = await startStorageProxy(azurite);
  const storage = createAzureStorage(proxy.connection);
  [table, queue, container] = [storage.table("faults"), storage.queue("faults"), storage.container("faults")];
  await Promise.all([table.create(), queue.create(), container.create()]);
});
after(() => Promise.all([proxy.stop(), azurite.stop()]));
beforeEach(() => {
  proxy.resetCounts();
  proxy.fault = undefined;
});

function failNext(...actions) {
  proxy.fault = () => actions.shift();
}

it("reports a conflict for a transaction that was applied but whose reply was lost", async () => {
  const etag = await table.write("p", { kind: "insert", rowKey: "", columns: {} });
  failNext("dropReply");
  await assert.rejects(
    table.transact("p", [{ kind: "replace", rowKey: "", etag, columns: { Commit: "mine" } }]),
    { fault: "conflict" },
  );
  assert.deepEqual((await table.get("p", "")).columns, { Commit: "mine" });
  assert.deepEqual(proxy.counts, { "table.write": 1, "table.transact": 2, "table.get": 1 });
});

it("doubles a send, and finds a deleted message gone, when the reply is lost", async () => {
  failNext("dropReply");
  const { id, popReceipt } = await queue.send("twice");
  assert.equal(await queue.length(), 2);
  failNext("dropReply");
  await assert.rejects(queue.delete(id, popReceipt), { fault: "notFound" });
  assert.equal(await queue.length(), 1);
});

it("tries four times, then reports a service unavailable that does not say that it is busy", async () => {
  failNext({ status: 503, code: "ServerBusy" }, "dropRequest", "dropReply");
  await container.put("blob", Buffer.from("kept"));
  proxy.fault = () => ({ status: 502, code: "BadGateway" });
  const requests = [table.get("p", "r"), queue.peek(1), container.get("blob")];
  await Promise.all(
    requests.map((one) => assert.rejects(one, { fault: "unavailable", message: /BadGateway/ })),
  );
  assert.deepEqual(proxy.counts, { "blob.put": 4, "table.get": 4, "queue.peek": 4, "blob.get": 4 });
});

it("waits out each way in which a service says that it is busy", async () => {
  const refusals = {
    table: { status: 500, code: "OperationTimedOut" },
    queue: { status: 503, code: "ServerBusy" },
    blob: { status: 429, code: "TooManyRequests" },
  };
  proxy.fault = ({ service, kind }) => proxy.counts[`${service}.${kind}`] <= 4 && refusals[service];
  await Promise.all([
    table.transact("busy", [{ kind: "insert", rowKey: "", columns: {} }]),
    queue.peek(1),
    container.put("busy", Buffer.from("kept")),
  ]);
  assert.deepEqual(proxy.counts, { "table.transact": 5, "queue.peek": 5, "blob.put": 5 });
});

it("bounds the requests and sockets of all storages of one account together", async (test) => {
  const slow = await startStorageProxy(azurite, { latencyMs: 100 });
  test.after(() => slow.stop());
  // On a busy machine a try could time out, and its repeat would be counted.
  const timeouts = { smallMs: 120_000, batchMs: 120_000, transferMs: 120_000 };
  const requests = Array.from({ length: 200 }, () =>
    createAzureStorage(slow.connection, { timeouts }),
  ).flatMap((storage) => [
    storage.table("faults").get("p", "absent"),
    storage.queue("faults").length(),
    storage.container("faults").get("absent"),
  ]);
  await Promise.all(requests);
  assert.equal(slow.total(), 600);
  assert.ok(slow.peaks.requests <= 128 && slow.peaks.sockets <= 128, inspect(slow.peaks));
});

it("gives up on a try that is never answered", async () => {
  const impatient = createAzureStorage(proxy.connection, {
    timeouts: { smallMs: 1000, batchMs: 1000, transferMs: 1000 },
  });
  failNext("hang");
  assert.equal(await impatient.table("faults").get("p", "absent"), undefined);
  assert.ok(proxy.counts["table.get"] >= 2);
});

it("names the endpoint it cannot reach, without the signature", async () => {
  proxy.fault = () => "dropRequest";
  const connectionString = `QueueEndpoint=${proxy.endpoints.queue};SharedAccessSignature=sv=1&sig=hush`;
  await assert.rejects(
    createAzureStorage({ settingName: "Orders", connectionString }).queue("faults").length(),
    (error) => {
      assert.equal(error.fault, "unavailable");
      assert.ok(error.message.includes(`${proxy.endpoints.queue} (setting Orders)`));
      assert.doesNotMatch(inspect(error, { depth: 9 }), /hush/);
      return true;
    },
  );
});

it("points at the key when it is refused", async () => {
  const connectionString = proxy.connectionString.replace("AccountKey=Eby8", "AccountKey=AAAA");
  const refused = createAzureStorage({ settingName: "Orders", connectionString }).queue("faults").length();
  await assert.rejects(refused, { fault: "forbidden", message: /key or signature in Orders/ });
  assert.equal(proxy.total(), 1);
});
