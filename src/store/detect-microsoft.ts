import { tolerating } from "../storage/errors";
import { HubMismatchError, readFormat } from "./format";
import type { UnopenedHub } from "./hub";
import { hubNames } from "./names";

/**
 * Whether Microsoft's engine wrote a hub that has no format record. Fails with a `HubMismatchError` if it did, and
 * these settings lead to its queues but not its tables. Only reads.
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
  if (hasTables) return true;
  throw new HubMismatchError(
    `Microsoft's engine made the queues of the task hub ${settings.hubName}, but the storage account of ` +
      `${(settings.trackingStore ?? settings).connectionName} has no table ${historyTable}. Use the ` +
      "storageProvider.trackingStoreConnectionName and trackingStoreNamePrefix of the app that wrote it. " +
      "To start afresh, delete its queues or use another hubName.",
  );
}

export async function hasHistoryTable({ settings, trackingStorage }: UnopenedHub): Promise<boolean> {
  const table = trackingStorage.table(hubNames(settings).historyTable);
  const page = await tolerating(table.query({ where: [], select: ["ExecutionId"], pageSize: 1 }), "notFound");
  return page !== undefined;
}
