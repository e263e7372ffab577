import { type InstanceRecord, isClaim } from "../model/instance-record";
import { StorageError } from "../storage/errors";
import { DamageError } from "./damage";
import type { Head } from "./history-store";
import type { Hub } from "./hub";
import { readUnlessLate } from "./late-claims";

/**
 * Reads an instance's sentinel and its Instances row, which no transaction joins. Where they disagree, one may
 * just be the older reading, and a message would be dropped as unwanted or a live history taken for a purged one.
 * Fails with a `DamageError` if the row stands for a history that is not there.
 */
export async function readTogether(
  hub: Hub,
  instanceId: string,
  firstReading: Promise<Head>,
  lacksHistory: (record: InstanceRecord, head: Head) => boolean,
): Promise<{ head: Head; record: InstanceRecord | undefined }> {
  const { history, instances, names } = hub;
  let [head, record] = await Promise.all([firstReading, readUnlessLate(hub, instanceId)]);
  while (!agree(head, record)) {
    if (head.ledger.run) record = await readUnlessLate(hub, instanceId);
    // A claim is ahead of the history by nature, and a commit under the sentinel's ETag will test the rest.
    if (!record || isClaim(record) || agree(head, record)) break;
    const latest = await history.readHead(instanceId);
    if (latest.etag === head.etag) break;
    head = latest;
  }
  if (!record || record.purging || record.inherited || !lacksHistory(record, head)) return { head, record };
  const isUnchanged =
    (await history.readHead(instanceId)).etag === head.etag &&
    (await instances.get(instanceId))?.etag === record.etag;
  throw isUnchanged
    ? new DamageError(`The history of '${instanceId}' is missing from ${names.historyTable}.`)
    : new StorageError("conflict", "The instance changed while it was being read.");
}

function agree({ ledger: { run } }: Head, record: InstanceRecord | undefined): boolean {
  return run?.runId === record?.runId && !(record && isClaim(record));
}
