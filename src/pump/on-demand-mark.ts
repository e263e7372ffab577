import { creatingIfMissing, tolerating } from "../storage/errors";
import { timeOrZero } from "../store/columns";
import type { HubAccess } from "../store/hub";
import { hubNames } from "../store/names";
import type { WakeEncoding } from "./wake-queue";

const PARTITION_KEY = "wake";
const ROW_KEY = "onDemand";

/** Every sweep renews the mark, so one this old belongs to a hub that has moved to resident workers. */
const MARK_LIFETIME_MS = 2 * 60 * 60 * 1000;

/** Tells senders with other settings, such as the command line, that this hub's workers must be woken. */
export async function markOnDemand({ settings, system, storage }: HubAccess): Promise<void> {
  const table = storage.table(hubNames(settings).notesTable);
  const columns = { Encoding: settings.hostQueues.messageEncoding, MarkedAt: new Date(system.clock.now()) };
  // A crash before this leaves the mark to the next start or sweep.
  await creatingIfMissing(table, () =>
    table.write(PARTITION_KEY, { kind: "upsert", rowKey: ROW_KEY, columns }),
  );
}

/** The encoding in which the hub takes wakes, or undefined if it needs none. */
export async function readOnDemandMark(hub: HubAccess): Promise<WakeEncoding | undefined> {
  const { settings, system, storage } = hub;
  const table = storage.table(hubNames(settings).notesTable);
  const row = await tolerating(table.get(PARTITION_KEY, ROW_KEY), "notFound");
  if (!row || system.clock.now() - timeOrZero(row.columns.MarkedAt) > MARK_LIFETIME_MS) return undefined;
  return row.columns.Encoding === "none" ? "none" : "base64";
}
