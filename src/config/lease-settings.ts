import { appSetting, type Environment } from "./app-settings";
import { ConfigurationError } from "./configuration-error";
import type { DurableTaskKeys } from "./durable-task-keys";
import { describeDurations } from "./fields";
import type { AppLeaseSettings } from "./settings";
import { formatTimeSpan, MINUTE, SECOND } from "./time-span";

const SHORTEST_BLOB_LEASE = 15 * SECOND;
const LONGEST_BLOB_LEASE = MINUTE;
/** Gives Durable Functions' 25 s for its 60 s lease, and stays in step with a shorter one. */
const RENEWAL_SHARE = 25 / 60;

export function resolveLeaseDuration(keys: DurableTaskKeys): number {
  const durationMs = keys.values["perdure.leaseDuration"];
  const suitsBlobs = durationMs >= SHORTEST_BLOB_LEASE && durationMs <= LONGEST_BLOB_LEASE;
  if (suitsBlobs || keys.values["storageProvider.useTablePartitionManagement"]) return durationMs;
  throw new ConfigurationError(
    `${keys.label("perdure.leaseDuration")} is "${formatTimeSpan(durationMs)}", but must be ` +
      `${describeDurations(SHORTEST_BLOB_LEASE, LONGEST_BLOB_LEASE)} for blob leases ` +
      "(useTablePartitionManagement is false).",
  );
}

export function resolveAppLease(
  keys: DurableTaskKeys,
  env: Environment,
  warn: (warning: string) => void,
): AppLeaseSettings | undefined {
  const { values } = keys;
  if (!values.useAppLease) return undefined;
  const leaseIntervalMs = values["appLeaseOptions.leaseInterval"];
  const writtenMs = values["appLeaseOptions.renewInterval"] ?? 0;
  if (writtenMs >= leaseIntervalMs) {
    warn(
      `${keys.label("appLeaseOptions.renewInterval")} is "${formatTimeSpan(writtenMs)}", ` +
        `but must be shorter than the lease interval, ${formatTimeSpan(leaseIntervalMs)}. It is ignored.`,
    );
  }
  const renewIntervalMs =
    writtenMs > 0 && writtenMs < leaseIntervalMs ? writtenMs : Math.round(leaseIntervalMs * RENEWAL_SHARE);
  return {
    appName: appSetting(env, "WEBSITE_SITE_NAME") ?? appSetting(env, "DTFX_APP_NAME") ?? "",
    renewIntervalMs,
    acquireIntervalMs: values["appLeaseOptions.acquireInterval"],
    leaseIntervalMs,
  };
}
