// Keys are dotted paths. A default that depends on the plan or on another key is applied in resolve-settings.ts.
import { z } from "zod";
import {
  appSettingName,
  duration,
  durationOrUnlimited,
  flag,
  integer,
  list,
  matching,
  oneOf,
  text,
} from "./fields";
import { DAY, HOUR, MINUTE, SECOND } from "./time-span";

const SHORTEST_HOLD = 3 * SECOND;
const LONGEST_QUEUE_DELAY = 7 * DAY;

/** Every key under `extensions.durableTask`. */
export const durableTaskSchema = z.object({
  hubName: matching(
    /%|^[a-z][a-z\d]{2,49}$/i,
    "3 to 50 letters and digits, starting with a letter",
  ).optional(),
  defaultVersion: text.optional(),
  versionMatchStrategy: oneOf("None", "Strict", "CurrentOrOlder").default("CurrentOrOlder"),
  versionFailureStrategy: oneOf("Reject", "Fail").default("Reject"),
  maxConcurrentActivityFunctions: integer(1).optional(),
  maxConcurrentOrchestratorFunctions: integer(1).optional(),
  maxConcurrentEntityFunctions: integer(1).optional(),
  maxEntityOperationBatchSize: integer(1).optional(),
  maxOrchestrationActions: integer(1).default(100_000),
  overridableExistingInstanceStates: oneOf("NonRunningStates", "AnyState").default("NonRunningStates"),
  storeInputsInOrchestrationHistory: flag.default(false),
  rollbackEntityOperationsOnExceptions: flag.default(true),
  throwStatusExceptionsOnRaiseEvent: flag.optional(),
  entityMessageReorderWindowInMinutes: integer(0).default(30),
  extendedSessionsEnabled: flag.default(true),
  extendedSessionIdleTimeoutInSeconds: integer(0).optional(),
  localRpcEndpointEnabled: flag.optional(),
  useGracefulShutdown: flag.optional(),
  maxGrpcMessageSizeInBytes: integer(0).optional(),
  grpcHttpClientTimeout: text.optional(),

  useAppLease: flag.default(true),
  "appLeaseOptions.renewInterval": duration(1, DAY).optional(),
  "appLeaseOptions.acquireInterval": duration(1, DAY).default(5 * MINUTE),
  "appLeaseOptions.leaseInterval": duration(15 * SECOND, MINUTE).default(MINUTE),

  "httpSettings.defaultAsyncRequestSleepTimeMilliseconds": integer(0).default(30 * SECOND),
  "httpSettings.useForwardedHost": flag.default(false),

  "tracing.traceInputsAndOutputs": flag.default(false),
  "tracing.traceReplayEvents": flag.default(false),
  "tracing.distributedTracingEnabled": flag.default(true),
  "tracing.version": oneOf("None", "V1", "V2").optional(),
  "tracing.distributedTracingProtocol": oneOf("HttpCorrelationProtocol", "W3CTraceContext").optional(),
  "tracing.allowVerboseLinuxTelemetry": flag.optional(),

  "notifications.eventGrid.topicEndpoint": text.optional(),
  "notifications.eventGrid.keySettingName": appSettingName.optional(),
  "notifications.eventGrid.publishRetryCount": integer(0).default(0),
  "notifications.eventGrid.publishRetryInterval": duration(1, HOUR).default(5 * MINUTE),
  "notifications.eventGrid.publishRetryHttpStatus": list(integer(100, 599)).default([]),
  "notifications.eventGrid.publishEventTypes": list(
    oneOf("Started", "Running", "Completed", "Failed", "Canceled", "Terminated").transform((type) =>
      type === "Running" ? "Started" : type,
    ),
  ).default(["Started", "Completed", "Failed", "Canceled", "Terminated"]),

  "storageProvider.type": matching(/^AzureStorage$/i, "AzureStorage, the only store Perdure has").optional(),
  "storageProvider.connectionName": appSettingName.default("AzureWebJobsStorage"),
  "storageProvider.partitionCount": integer(1, 16).default(4),
  "storageProvider.controlQueueBatchSize": integer(1).default(32),
  "storageProvider.controlQueueBufferThreshold": integer(1, 1000).optional(),
  "storageProvider.controlQueueVisibilityTimeout": duration(SHORTEST_HOLD, HOUR).default(30 * SECOND),
  "storageProvider.workItemQueueVisibilityTimeout": duration(SHORTEST_HOLD, LONGEST_QUEUE_DELAY).default(
    30 * SECOND,
  ),
  "storageProvider.maxQueuePollingInterval": duration(1, LONGEST_QUEUE_DELAY).optional(),
  "storageProvider.trackingStoreConnectionName": appSettingName.optional(),
  "storageProvider.trackingStoreNamePrefix": matching(
    /^[a-z][a-z\d]{0,53}$/i,
    "1 to 54 letters and digits, starting with a letter",
  ).default("DurableTask"),
  "storageProvider.fetchLargeMessagesAutomatically": flag.default(true),
  "storageProvider.useTablePartitionManagement": flag.default(true),
  "storageProvider.useLegacyPartitionManagement": flag.optional(),
  "storageProvider.allowReplayingTerminalInstances": flag.optional(),
  "storageProvider.queueClientMessageEncoding": oneOf("UTF8", "Base64").optional(),

  "perdure.workerMode": oneOf("resident", "onDemand").optional(),
  "perdure.keepWarm": duration(0, HOUR).optional(),
  "perdure.localActivities": flag.default(true),
  "perdure.leaseDuration": duration(SHORTEST_HOLD, HOUR).default(30 * SECOND),
  "perdure.shutdownTimeout": duration(0, HOUR).default(30 * SECOND),
  "perdure.sessionMemoryMegabytes": integer(1, 65_536).optional(),
  "perdure.maxCrashes": integer(1, 100).default(3),
  "perdure.retention": durationOrUnlimited(SECOND, "off").default(Infinity),
});

export type DurableTaskValues = z.output<typeof durableTaskSchema>;
export type DurableTaskKey = keyof DurableTaskValues;

/** The Functions host's own keys that Perdure also has to know, from the root of host.json. */
export const hostSchema = z.object({
  functionTimeout: durationOrUnlimited(SECOND, "-1").optional(),
  functions: list(text).optional(),
  "extensions.queues.messageEncoding": oneOf("base64", "none").default("base64"),
  "extensions.queues.batchSize": integer(1, 32).default(16),
  "extensions.queues.newBatchThreshold": integer(0).optional(),
  "extensions.queues.maxPollingInterval": duration(100).optional(),
});

export type HostValues = z.output<typeof hostSchema>;
