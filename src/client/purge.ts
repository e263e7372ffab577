import { FINAL_STATUSES, type InstanceRecord, isFinal } from "../model/instance-record";
import { isFault, tolerating } from "../storage/errors";
import { allPages } from "../storage/paging";
import type { Hub } from "../store/hub";
import { blobFolder } from "../store/large-values";
import { guardAgainstLateClaim } from "../store/late-claims";
import { createMissingResources } from "../store/resources";
import { leaveTombstone } from "../store/tombstones";
import { sleep } from "../system/clock";
import { pLimit } from "../system/concurrency";
import { instanceConditions } from "./filters";
import { matches } from "./find-runs";
import type { PurgeOptions } from "./hub-requests";
import type { InstanceFilter } from "../model/instance-filter";

/** Few enough that live work keeps most of the account's throughput. */
const PARALLEL_PURGES = 8;
const PAGE_SIZE = 200;
const MOST_ATTEMPTS = 20;
const PAUSE_STEP_MS = 50;

/** Deletes a finished orchestration. Gives false if the row has changed since it was read. */
export function purgeFinished(hub: Hub, found: InstanceRecord): Promise<boolean> {
  return hub.index.guard(found, () => deleteRun(hub, found), { waits: true });
}

/** For a caller that sees to the index itself. */
export async function deleteRun(hub: Hub, found: InstanceRecord): Promise<boolean> {
  const { instances, history, largeValues } = hub;
  const { instanceId, runId } = found;
  // The mark blocks starts and rewinds. A crash from here on leaves it, and the next purge carries on.
  const marked = found.purging
    ? undefined
    : await tolerating(instances.write({ ...found, purging: true }, found), "conflict", "notFound");
  for (let attempt = 1; ; attempt++) {
    try {
      const [head, blobs] = await Promise.all([
        history.readHeadToDelete(instanceId),
        largeValues.list(blobFolder(instanceId)),
      ]);
      // Read last, so that what was found above is known not to be a later run's.
      const record = await instances.get(instanceId);
      // If the mark was ours, another purge has finished the job.
      if (!record?.purging || record.runId !== runId) return marked !== undefined;
      await Promise.all([leaveTombstone(hub, head, record), guardAgainstLateClaim(hub, record)]);
      await history.erase(head);
      await largeValues.delete(instances.blobsToPurge(record, blobs));
      await tolerating(instances.delete(record), "conflict", "notFound");
      return true;
    } catch (error) {
      // A late message was committed meanwhile, or another purge is at work.
      if (!isFault(error, "conflict", "notFound") || attempt === MOST_ATTEMPTS) throw error;
      // Or the History table has been deleted.
      if (isFault(error, "notFound")) await createMissingResources(hub);
      await sleep(hub.system.clock, (attempt - 1) * PAUSE_STEP_MS);
    }
  }
}

export async function purgeMany(
  hub: Hub,
  filter: InstanceFilter,
  options: PurgeOptions = {},
): Promise<number> {
  const runtimeStatus = filter.runtimeStatus?.length ? filter.runtimeStatus.filter(isFinal) : FINAL_STATUSES;
  if (runtimeStatus.length === 0) return 0;
  const finished = { ...filter, runtimeStatus };
  let deleted = 0;
  // From the table, since the index may not yet show a run that its caller has just seen end.
  const where = instanceConditions(finished);
  const pages = allPages((continuation) => hub.instances.query({ where, pageSize: PAGE_SIZE, continuation }));
  for await (const records of pages) {
    const limit = pLimit(PARALLEL_PURGES);
    const purging = limit.map(records, async (record) => {
      if (options.signal?.aborted || !(await matches(hub, finished, record))) return;
      if (!(await purgeFinished(hub, record))) return;
      deleted++;
      options.onProgress?.(deleted);
    });
    await purging.finally(() => limit.clearQueue());
    if (options.signal?.aborted) break;
  }
  return deleted;
}
