import type { Settings } from "../config/settings";

/** One short of what the longest hub name needs. */
const LONGEST_CONTAINER_NAME = 63;

/** The names of a hub's resources. All but the wake and unreadable queues and Perdure's two tables are Microsoft's. */
export interface HubNames {
  readonly instancesTable: string;
  readonly historyTable: string;
  readonly partitionsTable: string;
  /** Perdure's own records: the hub's format, due times, crash counts and what outlives a purge. */
  readonly notesTable: string;
  readonly indexTable: string;
  readonly controlQueues: readonly string[];
  readonly workItemQueue: string;
  readonly wakeQueue: string;
  readonly unreadableQueue: string;
  readonly largeValuesContainer: string;
  readonly leasesContainer: string;
  readonly appLeaseContainer: string;
}

export function hubNames({ hubName, partitionCount, trackingStore }: Settings): HubNames {
  const hub = hubName.toLowerCase();
  const trackingPrefix = trackingStore?.namePrefix ?? hubName;
  return {
    instancesTable: `${trackingPrefix}Instances`,
    historyTable: `${trackingPrefix}History`,
    partitionsTable: `${hubName}Partitions`,
    notesTable: `${hubName}Perdure`,
    indexTable: `${hubName}PerdureIndex`,
    controlQueues: Array.from(
      { length: partitionCount },
      (_, partition) => `${hub}-control-${String(partition).padStart(2, "0")}`,
    ),
    workItemQueue: `${hub}-workitems`,
    wakeQueue: `${hub}-wake`,
    unreadableQueue: `${hub}-unreadable`,
    largeValuesContainer: `${hub}-largemessages`.slice(0, LONGEST_CONTAINER_NAME),
    leasesContainer: `${hub}-leases`,
    appLeaseContainer: `${hub}-applease`,
  };
}
