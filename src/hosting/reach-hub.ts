import type { Environment } from "../config/app-settings";
import { resolveConnection, resolveHubConnection } from "../config/connections";
import type { Settings } from "../config/settings";
import { ROSTER_PARTITION } from "../ownership/roster";
import { createAzureStorage } from "../storage/azure/azure-storage";
import type { StorageRequest } from "../storage/intercept";
import type { RowQuery } from "../storage/port";
import type { UnopenedHub } from "../store/format";
import { hubNames } from "../store/names";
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

/** Gives a hub its storage accounts and the real clock. Makes no request. */
export function reachHub({ settings, env, logger: appLogger, machine }: HubSetup): UnopenedHub {
  const logger = withSource(appLogger, STORAGE_LOG);
  const { connectionName, trackingStore } = settings;
  const options = { logger, keepsLeases: leaseRequestsOf(settings) };
  const storage = createAzureStorage(resolveHubConnection(connectionName, env), options);
  const trackingStorage = trackingStore
    ? createAzureStorage(resolveConnection(trackingStore.connectionName, env), options)
    : storage;
  const system = { clock: systemClock, random: systemRandom, logger, machine };
  return { settings, system, storage, trackingStorage };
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
