import { invariant } from "../api/invariant";
import type { Row, Storage } from "../storage/port";
import { readNumber } from "./columns";
import { hasHistoryTable, isMicrosofts } from "./detect-microsoft";
import {
  checkTrackingStore,
  formatIn,
  formatRow,
  HubMismatchError,
  insertFormat,
  readFormat,
} from "./format";
import { assembleHub, type Hub, type HubFormat, type UnopenedHub } from "./hub";
import { createMissingResources } from "./resources";
import { markBuiltIfEmpty } from "./run-index/build";

/** Within this time of its format record, a hub's first process may still be creating its tables and queues. */
const CREATION_MS = 60_000;

/** The steps of opening that only a hub of Microsoft's has. They are in src/takeover. */
export interface TakeoverSteps {
  checkLayout(hub: UnopenedHub): Promise<void>;
  checkStopped(hub: UnopenedHub): Promise<void>;
  assembleTakenOverHub(hub: UnopenedHub, format: HubFormat): Hub;
}

export interface HubOptions extends Omit<UnopenedHub, "trackingStorage"> {
  readonly trackingStorage?: Storage;
  /** Called only for a hub that Microsoft's engine wrote. Without it, such a hub is refused. */
  readonly loadTakeover?: () => TakeoverSteps;
}

/** A hub whose format row has been looked for. */
export interface FoundHub extends UnopenedHub, Pick<HubOptions, "loadTakeover"> {
  /** Undefined if Perdure has never opened the hub. */
  readonly row: Row | undefined;
  /** By `clock.elapsed`, from before the row was read. */
  readonly askedAt: number;
}

export async function openHub(options: HubOptions): Promise<Hub> {
  return openFoundHub(await findHub(options));
}

/** Only reads. */
export async function findHub<Options extends HubOptions>(options: Options): Promise<Options & FoundHub> {
  const { system, storage, trackingStorage = storage } = options;
  const askedAt = system.clock.elapsed();
  return { ...options, trackingStorage, askedAt, row: await formatRow(options) };
}

/**
 * The hub as a mere client may open it, or undefined if Perdure has never run on it. Its settings have the hub's own
 * partition count, since a client may not have its host.json.
 */
export async function forClient<Found extends FoundHub>(hub: Found): Promise<Found | undefined> {
  const { settings, row } = hub;
  const partitionCount = readNumber(row?.columns.PartitionCount);
  if (!row || partitionCount === undefined) return undefined;
  checkTrackingStore(row.columns, settings);
  if (settings.trackingStore && !(await hasHistoryTable(hub))) {
    throw new HubMismatchError(
      `The tables of the task hub ${settings.hubName} are not in the storage account of ` +
        `${settings.trackingStore.connectionName}. Use the tracking store of the app that created it.`,
    );
  }
  return { ...hub, settings: { ...settings, partitionCount } };
}

/** Fails with a `HubMismatchError` if the hub does not suit these settings. */
export async function openFoundHub(found: FoundHub): Promise<Hub> {
  const { settings, system, storage, row } = found;
  const format = row ? formatIn(row, settings) : await recordFormat(found);
  if (row && format.isTakenOver) await takeoverOf(found).checkStopped(found);
  const hub = format.isTakenOver
    ? takeoverOf(found).assembleTakenOverHub(found, format)
    : assembleHub(found, format);
  const isNew = system.clock.now() - format.createdAt < CREATION_MS;
  // On demand a process may start for every message, so its runner decides when to look for what has been deleted.
  if (!isNew && settings.workerMode === "onDemand") return hub;
  await Promise.all([createMissingResources(hub, { isNew }), storage.queue(hub.names.wakeQueue).create()]);
  return hub;
}

async function recordFormat(hub: FoundHub): Promise<HubFormat> {
  const isTakenOver = await isMicrosofts(hub);
  if (isTakenOver) {
    await takeoverOf(hub).checkLayout(hub);
    await takeoverOf(hub).checkStopped(hub);
  }
  await insertFormat(hub, isTakenOver);
  await markBuiltIfEmpty(hub);
  const format = await readFormat(hub);
  if (!format) throw new HubMismatchError(`The task hub ${hub.settings.hubName} is being deleted.`);
  return format;
}

function takeoverOf({ settings, loadTakeover }: FoundHub): TakeoverSteps {
  invariant(loadTakeover, `Microsoft's engine wrote ${settings.hubName}, so opening it needs loadTakeover`);
  return loadTakeover();
}
