import type { Settings } from "../config/settings";
import { FORMAT_VERSION } from "../model/ledger";
import { tolerating } from "../storage/errors";
import type { Row, Storage } from "../storage/port";
import type { System } from "../system/system";
import { readNumber, readText, readTime } from "./columns";
import { hubNames } from "./names";
import { loadTakeover } from "./takeover-seam";

/** Where the notes table holds the hub's format, layout and key. */
export const FORMAT_ROW = { partitionKey: "hub", rowKey: "format" } as const;

/** The hub in storage is not one that this app may use. */
export class HubMismatchError extends Error {
  override readonly name = "HubMismatchError";
}

export interface HubFormat {
  /** The format that new executions are stored in. It rises once no worker of an earlier one is running. */
  version: number;
  readonly createdAt: number;
  readonly secret: string;
  /** Microsoft's engine wrote to the hub before Perdure did. */
  readonly isTakenOver: boolean;
}

export interface UnopenedHub {
  readonly settings: Settings;
  readonly system: System;
  readonly storage: Storage;
  readonly trackingStorage: Storage;
}

/** Records a new hub's format and layout, or checks an existing one's. */
export async function agreeOnFormat(hub: UnopenedHub): Promise<HubFormat> {
  const recorded = await readFormat(hub);
  const format = recorded ?? (await recordFormat(hub));
  if (recorded?.isTakenOver) await loadTakeover().checkStopped(hub);
  return format;
}

/** Undefined if Perdure has never opened the hub. */
export async function readFormat({ settings, storage }: UnopenedHub): Promise<HubFormat | undefined> {
  const row = await formatRow(storage, settings);
  if (!row) return undefined;
  const { columns } = row;
  const format = readNumber(columns.FormatVersion) ?? 0;
  if (format > FORMAT_VERSION) {
    throw new HubMismatchError(
      `The task hub ${settings.hubName} has format ${format}, and this release of Perdure reads formats up to ` +
        `${FORMAT_VERSION}. Upgrade Perdure, or use another hubName.`,
    );
  }
  const partitionCount = readNumber(columns.PartitionCount);
  if (partitionCount !== settings.partitionCount) {
    throw new HubMismatchError(
      `The task hub ${settings.hubName} was created with partitionCount ${partitionCount}, but host.json asks ` +
        `for ${settings.partitionCount}. Set it to ${partitionCount}, or use another hubName.`,
    );
  }
  checkTrackingStore(settings, readText(columns.TrackingPrefix));
  const secret = readText(columns.Secret);
  if (!secret)
    throw new HubMismatchError(`The format record of the task hub ${settings.hubName} is damaged.`);
  const createdAt = readTime(columns.CreatedTime) ?? 0;
  return { version: format, createdAt, secret, isTakenOver: columns.TakenOver === true };
}

/**
 * The settings with which a mere client may open a hub, or undefined if Perdure has never run on it. They have the
 * hub's own partition count, since a client may not have its host.json.
 */
export async function settingsForClient(hub: UnopenedHub): Promise<Settings | undefined> {
  const { settings, storage } = hub;
  const columns = (await formatRow(storage, settings))?.columns;
  const partitionCount = readNumber(columns?.PartitionCount);
  if (partitionCount === undefined) return undefined;
  checkTrackingStore(settings, readText(columns?.TrackingPrefix));
  if (settings.trackingStore && !(await hasHistoryTable(hub))) {
    throw new HubMismatchError(
      `The tables of the task hub ${settings.hubName} are not in the storage account of ` +
        `${settings.trackingStore.connectionName}. Use the tracking store of the app that created it.`,
    );
  }
  return { ...settings, partitionCount };
}

export function unknownHubMessage({ hubName, connectionName }: Settings): string {
  return (
    `There is no task hub named ${hubName} in the storage account of ${connectionName}. ` +
    "Check the name and the connection. A hub exists once a Perdure app has run on it."
  );
}

export async function hasHistoryTable({ settings, trackingStorage }: UnopenedHub): Promise<boolean> {
  const table = trackingStorage.table(hubNames(settings).historyTable);
  return (
    (await tolerating(table.query({ where: [], select: ["ExecutionId"], pageSize: 1 }), "notFound")) !==
    undefined
  );
}

