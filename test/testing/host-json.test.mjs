import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { createTestHub } from "perdure/testing";
import { app } from "perdure";

const scratch = mkdtempSync(join(tmpdir(), "perdure-hub-"));
after(() => rmSync(scratch, { recursive: true }));

const work = app.activity("work", { handler: () => "done" });
const version = app.orchestration("version", function* ({ df }) {
  return df.version;
});
const job = app.orchestration("job", function* ({ df }) {
  const result = yield work();
  yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + 30 * 86_400_000));
  return result;
});

function appWith(hostJson) {
  const folder = mkdtempSync(join(scratch, "app (1) "));
  writeFileSync(
    join(folder, "host.json"),
    typeof hostJson === "string" ? hostJson : JSON.stringify(hostJson),
  );
  mkdirSync(join(folder, "test/unit"), { recursive: true });
  return folder;
}

const withDurableTask = (durableTask) => appWith({ version: "2.0", extensions: { durableTask } });

function hubIn(folder, options) {
  const before = process.cwd();
  process.chdir(folder);
  try {
    return createTestHub(options);
  } finally {
    process.chdir(before);
  }
}

test("a hub follows the app's host.json, from its folder or any below", async () => {
  const root = withDurableTask({ defaultVersion: "2.0", hubName: "Orders" });
  assert.equal(await hubIn(root).run(version), "2.0");
  assert.equal(await hubIn(join(root, "test/unit")).run(version), "2.0");
  assert.equal(hubIn(root).client.taskHubName, "Orders");
});

test("a test that is run from above its app finds host.json from its own file", () => {
  const { resolve } = createRequire(import.meta.url);
  const root = withDurableTask({ hubName: "Nested" });
  const uses = "console.log(createTestHub().client.taskHubName);";
  const files = {
    "a.cjs": `const { createTestHub } = require(${JSON.stringify(resolve("perdure/testing"))}); (function named() { ${uses} })();`,
    "a.mjs": `import { createTestHub } from "${pathToFileURL(resolve("perdure/testing")).href}"; ${uses}`,
  };
  for (const [name, code] of Object.entries(files)) {
    const file = join(root, "test/unit", name);
    writeFileSync(file, code);
    const { stdout, stderr } = spawnSync(process.execPath, [file], { cwd: scratch, encoding: "utf8" });
    assert.equal(stdout + stderr, "Nested\n");
  }
});

test("appRoot names the folder, or that there is none", async () => {
  const [one, other] = ["1.0", "3.0"].map((defaultVersion) => withDurableTask({ defaultVersion }));
  assert.equal(await hubIn(one, { appRoot: other }).run(version), "3.0");
  assert.equal(await hubIn(one, { appRoot: pathToFileURL(other) }).run(version), "3.0");
  assert.equal(await hubIn(one, { appRoot: false }).run(version), null);
  assert.throws(() => hubIn(one, { appRoot: "test" }), /test has no host.json/);
});

test("settings override host.json key by key, under any spelling, and can restore a default", async () => {
  const appRoot = withDurableTask({
    DefaultVersion: "2.0",
    hubName: "Orders",
    tracing: { traceReplayEvents: true },
  });
  const hubWith = (settings) => createTestHub({ appRoot, settings });
  assert.equal(await hubWith({ defaultVersion: "1.0" }).run(version), "1.0");
  assert.equal(await hubWith({ defaultVersion: undefined }).run(version), null);
  assert.equal(await hubWith({ hubName: "Other" }).run(version), "2.0");
  assert.equal(hubWith({ hubName: "Other" }).client.taskHubName, "Other");

  app.orchestration("talker", function* ({ df }) {
    df.log("hello");
    yield work();
  });
  const linesWith = async (settings) => {
    const hub = hubWith(settings);
    await hub.run("talker");
    return hub.logs.filter(({ message }) => message === "hello").length;
  };
  assert.equal(await linesWith({ tracing: { traceInputsAndOutputs: true } }), 2);
  assert.equal(await linesWith({ logReplayEvents: false }), 1);
});

