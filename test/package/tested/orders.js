const { app } = require("@azure/functions");
const df = require("durable-functions");

df.app.activity("price", { handler: (item) => item.length });

df.app.orchestration("order", function* (context) {
  const price = yield context.df.callActivity("price", context.df.getInput());
  yield context.df.createTimer(new Date(context.df.currentUtcDateTime.getTime() + 86_400_000));
  return { price, id: context.df.newGuid().length };
});

exports.placeOrder = async (request, context) => ({
  jsonBody: await df.getClient(context).startNew("order", { input: await request.text() }),
});

app.http("placeOrder", { extraInputs: [df.input.durableClient()], handler: exports.placeOrder });