/** A start claimed in other tables than the workers read would be acknowledged, and never run. */
function checkTrackingStore({ hubName, trackingStore }: Settings, recordedPrefix: string | undefined): void {
  const askedPrefix = trackingStore?.namePrefix;
  if (recordedPrefix?.toLowerCase() === askedPrefix?.toLowerCase()) return;
  const describe = (prefix: string | undefined): string =>
    prefix === undefined ? "no separate tracking store" : `a tracking store with the prefix ${prefix}`;
  throw new HubMismatchError(
    `The task hub ${hubName} was created with ${describe(recordedPrefix)}, but is being opened with ` +
      `${describe(askedPrefix)}. Use the tracking store settings of the app that created it, or another hubName.`,
  );
}

/**
 * Whether Microsoft's engine wrote a hub that has no format record. Fails with a `HubMismatchError` if it did, and
 * these settings do not lead to all of it. Only reads.
 */
export async function isMicrosofts(hub: UnopenedHub): Promise<boolean> {
  const { settings, storage } = hub;
  const { controlQueues, wakeQueue, historyTable } = hubNames(settings);
  const exists = async (queue: string): Promise<boolean> =>
    (await tolerating(storage.queue(queue).length(), "notFound")) !== undefined;
  const hasTables = await hasHistoryTable(hub);
  // Only Perdure has a wake queue. With one, these are the queues of a hub whose tables were deleted.
  const hasQueuesAlone = !hasTables && (await exists(controlQueues[0] ?? "")) && !(await exists(wakeQueue));
  // Perdure records the format before it creates anything else, so what is there without one is Microsoft's.
  if (!(hasTables || hasQueuesAlone) || (await readFormat(hub))) return false;
  if (hasQueuesAlone) {
    throw new HubMismatchError(
      `Microsoft's engine made the queues of the task hub ${settings.hubName}, but the storage account of ` +
        `${(settings.trackingStore ?? settings).connectionName} has no table ${historyTable}. Use the ` +
        "storageProvider.trackingStoreConnectionName and trackingStoreNamePrefix of the app that wrote it. " +
        "To start afresh, delete its queues or use another hubName.",
    );
  }
  await loadTakeover().checkLayout(hub);
  return true;
}

export function formatRow(storage: Storage, settings: Settings): Promise<Row | undefined> {
  return tolerating(
    storage.table(hubNames(settings).notesTable).get(FORMAT_ROW.partitionKey, FORMAT_ROW.rowKey),
    "notFound",
  );
}

/** From here on, a release that knows only an earlier format refuses to open the hub. */
export async function raiseFormat(hub: UnopenedHub & { readonly format: HubFormat }): Promise<void> {
  const { settings, system, storage, format } = hub;
  const row = await formatRow(storage, settings);
  if (row && (readNumber(row.columns.FormatVersion) ?? 0) < FORMAT_VERSION) {
    const { partitionKey, rowKey, etag } = row;
    const columns = { ...row.columns, FormatVersion: FORMAT_VERSION };
    const table = storage.table(hubNames(settings).notesTable);
    // A crash or a conflict here leaves it to the next worker that reads the roster.
    const write = table.write(partitionKey, { kind: "replace", rowKey, etag, columns });
    if (!(await tolerating(write, "conflict"))) return;
    system.logger.info("The task hub has moved to a new stored format", { format: FORMAT_VERSION });
  }
  format.version = FORMAT_VERSION;
}

async function recordFormat(hub: UnopenedHub): Promise<HubFormat> {
  const isTakenOver = await isMicrosofts(hub);
  if (isTakenOver) await loadTakeover().checkStopped(hub);
  await insertFormat(hub, isTakenOver);
  const format = await readFormat(hub);
  if (!format) throw new HubMismatchError(`The task hub ${hub.settings.hubName} is being deleted.`);
  return format;
}

/** Does nothing if the hub has a format record. */
export async function insertFormat(
  { settings, system, storage }: UnopenedHub,
  isTakenOver: boolean,
): Promise<void> {
  const columns = {
    FormatVersion: FORMAT_VERSION,
    PartitionCount: settings.partitionCount,
    TrackingPrefix: settings.trackingStore?.namePrefix,
    CreatedTime: new Date(system.clock.now()),
    Secret: system.random.id() + system.random.id(),
    TakenOver: isTakenOver || undefined,
  };
  const notes = storage.table(hubNames(settings).notesTable);
  await notes.create();
  // Of several first workers one wins, and all read what it wrote. A crash before this leaves an unused hub.
  const { partitionKey, rowKey } = FORMAT_ROW;
  await tolerating(notes.write(partitionKey, { kind: "insert", rowKey, columns }), "conflict");
}
