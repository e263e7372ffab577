import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { createClient } from "perdure";
import * as processes from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { CUSTOM_HANDLER, startFunctionsHost } from "../support/functions-host.mjs";

const azurite = await startAzurite();
const { connectionString } = azurite;
after(() => azurite.stop());

const logLevel = { default: "Warning", Function: "Information", "Host.Triggers.DurableTask": "Debug" };
const env = {
  AzureWebJobsStorage: connectionString,
  "AzureFunctionsJobHost__logging__logLevel__Function.quiet": "Error",
};

const WAYS = {
  "perdure start": { start: (root) => processes.startApp(root, { connectionString, env }) },
  "the Node worker": {
    isHosted: true,
    start(root) {
      const worker = join(processes.REPOSITORY, "test/support/node-worker.mjs");
      return processes.launch(process.execPath, [worker], { cwd: root, env });
    },
  },
  "a custom handler": {
    isHosted: true,
    customHandler: CUSTOM_HANDLER,
    async start(root) {
      await processes.runPerdure(root, ["build"]);
      const host = await startFunctionsHost(root, { env });
      return { ...host.handler, stop: () => host.kill() };
    },
  },
};

for (const [name, way] of Object.entries(WAYS)) {
  const { customHandler, isHosted = false } = way;
  test(`host.json and app settings set levels by category under ${name}`, async (t) => {
    const hubName = processes.uniqueHubName();
    const root = processes.createApp(["test/hosting/apps/logging.cjs"], {
      hostJson: { customHandler, logging: { logLevel } },
      durableTask: { hubName },
    });
    const app = await way.start(root);
    t.after(() => app.stop("SIGKILL"));
    const join = () => createClient({ connectionString, hubName }).catch(() => undefined);
    await (await processes.eventually(join)).startNew("chatter");
    await app.waitForOutput(/Orchestration completed/);
    const [line] = await app.waitForOutput(/info  said aloud function=loud .*/);

    assert.match(app.output(), /debug Activity scheduled/);
    assert.doesNotMatch(app.output(), /kept quiet|Took a partition/);
    assert.equal(line.endsWith("sentAs=warning"), isHosted);
    assert.equal(app.output().includes("Host.Function.Console"), isHosted);
  });
}
