import { availableParallelism } from "node:os";
import { MAX_RECEIVE_COUNT } from "../storage/limits";
import { appSetting, type Environment } from "./app-settings";
import { type DurableTaskKeys, readDurableTaskKeys } from "./durable-task-keys";
import { resolveEventGrid } from "./event-grid-settings";
import { findSection, mergeHostConfiguration, type Section } from "./host-configuration";
import { resolveHubName } from "./hub-name";
import { resolveAppLease, resolveLeaseDuration } from "./lease-settings";
import { findMicrosoftsHub } from "./microsofts-hub";
import { detectPlan, type PlanDefaults, planDefaults } from "./plan";
import { readKeys } from "./read-keys";
import { hostSchema, type HostValues } from "./schema";
import type { HostQueueSettings, Settings } from "./settings";
import { formatTimeSpan, MINUTE, SECOND } from "./time-span";

const MEGABYTE = 1024 * 1024;
const SLOWEST_GOOD_WAKE_POLLING = 10 * SECOND;

export interface SettingsSources {
  /** The parsed content of host.json. */
  readonly hostJson: unknown;
  readonly env: Environment;
  /** Some defaults grow with the machine. Defaults to this machine's count. */
  readonly cores?: number;
}

/** What hosting needs from the rest of host.json, after the same overrides. */
export interface HostFacts {
  /** Without leading or trailing slashes. May be empty. */
  readonly routePrefix: string;
  /** The only functions to run. Undefined runs them all. */
  readonly functions?: readonly string[];
  readonly hasCustomHandler: boolean;
  /** False if the hub has the default name, which another app may have too. */
  readonly namesHub: boolean;
}

export interface ResolvedSettings {
  readonly settings: Settings;
  readonly host: HostFacts;
  /** To be logged once, at start-up. */
  readonly warnings: readonly string[];
}

/** Merges host.json, app settings and defaults. Throws a `ConfigurationError` that names each bad value. */
export function resolveSettings({
  hostJson,
  env,
  cores = availableParallelism(),
}: SettingsSources): ResolvedSettings {
  const root = mergeHostConfiguration(hostJson, env);
  const keys = readDurableTaskKeys(root);
  const hostKeys = readKeys(root, hostSchema, (key) => [key]);
  const defaults = planDefaults(detectPlan(env), cores);
  const warnings = [...keys.warnings, ...hostKeys.warnings];
  const microsoftsHub = findMicrosoftsHub(root, keys, env);
  const settings: Settings = {
    ...engineSettings(keys, defaults, env, (warning) => warnings.push(warning)),
    ...(microsoftsHub && { microsoftsHub }),
    functionTimeoutMs: hostKeys.values.functionTimeout ?? defaults.functionTimeoutMs,
    hostQueues: hostQueueSettings(hostKeys.values, env, cores),
  };
  return {
    settings,
    host: hostFacts(root, hostKeys.values, keys),
    warnings: [...warnings, ...advice(settings, keys)],
  };
}

