import type { Environment } from "../config/app-settings";
import { resolveConnection } from "../config/connections";
import { checkServesHub } from "../config/service-uris";
import type { Settings } from "../config/settings";
import { ROSTER_PARTITION } from "../ownership/roster";
import { createAzureStorage } from "../storage/azure/azure-storage";
import type { Connection } from "../storage/azure/connection";
import type { StorageRequest } from "../storage/intercept";
import type { RowQuery } from "../storage/port";
import type { UnopenedHub } from "../store/hub";
import { hubNames } from "../store/names";
import type { TakeoverSteps } from "../store/open-hub";
import { systemClock } from "../system/clock";
import { type Logger, STORAGE_LOG, withSource } from "../system/logger";
import type { Machine } from "../system/machine";
import { systemRandom } from "../system/random";

export interface HubSetup {
  readonly settings: Settings;
  readonly env: Environment;
  readonly logger: Logger;
  readonly machine?: Machine;
}

export interface ReachedHub extends UnopenedHub {
  readonly connection: Connection;
  readonly trackingConnection: Connection | undefined;
  readonly loadTakeover: () => TakeoverSteps;
}

/** Gives a hub its storage accounts, the real clock and a way to be taken over. Makes no request. */
export function reachHub(
  { settings, env, logger: appLogger, machine }: HubSetup,
  connection = resolveConnection(settings.connectionName, env),
): ReachedHub {
  const logger = withSource(appLogger, STORAGE_LOG);
  const { trackingStore } = settings;
  const options = { logger, keepsLeases: leaseRequestsOf(settings) };
  if ("serviceUris" in connection) checkServesHub(connection.settingName, env);
  const storage = createAzureStorage(connection, options);
  const trackingConnection = trackingStore && resolveConnection(trackingStore.connectionName, env);
  const trackingStorage = trackingConnection ? createAzureStorage(trackingConnection, options) : storage;
  const system = { clock: systemClock, random: systemRandom, logger, machine };
  return { settings, system, storage, trackingStorage, connection, trackingConnection, loadTakeover };
}

/** A hub that Perdure created never loads this code. It is loaded synchronously, for a virtual clock's sake. */
export function loadTakeover(): typeof import("../takeover/takeover") {
  return require("../takeover/takeover");
}

export function unknownHubMessage({ hubName, connectionName }: Settings): string {
  return (
    `There is no task hub named ${hubName} in the storage account of ${connectionName}. ` +
    "Check the name and the connection. A hub exists once a Perdure app has run on it."
  );
}

/** Tells the requests that keep a worker its partitions: those for leases, and for the roster, which it reads first. */
export function leaseRequestsOf(settings: Settings): (request: StorageRequest) => boolean {
  const { partitionsTable, leasesContainer, appLeaseContainer, notesTable } = hubNames(settings);
  const leaseStores = [partitionsTable, leasesContainer, appLeaseContainer];
  return ({ resource, operation, args: [first] }) => {
    if (resource !== notesTable) return leaseStores.includes(resource);
    if (operation !== "query") return first === ROSTER_PARTITION;
    return (first as RowQuery).where.some((term) => "value" in term && term.value === ROSTER_PARTITION);
  };
}
