import assert from "node:assert/strict";
import { after, test } from "node:test";
import { runCli } from "../cli/run.mjs";
import { createApp, startNodeWorker } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { followEvents, progressUrl } from "../support/event-source.mjs";

const APP = "test/hosting/apps/progress.cjs";
const azurite = await startAzurite();
const env = {
  AzureWebJobsStorage: azurite.connectionString,
  AZURE_FUNCTIONS_ENVIRONMENT: "Development",
  WEBSITE_HOSTNAME: "localhost:7071",
};
after(() => azurite.stop());

/** Replies only once the greeting has come, so the response cannot have waited for the run. */
async function converse({ origin }) {
  const started = await fetch(`${origin}/api/durabletask/orchestrators/greeting/talk`, { method: "POST" });
  const { statusQueryGetUri, sendEventPostUri } = await started.json();
  const reply = { method: "POST", body: '"bye"', headers: { "content-type": "application/json" } };
  const [startedAt, seen] = [Date.now(), []];
  const connect = (headers) => fetch(progressUrl(statusQueryGetUri), { headers });
  for await (const { data } of followEvents(connect)) {
    seen.push(data.value ?? data.runtimeStatus);
    if (data.value === "hello") await fetch(sendEventPostUri.replace("{eventName}", "reply"), reply);
  }
  assert.deepEqual(seen, ["hello", "bye", "Completed"]);
  assert.ok(Date.now() - startedAt < 60_000);
}

test("under a Node worker, events come though the host buffers, and perdure watch prints them", async (t) => {
  const root = createApp([APP]);
  const worker = await startNodeWorker(root, { env });
  t.after(() => worker.stop("SIGKILL"));
  await converse(worker);
  const { code, stdout, stderr } = await runCli(["watch", "talk"], { cwd: root, env });
  assert.match(stdout, /^0 {2}\S+ {2}greet#1 {2}"hello"\n1 {2}\S+ {2}orchestrator {2}"bye"\n$/);
  assert.deepEqual([code, stderr], [0, "'talk' is Completed.\n"]);
});