function engineSettings(
  keys: DurableTaskKeys,
  defaults: PlanDefaults,
  env: Environment,
  warn: (warning: string) => void,
): Omit<Settings, "functionTimeoutMs" | "hostQueues"> {
  const { values } = keys;
  const trackingConnection = values["storageProvider.trackingStoreConnectionName"];
  return {
    hubName: resolveHubName(values.hubName, keys.label("hubName"), env),
    connectionName: values["storageProvider.connectionName"],
    partitionCount: values["storageProvider.partitionCount"],
    trackingStore: trackingConnection
      ? { connectionName: trackingConnection, namePrefix: values["storageProvider.trackingStoreNamePrefix"] }
      : undefined,
    fetchLargeMessagesAutomatically: values["storageProvider.fetchLargeMessagesAutomatically"],

    controlQueueBatchSize: Math.min(values["storageProvider.controlQueueBatchSize"], MAX_RECEIVE_COUNT),
    controlQueueBufferThreshold:
      values["storageProvider.controlQueueBufferThreshold"] ?? defaults.bufferThreshold,
    controlQueueVisibilityTimeoutMs: values["storageProvider.controlQueueVisibilityTimeout"],
    workItemQueueVisibilityTimeoutMs: values["storageProvider.workItemQueueVisibilityTimeout"],
    maxQueuePollingIntervalMs:
      values["storageProvider.maxQueuePollingInterval"] ?? defaults.pollingIntervalMs,

    maxConcurrentActivityFunctions: values.maxConcurrentActivityFunctions ?? defaults.activities,
    maxConcurrentOrchestratorFunctions: values.maxConcurrentOrchestratorFunctions ?? defaults.orchestrators,
    maxConcurrentEntityFunctions: values.maxConcurrentEntityFunctions ?? defaults.entities,
    maxEntityOperationBatchSize: values.maxEntityOperationBatchSize ?? defaults.entityBatchSize,
    maxOrchestrationActions: values.maxOrchestrationActions,

    extendedSessionsEnabled: values.extendedSessionsEnabled,
    extendedSessionIdleTimeoutMs: values.extendedSessionIdleTimeoutInSeconds * SECOND,
    overridableExistingInstanceStates: values.overridableExistingInstanceStates,
    storeInputsInOrchestrationHistory: values.storeInputsInOrchestrationHistory,
    rollbackEntityOperationsOnExceptions: values.rollbackEntityOperationsOnExceptions,
    entityMessageReorderWindowMs: values.entityMessageReorderWindowInMinutes * MINUTE,

    defaultVersion: values.defaultVersion,
    versionMatchStrategy: values.versionMatchStrategy,
    versionFailureStrategy: values.versionFailureStrategy,

    useTablePartitionManagement: values["storageProvider.useTablePartitionManagement"],
    appLease: resolveAppLease(keys, env, warn),

    http: {
      defaultPollingIntervalMs: values["httpSettings.defaultAsyncRequestSleepTimeMilliseconds"],
      useForwardedHost: values["httpSettings.useForwardedHost"],
    },
    tracing: {
      traceInputsAndOutputs: values["tracing.traceInputsAndOutputs"],
      traceReplayEvents: values["tracing.traceReplayEvents"],
      distributedTracingEnabled:
        values["tracing.distributedTracingEnabled"] && values["tracing.version"] !== "None",
    },
    eventGrid: resolveEventGrid(keys, env, warn),

    workerMode: values["perdure.workerMode"] ?? defaults.workerMode,
    localActivities: values["perdure.localActivities"],
    leaseDurationMs: resolveLeaseDuration(keys),
    shutdownTimeoutMs: values["perdure.shutdownTimeout"],
    sessionMemoryBytes: values["perdure.sessionMemoryMegabytes"] * MEGABYTE,
    maxCrashes: values["perdure.maxCrashes"],
    retentionMs: values["perdure.retention"] === Infinity ? undefined : values["perdure.retention"],
  };
}

/** The defaults are those of the host's queue extension. */
function hostQueueSettings(values: HostValues, env: Environment, cores: number): HostQueueSettings {
  const batchSize = values["extensions.queues.batchSize"];
  const inDevelopment = appSetting(env, "AZURE_FUNCTIONS_ENVIRONMENT")?.toLowerCase() === "development";
  return {
    messageEncoding: values["extensions.queues.messageEncoding"],
    batchSize,
    newBatchThreshold: values["extensions.queues.newBatchThreshold"] ?? Math.floor(batchSize / 2) * cores,
    maxPollingIntervalMs:
      values["extensions.queues.maxPollingInterval"] ?? (inDevelopment ? 2 * SECOND : MINUTE),
  };
}

function hostFacts(root: Section, values: HostValues, keys: DurableTaskKeys): HostFacts {
  // Read directly, as this is the one key whose empty value means something.
  const routePrefix = findSection(root, "extensions.http.routePrefix")?.value ?? "api";
  return {
    routePrefix: routePrefix.split("/").filter(Boolean).join("/"),
    functions: values.functions,
    hasCustomHandler: Boolean(findSection(root, "customHandler.description")?.children.size),
    namesHub: keys.values.hubName !== undefined,
  };
}

/** Warnings about values that are allowed but unlikely to do what their author wants. */
function* advice(settings: Settings, keys: DurableTaskKeys): Generator<string> {
  const batchSize = keys.values["storageProvider.controlQueueBatchSize"];
  const batchSizeLabel = keys.label("storageProvider.controlQueueBatchSize");
  if (batchSize > MAX_RECEIVE_COUNT) {
    yield `${batchSizeLabel} is ${batchSize}, but a queue returns at most ${MAX_RECEIVE_COUNT} messages at a time.`;
  } else if (batchSize > settings.controlQueueBufferThreshold) {
    yield `${batchSizeLabel} is ${batchSize}, above controlQueueBufferThreshold (${settings.controlQueueBufferThreshold}).`;
  }
  const wakePollingMs = settings.hostQueues.maxPollingIntervalMs;
  if (settings.workerMode === "onDemand" && wakePollingMs > SLOWEST_GOOD_WAKE_POLLING) {
    yield (
      `extensions.queues.maxPollingInterval is ${formatTimeSpan(wakePollingMs)}, so an idle app can take ` +
      `that long to notice work. Set it to ${formatTimeSpan(SLOWEST_GOOD_WAKE_POLLING)} or less.`
    );
  }
}
