import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { resolveSettings } from "#src/config/resolve-settings";
import { durableTaskSchema, hostSchema } from "#src/config/schema";
import { refusalOf, resolveDurableTask } from "../support/resolve-config.mjs";

const refusal = (durableTask, env) => refusalOf(() => resolveDurableTask(durableTask, env));
const warnings = (durableTask, env) => resolveDurableTask(durableTask, env).warnings;
const nest = (path, value) => path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value);

test("a bad value is refused with its key, the value and what is allowed", () => {
  for (const [path, value, allowed] of [
    ["storageProvider.partitionCount", 17, "from 1 to 16"],
    ["storageProvider.partitionCount", 0, "from 1 to 16"],
    ["maxConcurrentActivityFunctions", 1.5, "whole number"],
    ["maxOrchestrationActions", "1,000", "whole number"],
    ["extendedSessionsEnabled", "yes", "true or false"],
    ["versionMatchStrategy", "Newest", "None, Strict, CurrentOrOlder"],
    ["storageProvider.controlQueueVisibilityTimeout", "00:00:02", "from 00:00:03 to 01:00:00"],
    ["storageProvider.maxQueuePollingInterval", "PT5S", "[d.]hh:mm:ss"],
    ["storageProvider.type", "mssql", "AzureStorage"],
    ["perdure.retention", "never", '"off"'],
    ["hubName", "my-hub", "3 to 50 letters and digits"],
    ["hubName", "h".repeat(51), "3 to 50 letters and digits"],
  ]) {
    const message = refusal(nest(path, value));
    assert.ok(message.startsWith(`extensions.durableTask.${path} is "${value}", but must be`), message);
    assert.ok(message.includes(allowed), message);
  }
});

test("a value that Durable Functions starts with gives the default and a warning", () => {
  const defaults = resolveDurableTask({}).settings;
  for (const [path, value] of [
    ["storageProvider", "AzureStorage"],
    ["storageProvider.maxQueuePollingInterval", 30],
    ["storageProvider.workItemQueueVisibilityTimeout", "00:00:01"],
    ["storageProvider.trackingStoreNamePrefix", "not-used"],
    ["extendedSessionIdleTimeoutInSeconds", -1],
    ["maxOrchestrationActions", 0],
    ["maxGrpcMessageSizeInBytes", -1],
    ["appLeaseOptions.renewInterval", "00:01:00"],
    ["appLeaseOptions.leaseInterval", "00:02:00"],
    ["notifications.eventGrid.publishEventTypes", "Pending"],
  ]) {
    const resolved = resolveDurableTask(nest(path, value));
    assert.deepEqual(resolved.settings, defaults);
    assert.match(
      resolved.warnings.join("\n"),
      new RegExp(`^extensions.durableTask.${path} is "${value}", but must be .+ It is ignored.$`),
    );
  }
});

test("all bad values are listed at once, each where it was written", () => {
  const override = "AzureFunctionsJobHost__extensions__durableTask__perdure__maxCrashes";
  const durableTask = {
    HubName: { name: "x" },
    notifications: {
      eventGrid: { publishEventTypes: ["Started", "Faild"] },
    },
  };
  assert.deepEqual(refusal(durableTask, { [override]: "0" }).split("\n"), [
    "extensions.durableTask.HubName is an object, but must be 3 to 50 letters and digits, starting with a letter.",
    'extensions.durableTask.notifications.eventGrid.publishEventTypes.1 is "Faild", but must be one of Started, Running, Completed, Failed, Canceled, Terminated.',
    `The app setting ${override} is "0", but must be a whole number from 1 to 100.`,
  ]);
});

test("blob leases last 15 to 60 s", () => {
  for (const leaseDuration of ["00:00:14", "00:01:01"]) {
    const durableTask = {
      storageProvider: { useTablePartitionManagement: false },
      perdure: { leaseDuration },
    };
    assert.match(
      refusal(durableTask),
      /perdure.leaseDuration is .* from 00:00:15 to 00:01:00 for blob leases/,
    );
  }
});

test("settings that depend on a missing one are refused", () => {
  assert.match(refusal({ hubName: "%HUB%" }), /hubName refers to the app setting HUB, which is not set/);
  assert.match(refusal({}, { WEBSITE_SLOT_NAME: "staging" }), /hubName must be set in the deployment slot/);
  const eventGrid = { topicEndpoint: "https://topic.example", keySettingName: "Key" };
  assert.match(
    refusal({ notifications: { eventGrid } }),
    /keySettingName must name an app setting that is set/,
  );
});

test("a connection string put where a name belongs is not shown", () => {
  const secret = "AccountName=shop;AccountKey=c2VjcmV0";
  for (const message of [
    refusal({ storageProvider: { connectionName: secret } }),
    refusal({ hubName: "%Storage%" }, { Storage: secret }),
    ...warnings({ connectionString: secret }),
  ]) {
    assert.doesNotMatch(message, /c2VjcmV0/);
  }
});

