// Each name sorts before `api`, so that these functions answer beside a catch-all of that name.
const { setTimeout: delay } = require("node:timers/promises");
const { app } = require("@azure/functions");
const df = require("perdure");

app.setup({ enableHttpStream: process.env.STREAMS === "on" });

df.app.orchestration("mirror", function* (context) {
  return context.df.getInput();
});
df.app.entity("note", (context) => context.df.setState(context.df.getInput()));

df.app.client.http("a1", {
  route: "begin",
  async handler(request, client) {
    const instanceId = await client.startNew("mirror", { input: await request.text() });
    return client.createCheckStatusResponse(request, instanceId);
  },
});
app.http("a2", { route: "params/{id}/{page?}", handler: ({ params }) => ({ jsonBody: params }) });

app.http("a3", {
  route: "wait/{label}",
  async handler({ params: { label } }, context) {
    const signal = df.getSignal(context);
    console.log(`${label} waits`);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    console.log(`${label} heard: ${signal.reason.message}`);
  },
});

/** Heeds no signal. */
async function* ticks(count) {
  for (let tick = 0; tick < count; tick++) {
    yield Buffer.from(".");
    await delay(50);
  }
}
app.http("a4", { route: "endless", handler: () => ({ body: ReadableStream.from(ticks(Infinity)) }) });
app.http("a5", {
  route: "download",
  handler: () => ({ headers: { "content-length": "25" }, body: ReadableStream.from(ticks(25)) }),
});
app.http("a6", { route: "options", methods: ["OPTIONS"], handler: () => ({ body: "mine" }) });
app.http("a7", { route: "large", handler: () => ({ body: Buffer.alloc(32_000_000) }) });
app.http("a8", {
  route: "slow",
  handler(_, context) {
    console.log("slow waits");
    return delay(3_600_000, {}, { signal: df.getSignal(context) });
  },
});
app.http("a9", {
  route: "lenient",
  async handler(request) {
    try {
      return { body: await request.text() };
    } catch {
      return { body: "nothing" };
    }
  },
});
