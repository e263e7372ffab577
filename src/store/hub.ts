import { EventEmitter } from "node:events";
import type { Settings } from "../config/settings";
import type { Storage } from "../storage/port";
import type { System } from "../system/system";
import { Catalogue } from "./catalogue";
import type { HubEvents } from "./events";
import { agreeOnFormat, type HubFormat } from "./format";
import { HistoryStore } from "./history-store";
import { InstanceStore } from "./instance-store";
import { LargeValues } from "./large-values";
import { type HubNames, hubNames } from "./names";
import { Notes } from "./notes";
import { type Announcer, Queues } from "./queues";
import { createMissingResources } from "./resources";
import { loadTakeover, type Takeover } from "./takeover-seam";

/** Within this time of its format record, a hub's first process may still be creating its tables and queues. */
const CREATION_MS = 60_000;

export interface HubOptions {
  readonly settings: Settings;
  readonly system: System;
  readonly storage: Storage;
  /** The account of the History and Instances tables, if it is another. */
  readonly trackingStorage?: Storage;
  /** Without one, workers find messages only by polling. */
  readonly announcer?: Announcer;
}

/** A task hub in storage, shared by this process's client and worker. */
export interface Hub {
  readonly settings: Settings;
  readonly system: System;
  readonly storage: Storage;
  readonly trackingStorage: Storage;
  readonly names: HubNames;
  readonly format: HubFormat;
  /** Random, and known to whoever can read the storage account. */
  readonly secret: string;
  readonly history: HistoryStore;
  readonly instances: InstanceStore;
  readonly largeValues: LargeValues;
  readonly notes: Notes;
  readonly catalogue: Catalogue;
  readonly queues: Queues;
  readonly events: HubEvents;
  /** The partitions that this process's worker reads. */
  readonly ownedHere: Set<number>;
  /** Present if Microsoft's engine wrote to this hub before Perdure did. */
  readonly takeover?: Takeover;
}

/** What it takes to reach a hub's leases and wakes, for which it need not have been opened. */
export type HubAccess = Pick<Hub, "settings" | "system" | "storage">;

/** Creates whatever is missing. Fails with a `HubMismatchError` if the hub does not suit these settings. */
export async function openHub(options: HubOptions): Promise<Hub> {
  const { system, storage, trackingStorage = storage } = options;
  const hub = assembleHub(options, await agreeOnFormat({ ...options, trackingStorage }));
  const isNew = system.clock.now() - hub.format.createdAt < CREATION_MS;
  await Promise.all([createMissingResources(hub, { isNew }), storage.queue(hub.names.wakeQueue).create()]);
  return hub;
}

/** Makes no request. */
export function assembleHub(options: HubOptions, format: HubFormat): Hub {
  const { secret, isTakenOver } = format;
  const { settings, system, storage, trackingStorage = storage } = options;
  const { announcer = { announce: async () => {} } } = options;
  const names = hubNames(settings);
  const events: HubEvents = new EventEmitter();
  const takeover = isTakenOver
    ? loadTakeover().createTakeover(() => hub, { settings, system, storage, trackingStorage })
    : undefined;
  const blobs = takeover?.largeValuesContainer ?? storage.container(names.largeValuesContainer);
  const largeValues = new LargeValues(blobs, system.random);
  const historyTable = takeover?.historyTable ?? trackingStorage.table(names.historyTable);
  const instancesTable = trackingStorage.table(names.instancesTable);
  const storeInputs = settings.storeInputsInOrchestrationHistory;
  const hub: Hub = {
    settings,
    system,
    storage,
    trackingStorage,
    names,
    format,
    secret,
    history: new HistoryStore(historyTable, largeValues, system, storeInputs, takeover),
    instances: new InstanceStore(instancesTable, largeValues, settings.hubName, takeover),
    largeValues,
    notes: new Notes(storage.table(names.notesTable), largeValues, system.clock),
    catalogue: new Catalogue(storage.table(names.notesTable), largeValues, system.clock),
    queues: new Queues({ storage, names, largeValues, clock: system.clock, events, announcer }),
    events,
    ownedHere: new Set(),
    takeover,
  };
  return hub;
}
