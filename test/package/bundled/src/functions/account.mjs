/* oxlint-disable typescript/await-thenable -- Until this app is installed, the name leads to Microsoft's types. */
import { existsSync, writeFileSync } from "node:fs";
import { app, NonRetriableError } from "durable-functions";

const twice = app.activity("twice", { handler: (number) => number * 2 });

app.activity("decline", {
  handler() {
    throw new NonRetriableError("Declined.");
  },
});

/** Holds the event loop for as long as the file exists. */
app.activity("block", {
  handler(file) {
    writeFileSync(file, "");
    while (existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  },
});

app.entity("account", (context) => context.df.return(context.df.getInput() + 1));

app.orchestration("double", async ({ df }) => {
  // It rejects before it is awaited.
  const declined = (async () => await df.callActivity("decline"))();
  await df.sleep(200);
  const doubled = await Promise.race([twice(df.getInput()), df.waitForExternalEvent("never")]);
  return declined.catch(() => doubled);
});
