import assert from "node:assert/strict";
import { test } from "node:test";
import { TableBindings } from "#src/hosting/bindings/table-bindings";
import { startAzurite } from "../support/azurite.mjs";

test("two runs that write the same row to a table that does not exist yet both succeed", async (t) => {
  const azurite = await startAzurite();
  t.after(() => azurite.stop());
  const tables = new TableBindings(azurite.connection);
  const keys = { partitionKey: "p", rowKey: "r" };
  await Promise.all([1, 2].map(() => tables.write("Receipts", keys, [{ total: 7 }])));
  assert.deepEqual(await tables.read("Receipts", { ...keys, take: 1 }), {
    PartitionKey: "p",
    RowKey: "r",
    total: 7,
  });
  await assert.rejects(tables.write("Receipts", keys, [{ total: 8 }]), /EntityAlreadyExists/);
});
