import { appSetting, type Environment } from "./app-settings";
import type { DurableTaskKeys } from "./durable-task-keys";
import type { HostValues } from "./schema";
import type { HostQueueSettings, Settings } from "./settings";
import { formatTimeSpan, MINUTE, SECOND } from "./time-span";

const SPARE_SLOTS = { batchSize: 4, newBatchThreshold: 2 } as const;
export const TOO_FEW_SLOTS = `extensions.queues has a batchSize under ${SPARE_SLOTS.batchSize} or a newBatchThreshold under ${SPARE_SLOTS.newBatchThreshold}`;
const LEAST_BATCH_TO_KEEP = 8;
export const SLOWEST_GOOD_WAKE_POLLING = 10 * SECOND;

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

export function* wakeAdvice(
  { hostQueues, hasStandingInstance }: Settings,
  keys: DurableTaskKeys,
): Generator<string> {
  const { maxPollingIntervalMs } = hostQueues;
  if (!hasStandingInstance && maxPollingIntervalMs > SLOWEST_GOOD_WAKE_POLLING) {
    yield (
      `extensions.queues.maxPollingInterval is ${formatTimeSpan(maxPollingIntervalMs)}, so an idle app can take ` +
      `that long to notice work. Set it to ${formatTimeSpan(SLOWEST_GOOD_WAKE_POLLING)} or less.`
    );
  }
  if (!canKeepInstances(hostQueues) && keys.values["perdure.keepWarm"]) {
    yield (
      `perdure.keepWarm is ignored: it needs extensions.queues to have a batchSize of ${LEAST_BATCH_TO_KEEP} and a ` +
      `newBatchThreshold of ${SPARE_SLOTS.newBatchThreshold}, or more.`
    );
  }
}
