const { setTimeout: delay } = require("node:timers/promises");
const df = require("perdure");
const { app, input, output } = require("@azure/functions");

let prepared = false;
app.hook.appStart(async () => {
  await delay(20);
  prepared = true;
});
app.hook.appTerminate(() => console.log("terminate hook ran"));
app.hook.preInvocation((hook) => {
  if (hook.invocationContext.functionName === "hooked") hook.inputs = [`${String(hook.inputs[0])} before`];
});
app.hook.postInvocation((hook) => {
  if (hook.invocationContext.functionName === "hooked") hook.result += " after";
});

/** Runs one activity by name, and reports its result or its error. */
df.app.orchestration("call", function* (context) {
  const { activity, input } = context.df.getInput();
  try {
    return { result: yield context.df.callActivity(activity, input) };
  } catch (error) {
    return { error: error.message };
  }
});

df.app.activity("hooked", { handler: (text) => `${text} ${prepared ? "prepared" : "unprepared"}` });

df.app.orchestration("steps", function* (context) {
  const { count, holdAt, holdMs } = context.df.getInput();
  let total = 0;
  for (let step = 0; step < count; step++) {
    total += yield context.df.callActivity("step", { step, holdMs: step === holdAt ? holdMs : 0 });
  }
  return total;
});

df.app.activity("step", {
  async handler({ step, holdMs }) {
    console.log(`began step ${step}`);
    if (process.env.HOLD_STEPS) await delay(holdMs);
    return step;
  },
});

df.app.activity("ownStatus", {
  extraInputs: [df.input.durableClient()],
  handler: async (_, context) =>
    (await df.getClient(context).getStatus(context.triggerMetadata.instanceId)).name,
});

const connection = "AzureWebJobsStorage";
const blobOut = output.storageBlob({ path: "notes/{data.id}.json", connection });
const rowsOut = output.table({ tableName: "Notes", partitionKey: "{owner}", connection });
df.app.activity("save", {
  extraOutputs: [blobOut, rowsOut],
  return: output.storageQueue({ queueName: "%JOBS_QUEUE%", connection }),
  handler(note, context) {
    context.extraOutputs.set(blobOut, note);
    context.extraOutputs.set(rowsOut, [{ RowKey: note.id, price: note.price }]);
    if (note.fail) throw new Error("not saved");
    return ["saved", { id: note.id }];
  },
});

const blobIn = input.storageBlob({ path: "notes/{id}.json", connection });
const rowIn = input.table({ tableName: "Notes", partitionKey: "{owner}", rowKey: "{id}", connection });
const rowsIn = input.table({ tableName: "Notes", filter: "PartitionKey eq '{owner}'", connection });
df.app.activity("load", {
  extraInputs: [blobIn, rowIn, rowsIn],
  handler: (_, { extraInputs }) => ({
    blob: extraInputs.get(blobIn),
    row: extraInputs.get(rowIn),
    rows: extraInputs.get(rowsIn),
  }),
});

df.app.client.storageQueue("startFromQueue", {
  queueName: "starts",
  connection,
  handler: ({ instanceId }, client) =>
    client.startNew("call", { instanceId, input: { activity: "hooked", input: "queued" } }),
});

app.http("callActivity", {
  extraInputs: [df.input.durableClient()],
  async handler(request, context) {
    const client = df.getClient(context);
    const instanceId = await client.startNew("call", { input: await request.json() });
    return client.waitForCompletionOrCreateCheckStatusResponse(request, instanceId, {
      timeoutInMilliseconds: 30_000,
    });
  },
});

const refuseAll = () => ({ issues: [{ message: "Not this.", path: ["total"] }] });
const picky = df.app.orchestration("picky", {
  input: { "~standard": { version: 1, vendor: "test", validate: refuseAll } },
  handler: async () => {},
});
df.app.client.http("startPicky", { handler: (_, client) => client.startNew(picky) });
