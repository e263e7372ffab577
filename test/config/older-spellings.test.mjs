// A host.json of version 2.0 that still has keys in their 1.x places, which Microsoft's engine skips.
import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveSettings } from "#src/config/resolve-settings";
import { Engine } from "#src/hosting/engine";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { silentLogger } from "#src/system/logger";
import { createApp, runPerdure } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { refusalOf } from "../support/resolve-config.mjs";

const resolve = (hostJson, env = {}) => resolveSettings({ hostJson: { version: "2.0", ...hostJson }, env });

test("keys that do not lead to the hub are skipped whatever they hold, each with a warning", () => {
  const skipped = {
    maxConcurrentActivityFunctions: 1,
    extendedSessionsEnabled: "maybe",
    storageProvider: { type: "mssql" },
    notifications: { eventGrid: { topicEndpoint: "https://topic.example", publishEventTypes: ["Pending"] } },
  };
  const flat = { traceInputsAndOutputs: true, eventGridTopicEndpoint: "%Unset%" };
  const { settings, warnings } = resolve({ durableTask: skipped, extensions: { durableTask: flat } });
  assert.deepEqual(settings, resolve({}).settings);
  assert.equal(warnings.filter((text) => text.includes(" is ignored, as by Durable Functions")).length, 7);
  assert.match(
    warnings.join("\n"),
    /^extensions.durableTask.traceInputsAndOutputs is .* move it to extensions.durableTask.tracing.traceInputsAndOutputs.$/m,
  );
});

test("keys that lead to the hub, and Perdure's own, take effect, each with a warning", () => {
  const durableTask = {
    hubName: "Old",
    partitionCount: 2,
    azureStorageConnectionStringName: "Own",
    trackingStoreConnectionStringName: "Audit",
    perdure: { maxCrashes: 9 },
  };
  const { settings, warnings } = resolve({ durableTask });
  const { hubName, partitionCount, connectionName, trackingStore, maxCrashes } = settings;
  assert.deepEqual(
    [hubName, partitionCount, connectionName, trackingStore.connectionName, maxCrashes],
    ["Old", 2, "Own", "Audit", 9],
  );
  assert.deepEqual(
    warnings.map((text) => text.includes(" takes effect, though ")),
    [true, true, true, true, true],
  );
});

test("so do the keys that say which leases it uses and which instances it runs", () => {
  const durableTask = { defaultVersion: "2", storageProvider: { useTablePartitionManagement: false } };
  const { settings } = resolve({ durableTask });
  assert.deepEqual([settings.defaultVersion, settings.useTablePartitionManagement], ["2", false]);
});

test("such a key is skipped if no hub can have its value, but never at the cost of the app's hub", () => {
  const { settings, warnings } = resolve({ durableTask: { hubName: "my-hub", partitionCount: 32 } });
  assert.deepEqual(settings, resolve({}).settings);
  assert.deepEqual(
    warnings.map((text) => text.endsWith("It is ignored.")),
    [true, true],
  );

  assert.match(
    refusalOf(() => resolve({ durableTask: { hubName: "%Hub%" } })),
    /Hub, which is not set/,
  );
  const overruled = () =>
    resolve(
      { extensions: { durableTask: { hubName: "Orders" } } },
      { AzureFunctionsJobHost__durableTask__hubName: "my-hub" },
    );
  assert.match(refusalOf(overruled), /is "my-hub"/);
});

test("such a key never takes an app away from a hub that it has run on", async (t) => {
  const [azurite, other] = await Promise.all([startAzurite(), startAzurite()]);
  t.after(() => Promise.all([azurite.stop(), other.stop()]));
  const storage = createAzureStorage(azurite.connection);
  const open = (site, durableTask) => {
    const env = {
      AzureWebJobsStorage: azurite.connectionString,
      Other: other.connectionString,
      WEBSITE_SITE_NAME: site,
    };
    const { settings } = resolve({ durableTask }, env);
    return new Engine({ settings, env, logger: silentLogger, program: {} }).hub();
  };

  assert.equal((await open("shop", { hubName: "Kept" })).settings.hubName, "Kept");
  // As Microsoft's engine leaves it, having skipped the section.
  await storage.queue("shop-control-00").create();
  assert.equal((await open("shop", { hubName: "Kept" })).settings.hubName, "Kept");

  await assert.rejects(
    open("shop", { hubName: "Unused" }),
    /skips durableTask.hubName, and has a task hub shop on AzureWebJobsStorage/,
  );
  await assert.rejects(storage.queue("unused-control-00").length(), { fault: "notFound" });
  await assert.rejects(
    open("shop", { azureStorageConnectionStringName: "Other" }),
    /skips durableTask.azureStorageConnectionStringName/,
  );
  const root = createApp([], {
    durableTask: { hubName: undefined },
    hostJson: { durableTask: { hubName: "Unused" } },
  });
  for (const args of [["doctor"], ["takeover", "--check"]]) {
    const { code, output } = await runPerdure(root, args, {
      AzureWebJobsStorage: azurite.connectionString,
      WEBSITE_SITE_NAME: "shop",
    });
    assert.notEqual(code, 0);
    assert.match(output, /skips durableTask.hubName/);
  }
  // The default name is that of another app's hub, which Perdure made.
  assert.equal((await open("Kept", { hubName: "Second" })).settings.hubName, "Second");
});
