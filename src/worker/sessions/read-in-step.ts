import { isEntityInstanceId } from "../../model/entity-protocol";
import { type InstanceRecord, isClaim, isFinal } from "../../model/instance-record";
import { StorageError } from "../../storage/errors";
import { DamageError } from "../../store/damage";
import type { Head } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import { readUnlessLate } from "../../store/late-claims";

/**
 * Reads an instance's sentinel and its Instances row, which no transaction joins. Where they disagree, one may
 * just be the older reading, and a message would be dropped as unwanted or a live history taken for a purged one.
 * Fails with a `DamageError` if the row stands for a history that is not there.
 */
export async function readInStep(
  hub: Hub,
  instanceId: string,
): Promise<{ head: Head; record: InstanceRecord | undefined }> {
  const { history, instances, names } = hub;
  let [head, record] = await Promise.all([
    readHeadUnlessPurged(hub, instanceId),
    readUnlessLate(hub, instanceId),
  ]);
  while (!agree(head, record)) {
    if (head.ledger.run) record = await readUnlessLate(hub, instanceId);
    // A claim is ahead of the history by nature, and a commit under the sentinel's ETag will test the rest.
    if (!record || isClaim(record) || agree(head, record)) break;
    const latest = await history.readHead(instanceId);
    if (latest.etag === head.etag) break;
    head = latest;
  }
  if (!record || !lacksHistory(record, head)) return { head, record };
  const isUnchanged =
    (await history.readHead(instanceId)).etag === head.etag &&
    (await instances.get(instanceId))?.etag === record.etag;
  throw isUnchanged
    ? new DamageError(`The history of '${instanceId}' is missing from ${names.historyTable}.`)
    : new StorageError("conflict", "The instance changed while it was being read.");
}

/** Erases a first commit that landed after a purge had deleted its ledger's blob. It would otherwise pass for damage. */
function readHeadUnlessPurged(hub: Hub, instanceId: string): Promise<Head> {
  return hub.history.readHead(instanceId).catch(async (error: unknown) => {
    if (!(error instanceof DamageError) || isEntityInstanceId(instanceId)) throw error;
    const head = await hub.history.readHeadToDelete(instanceId);
    const runId = head.columns.PerdureFirstCommitOf;
    if (runId === undefined || !(await isPurged(hub, instanceId, runId))) throw error;
    // A crash here leaves rows for the next load of the instance to erase.
    await hub.history.erase(head);
    throw new StorageError("conflict", "The instance has been purged.");
  });
}

async function isPurged(
  { instances, notes, names }: Hub,
  instanceId: string,
  runId: unknown,
): Promise<boolean> {
  const record = await instances.get(instanceId);
  if (record) return record.runId !== runId || record.purging === true;
  return (await notes.get("lostResource", names.instancesTable)) === undefined;
}

function agree({ ledger: { run } }: Head, record: InstanceRecord | undefined): boolean {
  return run?.runId === record?.runId && !(record && isClaim(record));
}

function lacksHistory(record: InstanceRecord, head: Head): boolean {
  if (record.purging || record.inherited) return false;
  if (isEntityInstanceId(record.instanceId)) return head.etag === undefined;
  const needsHistory = isClaim(record) ? record.rewinds > 0 : !isFinal(record.status);
  return needsHistory && head.ledger.run?.runId !== record.runId;
}