test("functionTimeout comes from host.json, unless the test gives its own", async () => {
  const appRoot = appWith({ functionTimeout: "00:05:00" });
  const runSlowly = (options) => {
    const hub = createTestHub({ appRoot, ...options });
    return hub.replace(work, () => hub.sleep({ minutes: 6 })).run(job);
  };
  await assert.rejects(runSlowly(), /did not finish within 300 s/);
  assert.equal(await runSlowly({ functionTimeout: "00:10:00" }), null);
});

const DEPLOYED = `\uFEFF{\r
  // As an editor on Windows saves it.\r
  "version": "2.0",
  "functions": ["somethingElse"],
  "logging": { "logLevel": { "default": "None" } },
  "extensions": {
    "queues": { "maxPollingInterval": "00:05:00" },
    "durableTask": {
      "hubName": "%PERDURE_TEST_HUB%",
      "defaultVersion": 2,
      "extendedSessionsEnabled": "true",
      "localRpcEndpointEnabled": false,
      "notifications": {
        "eventGrid": { "topicEndpoint": "%TOPIC%", "keySettingName": "TopicKey" },
      },
      "storageProvider": {
        "type": "mssql",
        "connectionName": "Orders",
        "trackingStoreConnectionName": "Tracking",
        "controlQueueVisibilityTimeout": "00:00:03",
        "workItemQueueVisibilityTimeout": "00:00:03",
        "maxQueuePollingInterval": "00:00:00.010",
        "useTablePartitionManagement": false,
      },
      "appLeaseOptions": { "renewInterval": "00:00:00.010" },
      "perdure": { "workerMode": "onDemand", "leaseDuration": "00:00:03" },
    },
  },
}`;
const OF_VERSION_1 = {
  durableTask: {
    HubName: "Shop%PERDURE_TEST_HUB%",
    defaultVersion: "2",
    eventGridTopicEndpoint: "http://127.0.0.1:1/events",
    eventGridKeySettingName: "TopicKey",
    trackingStoreConnectionStringName: "Tracking",
  },
};

test("what host.json says of services and workers neither stops a test nor reaches the network", async (t) => {
  const connect = t.mock.method(Socket.prototype, "connect", () => assert.fail("A connection was opened"));
  for (const hostJson of [DEPLOYED, OF_VERSION_1]) {
    const hub = createTestHub({ appRoot: appWith(hostJson) });
    assert.deepEqual([await hub.run(version), await hub.run(job)], ["2", "done"]);
    assert.deepEqual(
      hub.logs.filter(({ level }) => level === "warn" || level === "error"),
      [],
    );
  }
  assert.equal(connect.mock.callCount(), 0);
});

test("host.json does not turn off the replay at every step", async () => {
  let replays = 0;
  app.orchestration("counted", function* () {
    replays++;
    yield work();
  });
  await createTestHub({ appRoot: appWith(DEPLOYED) }).run("counted");
  assert.equal(replays, 2);
});

test("the environment fills in a hub's name, and overrides nothing", async (t) => {
  const env = {
    PERDURE_TEST_HUB: "Staging",
    AzureFunctionsJobHost__extensions__durableTask__defaultVersion: "9",
  };
  Object.assign(process.env, env);
  t.after(() => Object.keys(env).forEach((name) => delete process.env[name]));
  const hub = createTestHub({ appRoot: appWith(DEPLOYED) });
  assert.deepEqual([hub.client.taskHubName, await hub.run(version)], ["Staging", "2"]);
});

test("a mistake is reported where it was made", () => {
  const appRoot = withDurableTask({ versionMatchStrategy: "Loose" });
  assert.throws(
    () => createTestHub({ appRoot }),
    /host\.json:\nextensions.durableTask.versionMatchStrategy is "Loose"/,
  );
  assert.throws(() => createTestHub({ appRoot: appWith("{") }), /host\.json is not valid JSON/);
  assert.throws(() => createTestHub({ settings: { maxConcurrentActivityFunctions: 0 } }), {
    message: /^extensions.durableTask.maxConcurrentActivityFunctions is "0"/,
  });
  const { logs } = createTestHub({ settings: { defaultVersoin: "2" } });
  assert.match(logs[0].message, /Did you mean defaultVersion/);
});
