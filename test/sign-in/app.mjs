import { input, output } from "@azure/functions";
import { app } from "perdure";

const blob = { connection: "Blobs", path: "receipts/last" };
const table = { connection: "Tables", tableName: "Receipts", partitionKey: "p", rowKey: "r" };
const [blobOut, blobIn] = [output.storageBlob(blob), input.storageBlob(blob)];
const [rowOut, rowIn] = [output.table(table), input.table(table)];
const queueOut = output.storageQueue({ connection: "Queues", queueName: "receipts" });

/** Blocks the event loop, so that only the renewal thread can keep its work. */
app.activity("pack", {
  handler({ blockMs }) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
    return "x".repeat(100_000);
  },
});
app.activity("file", {
  extraOutputs: [blobOut, rowOut, queueOut],
  handler(_, { extraOutputs }) {
    extraOutputs.set(blobOut, "paid");
    extraOutputs.set(rowOut, { total: 7 });
    extraOutputs.set(queueOut, "paid");
  },
});
app.activity("read", {
  extraInputs: [blobIn, rowIn],
  handler: (_, { extraInputs }) => [extraInputs.get(blobIn), extraInputs.get(rowIn).total],
});

app.orchestration("order", function* ({ df }) {
  const parcel = yield df.callActivity("pack", df.getInput());
  yield df.callActivity("file");
  return [parcel.length, ...(yield df.callActivity("read"))];
});
app.client.http("order-now", {
  async handler(request, client) {
    const id = await client.startNew("order", { input: await request.json() });
    return client.createCheckStatusResponse(request, id);
  },
});
