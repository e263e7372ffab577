import type { Settings } from "../config/settings";
import { tolerating } from "../storage/errors";
import { allBlobNames, rowsOf } from "../storage/paging";
import type { Storage } from "../storage/port";
import { readText, timeOrZero } from "../store/columns";
import { formatRow } from "../store/format";
import type { HubAccess } from "../store/hub";
import { hubNames } from "../store/names";
import { type LeaseBlob, leasedBlobNames } from "./blob-leases";
import { getJson } from "./json-blob";
import { ENGINE } from "./lease-store";
import { LEASE_PARTITION_KEY } from "./table-leases";

/**
 * Whether a worker of Microsoft's engine holds a live partition lease, in the table or on a blob. With a tracking
 * store that engine keeps its leases there, but an app without the setting would read the same queues.
 */
export async function microsoftHoldsLeases(
  hub: HubAccess & { readonly trackingStorage?: Storage },
): Promise<boolean> {
  const checks = [inTable(hub), onBlobs(hub)];
  if (hub.settings.trackingStore && hub.trackingStorage) {
    checks.push(inTable({ ...hub, storage: hub.trackingStorage }), onTrackedBlobs(hub, hub.trackingStorage));
  }
  const answers = await Promise.all(checks.map((check) => tolerating(check, "notFound")));
  return answers.includes(true);
}

/** The number of partitions that have a lease row or blob in `storage`, held or not. */
export async function partitionsWithLeases(settings: Settings, storage: Storage): Promise<number> {
  const { partitionsTable, leasesContainer } = hubNames(settings);
  const rows = await tolerating(rowsOf(storage.table(partitionsTable), LEASE_PARTITION_KEY), "notFound");
  const names = rows?.map(({ rowKey }) => rowKey) ?? [];
  const addBlobs = async (): Promise<void> => {
    for await (const name of allBlobNames(storage.container(leasesContainer), "")) names.push(name);
  };
  await tolerating(addBlobs(), "notFound");
  return new Set(names.flatMap((name) => /-control-(\d\d)$/.exec(name)?.[1] ?? [])).size;
}

/** Only a takeover itself needs a connection that opens the tracking store's blobs. */
async function onTrackedBlobs(hub: HubAccess, trackingStorage: Storage): Promise<boolean> {
  const format = await formatRow(hub);
  if (format && format.columns.TakenOver !== true) return false;
  const check = onBlobs({ ...hub, storage: trackingStorage });
  return format ? ((await tolerating(check, "forbidden", "invalid")) ?? false) : check;
}

/** Expiry is judged by this machine's clock, as that engine's own workers do. */
async function inTable({ settings, system, storage }: HubAccess): Promise<boolean> {
  const rows = await rowsOf(storage.table(hubNames(settings).partitionsTable), LEASE_PARTITION_KEY);
  return rows.some(
    ({ columns }) =>
      columns.Engine !== ENGINE &&
      Boolean(readText(columns.CurrentOwner)) &&
      timeOrZero(columns.ExpiresAt) > system.clock.now(),
  );
}

async function onBlobs({ settings, storage }: HubAccess): Promise<boolean> {
  const container = storage.container(hubNames(settings).leasesContainer);
  const names = await leasedBlobNames(container, "");
  const blobs = await Promise.all(names.map((name) => getJson<LeaseBlob>(container, name)));
  return blobs.some((blob) => blob !== undefined && blob.content.Engine !== ENGINE);
}
