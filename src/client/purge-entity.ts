import { RequestError } from "../api/request-error";
import { FAILURE_KEPT_MS, readEntitySummary } from "../model/entity-state";
import type { InstanceRecord } from "../model/instance-record";
import { type Ledger, withoutRun } from "../model/ledger";
import { hasEarlyMessages, PURGE_MEMORY_MS } from "../model/message-order";
import { isSignal, kindOf } from "../model/run";
import { isFault, tolerating } from "../storage/errors";
import { unlessDamaged } from "../store/damage";
import type { Head } from "../store/history-store";
import { isHold } from "../model/holds";
import type { Hub } from "../store/hub";
import { blobFolder } from "../store/large-values";
import { StoredInstance } from "../store/stored-instance";
import { sleep } from "../system/clock";
import { purgeBacklog } from "./purge-backlog";

const ATTEMPTS = 20;
const PAUSE_MS = 250;
const CLOCK_SKEW_MS = 5000;

/**
 * Deletes an entity's state once it is at rest or is blocked, and gives false if there is none. Its emptied rows stay for a
 * week, out of sight: they fence slow workers, and remember which messages it has had.
 */
export async function purgeEntity(hub: Hub, instanceId: string): Promise<boolean> {
  const { instances, history, largeValues, system } = hub;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      // Listed first, so that what a later commit uploads is not among them.
      const blobs = await largeValues.list(blobFolder(instanceId));
      const [head, record] = await Promise.all([
        history.readHeadToDelete(instanceId),
        instances.get(instanceId),
      ]);
      if (!head.ledger.run && (!record || record.purging)) return attempt > 0;
      if (record && (isAtRest(head, record) || record.waitingFor.some(isHold))) {
        await empty(hub, head, record);
        // A side row may stay, and one that goes takes its blob with it.
        const sideBlobs = `${blobFolder(instanceId)}side-`;
        await largeValues.delete(blobs.filter((blobName) => !blobName.startsWith(sideBlobs)));
        return true;
      }
    } catch (error) {
      if (!isFault(error, "conflict", "notFound")) throw error;
    }
    await sleep(system.clock, PAUSE_MS);
  }
  throw new RequestError("conflict", `The entity '${instanceId}' is locked or has operations under way.`);
}

export function mayDeleteRemains(
  { system }: Hub,
  { instanceId, purging, updatedAt }: InstanceRecord,
): boolean {
  return (
    kindOf(instanceId) === "entity" && purging === true && system.clock.now() - updatedAt >= PURGE_MEMORY_MS
  );
}

/** Signals to mistyped keys would otherwise leave rows for ever. */
export function hasOnlyOldFailure(
  { system }: Hub,
  { instanceId, updatedAt, customStatus }: InstanceRecord,
): boolean {
  if (kindOf(instanceId) !== "entity" || system.clock.now() - updatedAt < FAILURE_KEPT_MS) return false;
  const { lastFailure, ...others } = readEntitySummary(customStatus);
  return lastFailure !== undefined && Object.keys(others).length === 0;
}

/** Purges an entity that has no state, unless anything has reached it since `record` was written. */
export async function purgeIfUnchanged(hub: Hub, record: InstanceRecord): Promise<void> {
  const head = await unlessDamaged(hub.history.readHead(record.instanceId));
  // The commit is conditional on `head`, so an operation that comes now is not lost either.
  if (head && isAtRest(head, record)) await tolerating(empty(hub, head, record), "conflict", "notFound");
}

/** Deletes the rows of a purged entity, unless it has come to life again. */
export async function deleteEntityRemains(hub: Hub, record: InstanceRecord): Promise<void> {
  if (!(await hub.notes.purgeHorizons.entity.moveOver(record.updatedAt))) return;
  await tolerating(deleteRemains(hub, record), "conflict", "notFound");
}

async function deleteRemains(
  { history, instances, largeValues }: Hub,
  record: InstanceRecord,
): Promise<void> {
  // There are some if the purge crashed before it had deleted them.
  const blobs = await largeValues.list(blobFolder(record.instanceId));
  const head = await history.readHeadToDelete(record.instanceId);
  if (head.ledger.run) return;
  // A crash after this leaves the Instances row for the next sweep.
  await history.erase(head);
  // Only the erasing of a sentinel stops a commit that is about to refer to one of the blobs.
  if (head.etag) await largeValues.delete(blobs);
  await instances.delete(record);
}

async function empty(hub: Hub, head: Head, record: InstanceRecord): Promise<void> {
  const timestamp = hub.system.clock.now();
  const commit = Math.max(head.ledger.commit, record.commit) + 1;
  // A blocked entity never comes to rest. It loses only its state while some instance counts on it.
  const kept = isCountedOn(head.ledger) ? head.ledger : withoutRun(head.ledger);
  const { run, order } = kept;
  // With the ledger went the record of what had been applied, which later messages would wait for.
  if (!head.ledger.run) order.horizon = Math.max(order.horizon, (record.updatedAt + CLOCK_SKEW_MS) * 1000);
  // Each state is that of a new execution, and so is the lack of one.
  const customStatus = JSON.stringify({ ...readEntitySummary(run?.customStatus), lastFailure: undefined });
  const ledger = {
    ...kept,
    commit,
    run: run && { ...run, customStatus, executionId: hub.system.random.id() },
  };
  const change = await purgeBacklog(hub, record, head.ledger, ledger);
  // The state is in the second row. A crash after this leaves it in the Instances row, for a repeated purge.
  const events = [
    { type: "OrchestratorStarted", timestamp },
    { type: "OrchestratorCompleted", timestamp },
  ] as const;
  await new StoredInstance(hub, head).commit({ restart: true, events, ...change });
  const emptied = {
    ...record,
    commit,
    purging: !run,
    waitingFor: [],
    input: undefined,
    customStatus: "{}",
    updatedAt: timestamp,
  };
  await hub.instances.write(emptied, record);
}

function isCountedOn({ run, outbox }: Ledger): boolean {
  const { lockedBy, queue = [], backlog } = run?.kind === "entity" ? run : {};
  const hasOnlySignals = queue.every(isSignal) && backlog?.signals === backlog?.size;
  return outbox.length > 0 || lockedBy !== undefined || !hasOnlySignals;
}

function isAtRest({ ledger: { run, outbox, order, commit } }: Head, record: InstanceRecord): boolean {
  if (run?.kind !== "entity") return true;
  return (
    record.commit === commit &&
    !run.lockedBy &&
    !run.queue?.length &&
    !run.backlog &&
    outbox.length === 0 &&
    !hasEarlyMessages(order)
  );
}
