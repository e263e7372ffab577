import { INDEX_KEYS, pageKey } from "../model/job-backlog";
import type { SideRowChanges } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import type { Ledger } from "../model/ledger";
import { HOLDS } from "../model/holds";
import type { Hub } from "../store/hub";

/** What the purge of an entity does to its backlog, given the stored ledger and the one that takes its place. */
export async function purgeBacklog(
  { history }: Hub,
  { instanceId, waitingFor }: InstanceRecord,
  { run }: Ledger,
  ledger: Ledger,
): Promise<{ ledger: Ledger; sideRows?: SideRowChanges }> {
  if (run?.kind !== "entity" || !run.backlog) return { ledger };
  const { backlog } = run;
  const { first, end } = backlog;
  if (ledger.run?.kind === "entity") {
    // The backlog stays, but a page that is lost must block the entity no longer.
    if (!waitingFor.some((wait) => wait.startsWith(HOLDS.repair))) return { ledger };
    return { ledger: { ...ledger, run: { ...ledger.run, backlog: { ...backlog, lostBefore: end } } } };
  }
  const pageKeys = Array.from({ length: end - first }, (_, offset) => pageKey(backlog, first + offset));
  const indexRows = await history.sideRows.range(instanceId, ...INDEX_KEYS, Infinity);
  return { ledger, sideRows: { remove: [...pageKeys, ...indexRows.map(({ key }) => key)] } };
}
