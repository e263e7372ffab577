// What Durable Functions accepts in host.json and Perdure has no use for. None of it may stop an app.
import type { Fault } from "./read-keys";
import type { DurableTaskKey, DurableTaskValues } from "./schema";
import { parseTimeSpan } from "./time-span";

interface IgnoredKey {
  readonly key: DurableTaskKey;
  readonly because: string;
  /** Limits the warning to the cases in which the key asks for something that does not happen. */
  readonly when?: (values: DurableTaskValues) => boolean;
}

const NO_GRPC = "Perdure has no gRPC channel";
const APP_LEASE_KEYS = ["renewInterval", "acquireInterval", "leaseInterval"] as const;

export const IGNORED_KEYS: readonly IgnoredKey[] = [
  {
    key: "throwStatusExceptionsOnRaiseEvent",
    because:
      "an event for a missing instance is always refused, and one for a finished instance never takes effect",
  },
  { key: "localRpcEndpointEnabled", because: "the client talks to storage directly" },
  {
    key: "useGracefulShutdown",
    because: "a stop always waits for running activities, up to perdure.shutdownTimeout",
  },
  { key: "maxGrpcMessageSizeInBytes", because: NO_GRPC },
  { key: "grpcHttpClientTimeout", because: NO_GRPC },
  {
    key: "tracing.version",
    because: "traces always go through OpenTelemetry",
    when: (values) => values["tracing.version"] === "V1",
  },
  {
    key: "tracing.distributedTracingProtocol",
    because: "traces always use W3C Trace Context",
    when: (values) => values["tracing.distributedTracingProtocol"] !== "W3CTraceContext",
  },
  { key: "tracing.allowVerboseLinuxTelemetry", because: "Perdure sends no platform telemetry" },
  ...APP_LEASE_KEYS.map<IgnoredKey>((name) => ({
    key: `appLeaseOptions.${name}`,
    because: "useAppLease is false",
    when: (values) => !values.useAppLease,
  })),
  {
    key: "storageProvider.trackingStoreNamePrefix",
    because: "it counts only with storageProvider.trackingStoreConnectionName",
    when: (values) => values["storageProvider.trackingStoreConnectionName"] === undefined,
  },
  {
    key: "storageProvider.useLegacyPartitionManagement",
    because: "there is one balancer; useTablePartitionManagement chooses between table and blob leases",
  },
  {
    key: "storageProvider.allowReplayingTerminalInstances",
    because: "a finished instance runs again only when it is rewound or restarted",
  },
  { key: "storageProvider.queueClientMessageEncoding", because: "the hub's messages are always base64" },
];

/** Durable Functions takes any number or duration for these. */
const UNBOUNDED_KEYS: readonly DurableTaskKey[] = [
  "maxOrchestrationActions",
  "entityMessageReorderWindowInMinutes",
  "extendedSessionIdleTimeoutInSeconds",
  "appLeaseOptions.renewInterval",
  "appLeaseOptions.acquireInterval",
  "appLeaseOptions.leaseInterval",
  "httpSettings.defaultAsyncRequestSleepTimeMilliseconds",
  "notifications.eventGrid.publishRetryCount",
  "storageProvider.workItemQueueVisibilityTimeout",
  "storageProvider.maxQueuePollingInterval",
];
/** Either one that is never published, or one that stands in place of the list. */
const STATUS = /^(?:Started|Running|Completed|Failed|Terminated|Pending|Suspended|ContinuedAsNew|Canceled)$/i;

/** Whether a value that Perdure cannot use is one to pass over, as the app may have run with it for years. */
export function isHarmless({ key, text = "" }: Fault<DurableTaskValues>, others: DurableTaskValues): boolean {
  if (IGNORED_KEYS.some((ignored) => ignored.key === key && (ignored.when?.(others) ?? true))) return true;
  if (key === "notifications.eventGrid.publishRetryHttpStatus") return true;
  // A misspelt type would silence the very events that were asked for.
  if (key === "notifications.eventGrid.publishEventTypes") return STATUS.test(text);
  const magnitude = text.replace(/^-/, "");
  return UNBOUNDED_KEYS.includes(key) && (/^\d+$/.test(magnitude) || parseTimeSpan(magnitude) !== undefined);
}
