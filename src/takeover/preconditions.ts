import { isFinal } from "../model/instance-record";
import { kindOf } from "../model/run";
import { microsoftHoldsLeases, partitionsWithLeases } from "../ownership/microsoft-leases";
import { tolerating } from "../storage/errors";
import type { Row } from "../storage/port";
import { readText } from "../store/columns";
import { HubMismatchError } from "../store/format";
import type { UnopenedHub } from "../store/hub";
import { readRecord } from "../store/instance-rows";
import { hubNames } from "../store/names";

const MOST_PARTITIONS = 16;

export async function checkStopped(hub: UnopenedHub): Promise<void> {
  if (!(await microsoftHoldsLeases(hub))) return;
  throw new HubMismatchError(
    `Microsoft's engine still holds leases on the task hub ${hub.settings.hubName}, and two engines cannot share ` +
      "a hub. Stop every app and slot that uses it; leases run out within a minute. A takeover is one-way.",
  );
}

/** Whether the settings lead to the whole of a hub that Perdure has not opened, and to no other. */
export async function checkLayout(hub: UnopenedHub): Promise<void> {
  await checkTrackingStoreIsFree(hub);
  await checkPartitionCount(hub);
}

/** The prefix does not follow the hub's name, so hubs share their tables unless each is given its own. */
async function checkTrackingStoreIsFree({ settings, trackingStorage }: UnopenedHub): Promise<void> {
  const { hubName, trackingStore } = settings;
  if (!trackingStore) return;
  const table = trackingStorage.table(hubNames(settings).instancesTable);
  const select = ["PerdureCommit", "TaskHubName", "RuntimeStatus"];
  const rows = (await tolerating(table.query({ where: [], select }), "notFound"))?.items ?? [];
  if (rows.some(({ columns }) => columns.PerdureCommit !== undefined)) {
    throw new HubMismatchError(
      `The table ${table.name} holds the instances of another task hub. Give ${hubName} a ` +
        "storageProvider.trackingStoreNamePrefix of its own.",
    );
  }
  const foreign = rows.find((row) => isRunByAnotherHub(row, hubName));
  if (!foreign) return;
  throw new HubMismatchError(
    `The table ${table.name} holds unfinished instances of the task hub ${readText(foreign.columns.TaskHubName)}, ` +
      `such as '${readRecord(foreign).instanceId}', which Perdure would take for those of ${hubName}. Let them ` +
      "finish or purge them. A new hub needs a storageProvider.trackingStoreNamePrefix of its own.",
  );
}

/** An entity never finishes, and runs only when it is sent something. */
function isRunByAnotherHub(row: Row, hubName: string): boolean {
  const { instanceId, status } = readRecord(row);
  const owner = readText(row.columns.TaskHubName) ?? hubName;
  return (
    owner.toLowerCase() !== hubName.toLowerCase() &&
    !isFinal(status) &&
    kindOf(instanceId) === "orchestration"
  );
}

/** The control queues decide, since they hold the messages. A tracking store's leases show that there must be some. */
async function checkPartitionCount(hub: UnopenedHub): Promise<void> {
  const { settings, storage, trackingStorage } = hub;
  const { controlQueues } = hubNames({ ...settings, partitionCount: MOST_PARTITIONS });
  const lengths = await Promise.all(
    controlQueues.map((name) => tolerating(storage.queue(name).length(), "notFound")),
  );
  const count = lengths.findLastIndex((length) => length !== undefined) + 1;
  // This also fails if the tracking store's blobs are out of reach, while the old app can still be put back.
  const leased = settings.trackingStore ? await partitionsWithLeases(settings, trackingStorage) : 0;
  if (count === 0 && leased > 0) {
    throw new HubMismatchError(
      `The tracking store shows that Microsoft's engine ran the task hub ${settings.hubName} with partitionCount ` +
        `${leased}, but its queues are not in the storage account of ${settings.connectionName}. Use the ` +
        "connection of the app that wrote it.",
    );
  }
  if (count === 0 || count === settings.partitionCount) return;
  const surplus = controlQueues.slice(settings.partitionCount, count);
  throw new HubMismatchError(
    `Microsoft's engine ran the task hub ${settings.hubName} with partitionCount ${count}, but host.json asks ` +
      `for ${settings.partitionCount}. Set it to ${count}.` +
      (surplus.length > 0
        ? ` If the count was lowered before, delete the unused ${surplus.join(", ")} instead.`
        : ""),
  );
}
