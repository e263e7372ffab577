import assert from "node:assert/strict";
import { after, test } from "node:test";
import { hostJson, link, startDev, write } from "../cli/dev-app.mjs";
import { temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

test("on a developer's machine, the log of a failure gives the line of the source", async (t) => {
  const root = temporaryFolder();
  const code = `import { app } from "perdure";
    type Unused = never;
    const charge = app.activity("charge", { handler: () => Promise.reject(new Error("Declined")) });
    app.orchestration("order", function* () {
      try { yield charge(); } catch { throw new Error("Unpaid"); }
    });`;
  write(root, { "package.json": { main: "order.ts" }, "host.json": hostJson(), "order.ts": code });
  link(root, "perdure", "tsx");
  const dev = await startDev(root, azurite);
  t.after(() => dev.stop());
  await fetch(`${dev.origin}/api/durabletask/orchestrators/order`, { method: "POST" });
  await dev.waitForOutput(/Orchestration failed.*\n +at .*order\.ts:5:/);
  assert.match(dev.output(), /Activity failed.*\n +at .*order\.ts:3:/);
});
