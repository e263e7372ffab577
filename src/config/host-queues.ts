import { appSetting, type Environment } from "./app-settings";
import type { HostValues } from "./schema";
import type { HostQueueSettings } from "./settings";
import { MINUTE, SECOND } from "./time-span";

export const SPARE_SLOTS = { batchSize: 4, newBatchThreshold: 2 } as const;
export const LEAST_BATCH_TO_KEEP = 8;

/** The defaults are those of the host's queue extension, which counts one core on Consumption. */
export function hostQueueSettings(values: HostValues, env: Environment, cores: number): HostQueueSettings {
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

/**
 * Whether a pump can wait for work. Otherwise its own wakes fill the host's slots, and the scaler takes those that
 * follow for a backlog.
 */
export function hasSpareSlots({ batchSize, newBatchThreshold }: HostQueueSettings): boolean {
  return batchSize >= SPARE_SLOTS.batchSize && newBatchThreshold >= SPARE_SLOTS.newBatchThreshold;
}

/** Whether a full host, the watchdog, the alarm and a few visible wakes still make a vote for one instance. */
export function canKeepInstances(settings: HostQueueSettings): boolean {
  return hasSpareSlots(settings) && settings.batchSize >= LEAST_BATCH_TO_KEEP;
}
