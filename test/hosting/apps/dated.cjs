// Each function is named after a kind of output, and gives it the `value` of its message.
const { app, output } = require("@azure/functions");

const connection = "AzureWebJobsStorage";
const outputs = {
  queue: output.storageQueue({ queueName: "dated-{label}", connection }),
  table: output.table({ tableName: "Dated", partitionKey: "{label}", connection }),
  blob: output.storageBlob({ path: "dated/last", connection }),
  serviceBus: output.serviceBusQueue({ queueName: "dated", connection }),
  cosmosDB: output.cosmosDB({ databaseName: "shop", containerName: "dated", connection }),
};
for (const [type, binding] of Object.entries(outputs)) {
  app.storageQueue(type, { queueName: "unused", connection, return: binding, handler: ({ value }) => value });
}
app.storageQueue("metadata", {
  queueName: "unused",
  connection,
  return: outputs.blob,
  handler: (_, { triggerMetadata: { at, nested } }) => [at, nested.at].join(" "),
});
app.http("stamp", {
  extraOutputs: [outputs.blob],
  async handler(request) {
    const text = await request.text();
    return { status: 201, headers: { "x-at": text }, body: text };
  },
});
