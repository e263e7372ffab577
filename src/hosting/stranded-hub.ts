import { hasConnection } from "../config/connections";
import { SECTION } from "../config/spellings";
import { tolerating } from "../storage/errors";
import { formatRow, HubMismatchError } from "../store/format";
import { hubNames } from "../store/names";
import type { FoundHub } from "../store/open-hub";
import { type HubSetup, reachHub } from "./reach-hub";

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