test("an unknown key warns once, with the key that was probably meant", () => {
  const durableTask = {
    hubNmae: "Orders",
    localActivities: false,
    storageProvidr: { partitionCount: 2, controlQueueBatchSize: 2 },
    colour: "red",
  };
  const unknown = (key) => `extensions.durableTask.${key} is not a known setting and is ignored.`;
  assert.deepEqual(warnings(durableTask), [
    `${unknown("hubNmae")} Did you mean hubName?`,
    `${unknown("localActivities")} Did you mean perdure.localActivities?`,
    `${unknown("storageProvidr")} Did you mean storageProvider?`,
    unknown("colour"),
  ]);
  assert.match(warnings({ "perdure.maxCrashes": 1 }).join(), /write nested objects/);
});

test("a key without effect warns once, saying why", () => {
  for (const [path, value] of Object.entries({
    throwStatusExceptionsOnRaiseEvent: false,
    localRpcEndpointEnabled: true,
    useGracefulShutdown: true,
    maxGrpcMessageSizeInBytes: 4_194_304,
    grpcHttpClientTimeout: "00:01:40",
    "tracing.version": "V1",
    "tracing.distributedTracingProtocol": "HttpCorrelationProtocol",
    "tracing.allowVerboseLinuxTelemetry": true,
    "notifications.eventGrid.keySettingName": "Key",
    "notifications.eventGrid.publishRetryCount": 3,
    "storageProvider.trackingStoreNamePrefix": "Shop",
    "storageProvider.useLegacyPartitionManagement": true,
    "storageProvider.allowReplayingTerminalInstances": true,
    "storageProvider.queueClientMessageEncoding": "UTF8",
  })) {
    assert.match(
      warnings(nest(path, value)).join("\n"),
      new RegExp(`^extensions.durableTask.${path} is ignored: .+$`),
    );
  }
  const appLeaseOptions = { acquireInterval: "00:01:00" };
  assert.match(
    warnings({ useAppLease: false, appLeaseOptions }).join(),
    /acquireInterval is ignored: useAppLease/,
  );
  assert.deepEqual(
    warnings({ appLeaseOptions, tracing: { version: "V2", distributedTracingProtocol: "W3CTraceContext" } }),
    [],
  );
});

test("slow polling of the wake queue warns only when workers run on demand", () => {
  const flex = { WEBSITE_SKU: "FlexConsumption" };
  const polling = (value) => ({ AzureFunctionsJobHost__extensions__queues__maxPollingInterval: value });
  assert.match(warnings({}, flex).join(), /^extensions.queues.maxPollingInterval is 00:01:00/);
  assert.equal(warnings({}, { ...flex, ...polling("00:00:11") }).length, 1);
  assert.deepEqual(warnings({}, { ...flex, ...polling("00:00:10") }), []);
  assert.deepEqual(warnings({}, { ...flex, AZURE_FUNCTIONS_ENVIRONMENT: "Development" }), []);
  assert.deepEqual(warnings({}, polling("00:01:00")), []);
});

test("allowed but surprising values warn", () => {
  assert.match(warnings({ perdure: { retention: "48:00:00" } }).join(), /first number counts days/);
  assert.match(
    warnings({ storageProvider: { controlQueueBatchSize: 8, controlQueueBufferThreshold: 4 } }).join(),
    /above controlQueueBuffer/,
  );
  const large = resolveDurableTask({ storageProvider: { controlQueueBatchSize: 64 } });
  assert.equal(large.settings.controlQueueBatchSize, 32);
  assert.match(large.warnings.join(), /at most 32 messages/);
});

test("a host.json that is no object, or is nested without end, is refused", () => {
  assert.match(
    refusalOf(() => resolveSettings({ hostJson: [], env: {} })),
    /must hold a JSON object/,
  );
  assert.match(refusal(nest("a.".repeat(10_000), 1)), /nested more than 64 levels/);
});

test("any value for any key is either accepted or refused by name", () => {
  const key = fc.constantFrom(...Object.keys(durableTaskSchema.shape));
  const property = fc.property(key, fc.jsonValue(), (path, value) => {
    try {
      resolveDurableTask(nest(path, value));
    } catch (error) {
      assert.equal(error.name, "ConfigurationError");
      assert.match(error.message, /^extensions\.durableTask\./);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("the manual lists every key", () => {
  const manual = readFileSync(new URL("../../docs/settings.md", import.meta.url), "utf8");
  const keys = Object.keys({ ...durableTaskSchema.shape, ...hostSchema.shape });
  assert.deepEqual(
    keys.filter((key) => !manual.includes(`${key.split(".").at(-1)}\``)),
    [],
  );
});
