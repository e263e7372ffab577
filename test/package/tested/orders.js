/* oxlint-disable typescript/await-thenable -- Until this app is installed, the name leads to Microsoft's types. */
const { app } = require("@azure/functions");
const df = require("durable-functions");

df.app.activity("price", { handler: (item) => item.length });

df.app.orchestration("order", function* (context) {
  const price = yield context.df.callActivity("price", context.df.getInput());
  yield context.df.createTimer(new Date(context.df.currentUtcDateTime.getTime() + 86_400_000));
  return { price, id: context.df.newGuid().length };
});

/** The price of nothing fails a day before it is awaited. */
df.app.orchestration("quote", async ({ df: context }) => {
  const refused = (async () => await context.callActivity("price", null))();
  await context.sleep(86_400_000);
  const price = await Promise.race([
    context.waitForExternalEvent("bid"),
    context.callActivity("price", "tea"),
  ]);
  await context.callActivity("price", "jam");
  return [price, await refused.catch((error) => error.name), await context.waitForExternalEvent("bid")];
});

/** The wait that lost its race must not take the event. */
exports.quote = async (hub) => {
  const id = await hub.client.startNew("quote");
  await hub.advance({ days: 2 });
  await hub.client.raiseEvent(id, "bid", 5);
  return hub.client.waitForResult(id);
};

exports.placeOrder = async (request, context) => ({
  jsonBody: await df.getClient(context).startNew("order", { input: await request.text() }),
});

app.http("placeOrder", { extraInputs: [df.input.durableClient()], handler: exports.placeOrder });
