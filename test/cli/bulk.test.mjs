import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { createClient } from "perdure";
import { createApp, eventually, startApp } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { startStorageProxy } from "../support/storage-proxy.mjs";
import { runCli } from "./run.mjs";

const hubName = "Shop";
const storageProvider = { partitionCount: 2, maxQueuePollingInterval: "00:00:00.2" };
const root = createApp(["test/observability/app.mjs", "test/cli/logging-app.mjs"], {
  durableTask: { hubName, storageProvider, tracing: { traceReplayEvents: true } },
});
let azurite, app, client;

before(async () => {
  azurite = await startAzurite();
  const { connectionString } = azurite;
  app = await startApp(root, { connectionString });
  client = await createClient({ connectionString, hubName });
});
after(async () => {
  await app?.stop();
  await azurite?.stop();
});

const through = ({ connectionString }, ...args) =>
  runCli(args, { cwd: root, env: { AzureWebJobsStorage: connectionString } });
const perdure = (...args) => through(azurite, ...args);
const statusOf = async (id) => (await client.getStatus(id)).runtimeStatus;
const reaches = (id, status) => eventually(async () => (await statusOf(id)) === status);
const isCounted = (action, instanceIdPrefix, count) =>
  eventually(async () => (await client.bulk.plan(action, { instanceIdPrefix })).count === count);
async function started(name, ids, status) {
  await Promise.all(
    ids.map(async (instanceId) => reaches(await client.startNew(name, { instanceId }), status)),
  );
}

describe("commands for many instances", { concurrency: 3 }, () => {
  test("show the count, and act only with --yes", async () => {
    await started("waiting", ["stuck-1", "stuck-2", "spared"], "Running");
    await started("hello", ["stuck-done"], "Completed");
    await isCounted("terminate", "stuck-", 2);
    const unasked = await perdure("terminate", "--prefix", "stuck-");
    assert.equal(unasked.code, 2);
    assert.match(unasked.stderr, /Terminate 2 unfinished instances in the task hub Shop\?.*--yes/);
    const { code, stdout } = await perdure(
      "terminate",
      "--prefix",
      "stuck-",
      "--reason",
      "Stuck",
      "--yes",
      "--json",
    );
    assert.deepEqual([code, JSON.parse(stdout)], [0, { instancesAccepted: 2 }]);
    await reaches("stuck-2", "Terminated");
    assert.deepEqual(
      [(await client.getStatus("stuck-2")).output, await statusOf("spared")],
      ["Stuck", "Running"],
    );
  });

  test("take several ids, and report those that were skipped or failed", async () => {
    await started("failing", ["plain"], "Failed");
    await started("saga", ["undone"], "Failed");
    const { code, stdout } = await perdure("rewind", "plain", "undone", "absent", "--yes");
    assert.equal(code, 1);
    assert.match(
      stdout,
      /request for 1 instance\.\nSkipped 1: .*\nFailed on 1:\n {2}'undone': .*would forget/,
    );
  });

  test("outlast lost replies, and stop when storage refuses them", async (t) => {
    const ids = Array.from({ length: 14 }, (_, index) => `old-${index}`);
    await started("hello", ids, "Completed");
    await isCounted("purge", "old-", 14);
    const proxy = await startStorageProxy(azurite);
    t.after(proxy.stop);
    const purge = () => through(proxy, "purge", "--prefix", "old-", "--yes", "--json");

    proxy.fault = ({ kind }) => kind === "list" && { status: 403, code: "AuthorizationFailure" };
    const refused = await purge();
    const { instancesDeleted, failed, stopped } = JSON.parse(refused.stdout);
    assert.deepEqual([refused.code, instancesDeleted], [1, 0]);
    assert.match(stopped, /Storage is failing/);
    assert.ok(failed >= 3 && failed < 14);

    let writes = 0;
    proxy.fault = ({ method }) => method !== "GET" && ++writes % 7 === 0 && "dropReply";
    const { code, stdout, stderr } = await purge();
    assert.deepEqual([code, JSON.parse(stdout)], [0, { instancesDeleted: 14 }], stderr);
  });
});

test("the app's own server takes a selection", async () => {
  await started("waiting", ["selected"], "Running");
  const body = JSON.stringify({ instances: [{ instanceId: "selected" }] });
  const response = await fetch(`${app.origin}/api/durabletask/bulk/cancel`, { method: "POST", body });
  assert.deepEqual(await response.json(), { done: 1, skipped: 0, failed: [] });
  await reaches("selected", "Canceled");
});

test("a replay for an input writes no log line", async () => {
  await started("chatty", ["chatty"], "Failed");
  await app.waitForOutput(/Said once/);
  const said = () => app.output().match(/Said /g).length;
  const linesBefore = said();
  const response = await fetch(`${app.origin}/api/durabletask/instances/chatty/steps/0/input`);
  assert.equal(await response.json(), "Declined");
  const { output } = await app.stop();
  assert.equal(output.match(/Said /g).length, linesBefore);
});
