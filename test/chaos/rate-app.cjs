// The app of rate.mjs. Each beginning of the activity is written to a journal outside the engine.
const { appendFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { app } = require("perdure");

const ask = app.activity("ask", {
  rateLimit: { limit: 5, periodMs: 1000 },
  async handler(call, { attempt }) {
    appendFileSync(process.env.RATE_JOURNAL, `${Date.now()} ${process.pid}\n`);
    await sleep(300);
    if (call % 5 === 0 && attempt === 1) throw new Error("The first attempt fails.");
    return call;
  },
});

app.orchestration("askMany", async ({ df }) => {
  const retry = { firstRetryIntervalInMilliseconds: 100, maxNumberOfAttempts: 2 };
  const answers = await Promise.all(
    Array.from({ length: df.getInput() }, (_, call) => ask(call).withRetry(retry)),
  );
  return answers.every((answer, call) => answer === call);
});
