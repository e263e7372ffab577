import type { DurableTaskKey } from "./schema";

export const SECTION = "extensions.durableTask";
/** Where Durable Functions 1.x had it. */
export const OLDER_SECTION = "durableTask";

/** Earlier names that Durable Functions still reads. */
const ALIASES: Partial<Record<string, string>> = {
  "storageProvider.connectionName": "storageProvider.connectionStringName",
  "storageProvider.trackingStoreConnectionName": "storageProvider.trackingStoreConnectionStringName",
};

/** The names in Durable Functions 1.x, which had no nested sections. */
const OLDER_NAMES: Partial<Record<string, string>> = {
  "storageProvider.connectionName": "azureStorageConnectionStringName",
  "storageProvider.partitionCount": "partitionCount",
  "storageProvider.controlQueueBatchSize": "controlQueueBatchSize",
  "storageProvider.controlQueueBufferThreshold": "controlQueueBufferThreshold",
  "storageProvider.controlQueueVisibilityTimeout": "controlQueueVisibilityTimeout",
  "storageProvider.workItemQueueVisibilityTimeout": "workItemQueueVisibilityTimeout",
  "storageProvider.maxQueuePollingInterval": "maxQueuePollingInterval",
  "storageProvider.trackingStoreConnectionName": "trackingStoreConnectionStringName",
  "storageProvider.trackingStoreNamePrefix": "trackingStoreNamePrefix",
  "storageProvider.fetchLargeMessagesAutomatically": "fetchLargeMessagesAutomatically",
  "tracing.traceInputsAndOutputs": "traceInputsAndOutputs",
  "tracing.traceReplayEvents": "logReplayEvents",
  "notifications.eventGrid.topicEndpoint": "eventGridTopicEndpoint",
  "notifications.eventGrid.keySettingName": "eventGridKeySettingName",
  "notifications.eventGrid.publishRetryCount": "eventGridPublishRetryCount",
  "notifications.eventGrid.publishRetryInterval": "eventGridPublishRetryInterval",
  "notifications.eventGrid.publishRetryHttpStatus": "eventGridPublishRetryHttpStatus",
  "notifications.eventGrid.publishEventTypes": "eventGridPublishEventTypes",
} satisfies Partial<Record<DurableTaskKey, string>>;

/** To skip one of these would take an app away from the hub that it has been running on, its leases or its instances. */
const KEYS_OF_THE_HUB: readonly string[] = [
  "hubName",
  "storageProvider.connectionName",
  "storageProvider.partitionCount",
  "storageProvider.trackingStoreConnectionName",
  "storageProvider.trackingStoreNamePrefix",
  "storageProvider.useTablePartitionManagement",
  "defaultVersion",
  "versionMatchStrategy",
  "versionFailureStrategy",
] satisfies DurableTaskKey[];

/** Every name of a key within a section. */
export function namesOf(key: string): string[] {
  return [key, ALIASES[key], OLDER_NAMES[key]].filter((name) => name !== undefined);
}

/** Where Durable Functions 2 and 3 read a key. */
export function currentPaths(key: string): string[] {
  return [key, ALIASES[key]].filter((name) => name !== undefined).map((name) => `${SECTION}.${name}`);
}

/** Where they skip it. */
export function olderPaths(key: string): string[] {
  const current = currentPaths(key);
  return [SECTION, OLDER_SECTION]
    .flatMap((section) => namesOf(key).map((name) => `${section}.${name}`))
    .filter((path) => !current.includes(path));
}

export function countsAtOlderPaths(key: string): boolean {
  return KEYS_OF_THE_HUB.includes(key) || key.startsWith("perdure.");
}
