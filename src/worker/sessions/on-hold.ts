import { type InstanceRecord, isFinal } from "../../model/instance-record";
import { emptyLedger, withoutRun } from "../../model/ledger";
import type { Obstacle } from "../../model/obstacle";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { isFor, isTermination } from "../../step/orchestration/admission";
import { returnLocks, tellParent } from "../../step/orchestration/effects";
import { giveBack } from "../../step/permits";
import type { DamageError } from "../../store/damage";
import { HOLDS } from "../../model/holds";
import { showHold } from "../../store/holds";
import type { Hub } from "../../store/hub";
import { StoredInstance } from "../../store/stored-instance";
import type { WorkerContext } from "../context";
import type { Delivered } from "../queues/delivery";

// For an instance that this worker can take no step of.

/** No commit of a worker that read the instance before it was damaged can then move the status back. */
const LAST_COMMIT = Number.MAX_SAFE_INTEGER;
const LONGEST_CAUSE = 2000;

/**
 * Shows that the instance waits for another worker. What a dead one left in the outbox must go now, since by the
 * time that a suitable worker comes, the receivers may have forgotten a first copy.
 */
export async function leaveOnHold(hub: Hub, instance: StoredInstance, { hold }: Obstacle): Promise<void> {
  await instance.sendOutbox();
  await instance.clearStoredOutbox();
  instance.record &&= await showHold(hub, instance.record, hold);
}

/**
 * Blocks an instance whose stored state cannot be read. Its messages stay in the queue, so it goes on by itself
 * if what is missing is put back. A terminate among them ends it.
 */
export async function holdForRepair(
  { hub, waits }: WorkerContext,
  instanceId: string,
  delivered: readonly Delivered[],
  damage: DamageError,
): Promise<void> {
  const record = await hub.instances.get(instanceId);
  if (record && !isFinal(record.status)) {
    const terminations = delivered.flatMap(({ messages }) => messages.filter(isTermination));
    const termination = terminations.find((message) => isFor(emptyLedger(), record, message));
    if (termination) return terminate(hub, record, termination.reason);
  }
  const hold = HOLDS.repair + damage.message.slice(0, LONGEST_CAUSE);
  if (record) await showHold(hub, record, hold);
  for (const { delivery } of delivered)
    delivery.putBack(waits.putOff(instanceId, { hold, suits: () => false }, delivery.count - 1));
}

/** The terminate is still in its queue, so after a crash at any point here this is done again. */
async function terminate(hub: Hub, record: InstanceRecord, reason: string | undefined): Promise<void> {
  const { history, instances, queues, events, system } = hub;
  const now = system.clock.now();
  const instance = new StoredInstance<OrchestrationRun>(
    hub,
    await history.readHeadToDelete(record.instanceId),
  );
  const { lock, admission } = instance.run ?? {};
  await queues.send([
    ...instance.ledger.outbox,
    ...(lock ? returnLocks(system, lock.id, lock.entities) : []),
    ...giveBack(admission?.state === "admitted" ? admission.permits : []),
    ...(record.parent ? [tellParent(record.parent, { status: "Terminated", result: reason }, now)] : []),
  ]);
  // Without its run, a history that is restored later cannot go on behind a status that says it has ended.
  await instance.commit({ ledger: withoutRun(instance.ledger), restart: true, events: [] });
  const ended = { output: reason, waitingFor: [], updatedAt: now, completedAt: now, commit: LAST_COMMIT };
  events.emit("published", await instances.write({ ...record, ...ended, status: "Terminated" }, record));
}
