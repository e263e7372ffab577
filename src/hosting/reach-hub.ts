import type { Environment } from "../config/app-settings";
import { hasConnection, resolveConnection } from "../config/connections";
import { checkServesHub } from "../config/service-uris";
import type { Settings } from "../config/settings";
import { SECTION } from "../config/spellings";
import { ROSTER_PARTITION } from "../ownership/roster";
import { createAzureStorage } from "../storage/azure/azure-storage";
import type { Connection } from "../storage/azure/connection";
import { tolerating } from "../storage/errors";
import type { StorageRequest } from "../storage/intercept";
import type { RowQuery } from "../storage/port";
import { formatRow, HubMismatchError } from "../store/format";
import type { UnopenedHub } from "../store/hub";
import { hubNames } from "../store/names";
import type { FoundHub, TakeoverSteps } from "../store/open-hub";
import { systemClock } from "../system/clock";
import { type Logger, STORAGE_LOG, withSource } from "../system/logger";
import { type Machine, ownProcessName } from "../system/machine";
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
  const system = { clock: systemClock, random: systemRandom, logger, processName: ownProcessName(), machine };
  return { settings, system, storage, trackingStorage, connection, trackingConnection, loadTakeover };
}

/** A hub that Perdure created never loads this code. It is loaded synchronously, for a virtual clock's sake. */
export function loadTakeover(): typeof import("../takeover/takeover") {
  return require("../takeover/takeover");
}

/**
 * A 1.x key that Microsoft's engine skipped would lead Perdure to a new hub, and leave the app's running
 * instances behind. Only storage tells that from an app that means the key. Only reads.
 */
export async function checkStrandsNoHub(setup: HubSetup, { row }: FoundHub): Promise<void> {
  const { settings, env } = setup;
  if (row || !settings.microsoftsHub) return;
  const { hubName, connectionName, skipped } = settings.microsoftsHub;
  if (!hasConnection(connectionName, env)) return;

  const theirs = reachHub({ ...setup, settings: { ...settings, hubName, connectionName } });
  const firstQueue = theirs.storage.queue(hubNames(theirs.settings).controlQueues[0] ?? "");
  const exists = (await tolerating(firstQueue.length(), "notFound")) !== undefined;
  if (!exists || (await formatRow(theirs))) return;
  throw new HubMismatchError(
    `Microsoft's engine skips ${skipped.join(" and ")}, and has a task hub ${hubName} on ${connectionName}. ` +
      `To continue that hub, remove what it skips. To use ${settings.hubName} on ${settings.connectionName}, ` +
      `write hubName and storageProvider.connectionName under ${SECTION}.`,
  );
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
