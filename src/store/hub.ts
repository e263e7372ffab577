import { EventEmitter } from "node:events";
import type { z } from "zod";
import { invariant } from "../api/invariant";
import type { Settings } from "../config/settings";
import type { Container, QueueMessage, Storage, Table } from "../storage/port";
import type { System } from "../system/system";
import { Catalogue } from "./catalogue";
import type { HubEvents } from "./events";
import { HistoryStore, type InheritedHistories } from "./history-store";
import { type InheritedRecords, InstanceStore } from "./instance-store";
import { LargeValues } from "./large-values";
import type { Opened } from "./message-text";
import { type HubNames, hubNames } from "./names";
import { Notes } from "./notes";
import { NurseryRows } from "./nursery-rows";
import { type Announcer, Queues } from "./queues";
import { RunIndex } from "./run-index/run-index";
import type { Starter } from "./starter";

/** What it takes to reach a hub's leases and wakes, for which it need not have been opened. */
export interface HubAccess {
  readonly settings: Settings;
  readonly system: System;
  readonly storage: Storage;
}

export interface UnopenedHub extends HubAccess {
  /** The account of the History and Instances tables, which may be the same. */
  readonly trackingStorage: Storage;
  /** Without one, workers find messages only by polling. */
  readonly announcer?: Announcer;
  /** For a hub whose clock moves only when it is told to. */
  readonly indexesAtOnce?: boolean;
}

export interface HubFormat {
  /** The format that new executions are stored in. It rises once no worker of an earlier one is running. */
  version: number;
  readonly createdAt: number;
  /** Random, and known to whoever can read the storage account. */
  readonly secret: string;
  /** Microsoft's engine wrote to the hub before Perdure did. */
  readonly isTakenOver: boolean;
}

/** All that the engine asks about what Microsoft's engine left in a hub. The answers are in src/takeover. */
export interface Takeover extends InheritedHistories, InheritedRecords {
  /** Also holds the blobs that Microsoft's engine keeps in a tracking store. */
  readonly largeValuesContainer: Container;
  /** Keeps a run's tags in its start events. */
  readonly historyTable: Table;
  /** Awaited by a worker before each poll. Only the first call makes a request. */
  begin(): Promise<void>;
  /** Undefined if the message is not one of Microsoft's. */
  translate<Body>(message: QueueMessage, schema: z.ZodType<Body>): Promise<Opened<Body> | undefined>;
}

/** A task hub in storage, shared by this process's client and worker. */
export interface Hub extends Omit<UnopenedHub, "announcer"> {
  readonly names: HubNames;
  readonly format: HubFormat;
  readonly history: HistoryStore;
  readonly instances: InstanceStore;
  readonly index: RunIndex;
  readonly largeValues: LargeValues;
  readonly notes: Notes;
  readonly nurseries: NurseryRows;
  readonly catalogue: Catalogue;
  readonly queues: Queues;
  readonly events: HubEvents;
  /** The partitions that this process's worker reads. */
  readonly ownedHere: Set<number>;
  /** Those of this process's workers. */
  readonly starters: Set<Starter>;
  /** Present if Microsoft's engine wrote to this hub before Perdure did. */
  readonly takeover?: Takeover;
}

/** Makes no request. */
export function assembleHub(unopened: UnopenedHub, format: HubFormat, takeover?: Takeover): Hub {
  const { settings, system, storage, trackingStorage, announcer = { announce: async () => {} } } = unopened;
  invariant(takeover || !format.isTakenOver, "only a takeover reads what Microsoft's engine wrote");
  const names = hubNames(settings);
  const events: HubEvents = new EventEmitter();
  const blobs = takeover?.largeValuesContainer ?? storage.container(names.largeValuesContainer);
  const largeValues = new LargeValues(blobs, system.random);
  const historyTable = takeover?.historyTable ?? trackingStorage.table(names.historyTable);
  const instancesTable = trackingStorage.table(names.instancesTable);
  const storeInputs = settings.storeInputsInOrchestrationHistory;
  const index = new RunIndex({
    table: storage.table(names.indexTable),
    system,
    partitionCount: settings.partitionCount,
    readRecord: (instanceId) => instances.get(instanceId),
    writesAtOnce: unopened.indexesAtOnce,
  });
  const instances: InstanceStore = new InstanceStore(instancesTable, index, largeValues, unopened, takeover);
  return {
    settings,
    system,
    storage,
    trackingStorage,
    names,
    format,
    history: new HistoryStore(historyTable, largeValues, system, storeInputs, takeover),
    instances,
    index,
    largeValues,
    notes: new Notes(storage.table(names.notesTable), largeValues, system.clock),
    nurseries: new NurseryRows(storage.table(names.notesTable), system),
    catalogue: new Catalogue(storage.table(names.notesTable), largeValues, system.clock),
    queues: new Queues({ format, storage, names, largeValues, clock: system.clock, events, announcer }),
    events,
    ownedHere: new Set(),
    starters: new Set(),
    takeover,
  };
}
