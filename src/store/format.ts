import type { Settings } from "../config/settings";
import { FORMAT_VERSION } from "../model/ledger";
import { tolerating } from "../storage/errors";
import type { Columns, Row, Table } from "../storage/port";
import { readNumber, readText, timeOrZero } from "./columns";
import type { Hub, HubAccess, HubFormat } from "./hub";
import { hubNames } from "./names";

/** Where the notes table holds the hub's format, layout and key. */
export const FORMAT_ROW = { partitionKey: "hub", rowKey: "format" } as const;

/** The hub in storage is not one that this app may use. */
export class HubMismatchError extends Error {
  override readonly name = "HubMismatchError";
}

export function notesTable({ storage, settings }: HubAccess): Table {
  return storage.table(hubNames(settings).notesTable);
}

/** Undefined if Perdure has never opened the hub. */
export function formatRow(hub: HubAccess): Promise<Row | undefined> {
  return tolerating(notesTable(hub).get(FORMAT_ROW.partitionKey, FORMAT_ROW.rowKey), "notFound");
}

export async function readFormat(hub: HubAccess): Promise<HubFormat | undefined> {
  const row = await formatRow(hub);
  return row && formatIn(row, hub.settings);
}

/** Only workers see the format rise, so a client that knows of format 1 asks again. */
export async function currentFormat(hub: Hub): Promise<number> {
  const { format } = hub;
  const recorded = format.version === 1 ? await readFormat(hub) : undefined;
  return (format.version = Math.max(format.version, recorded?.version ?? 1));
}

/** Fails with a `HubMismatchError` if the hub does not suit these settings, or this release. */
export function formatIn({ columns }: Row, settings: Settings): HubFormat {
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
  checkTrackingStore(columns, settings);
  const secret = readText(columns.Secret);
  if (!secret)
    throw new HubMismatchError(`The format record of the task hub ${settings.hubName} is damaged.`);
  const createdAt = timeOrZero(columns.CreatedTime);
  return { version: format, createdAt, secret, isTakenOver: columns.TakenOver === true };
}

/** A start claimed in other tables than the workers read would be acknowledged, and never run. */
export function checkTrackingStore(format: Columns, { hubName, trackingStore }: Settings): void {
  const recordedPrefix = readText(format.TrackingPrefix);
  const askedPrefix = trackingStore?.namePrefix;
  if (recordedPrefix?.toLowerCase() === askedPrefix?.toLowerCase()) return;
  const describe = (prefix: string | undefined): string =>
    prefix === undefined ? "no separate tracking store" : `a tracking store with the prefix ${prefix}`;
  throw new HubMismatchError(
    `The task hub ${hubName} was created with ${describe(recordedPrefix)}, but is being opened with ` +
      `${describe(askedPrefix)}. Use the tracking store settings of the app that created it, or another hubName.`,
  );
}

/** From here on, a release that knows only an earlier format refuses to open the hub. */
export async function raiseFormat(hub: Hub): Promise<void> {
  const { system, format } = hub;
  const row = await formatRow(hub);
  if (row && (readNumber(row.columns.FormatVersion) ?? 0) < FORMAT_VERSION) {
    const { partitionKey, rowKey, etag } = row;
    const columns = { ...row.columns, FormatVersion: FORMAT_VERSION };
    // A crash or a conflict here leaves it to the next worker that reads the roster.
    const write = notesTable(hub).write(partitionKey, { kind: "replace", rowKey, etag, columns });
    if (!(await tolerating(write, "conflict"))) return;
    system.logger.info("The task hub has moved to a new stored format", { format: FORMAT_VERSION });
  }
  format.version = FORMAT_VERSION;
}

/** Does nothing if the hub has a format record. */
export async function insertFormat(hub: HubAccess, isTakenOver: boolean): Promise<void> {
  const { settings, system } = hub;
  const columns = {
    FormatVersion: FORMAT_VERSION,
    PartitionCount: settings.partitionCount,
    TrackingPrefix: settings.trackingStore?.namePrefix,
    CreatedTime: new Date(system.clock.now()),
    Secret: system.random.id() + system.random.id(),
    TakenOver: isTakenOver || undefined,
  };
  const notes = notesTable(hub);
  await notes.create();
  // Of several first workers one wins, and all read what it wrote. A crash before this leaves an unused hub.
  const { partitionKey, rowKey } = FORMAT_ROW;
  await tolerating(notes.write(partitionKey, { kind: "insert", rowKey, columns }), "conflict");
}
