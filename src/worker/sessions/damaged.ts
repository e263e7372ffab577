import { isSameCall } from "../../model/claims";
import { type InstanceRecord, isFinal } from "../../model/instance-record";
import type { Message } from "../../model/messages";
import type { DamageError } from "../../store/damage";
import { HOLDS, showHold } from "../../store/holds";
import type { Hub } from "../../store/hub";
import type { WorkerContext } from "../context";
import { returnLocks, terminatedChild } from "../orchestration/effects";
import type { Delivery } from "../queues/delivery";

/** No commit of a worker that read the instance before it was damaged can then move the status back. */
const LAST_COMMIT = Number.MAX_SAFE_INTEGER;
const LONGEST_CAUSE = 2000;

/**
 * Blocks an instance whose stored state cannot be read. Its messages stay in the queue, so it goes on by itself
 * if what is missing is put back. A terminate among them ends it.
 */
export async function holdForRepair(
  { hub, waits }: WorkerContext,
  instanceId: string,
  mail: readonly { readonly messages: readonly Message[]; readonly delivery: Delivery }[],
  damage: DamageError,
): Promise<void> {
  const record = await hub.instances.get(instanceId);
  if (record && !isFinal(record.status)) {
    const termination = mail
      .flatMap(({ messages }) => messages)
      .find((message) => terminates(record, message));
    if (termination) return terminate(hub, record, "reason" in termination ? termination.reason : undefined);
  }
  const hold = HOLDS.repair + damage.message.slice(0, LONGEST_CAUSE);
  if (record) await showHold(hub, record, hold);
  for (const { delivery } of mail)
    delivery.putBack(waits.putOff(instanceId, { hold, suits: () => false }, delivery.count - 1));
}

function terminates({ runId, parent }: InstanceRecord, message: Message): boolean {
  if (message.kind === "terminateChild") return isSameCall(parent, message.parent);
  return message.kind === "terminate" && message.runId === runId;
}

/** The terminate is still in its queue, so after a crash at any point here this is done again. */
async function terminate(hub: Hub, record: InstanceRecord, reason: string | undefined): Promise<void> {
  const { history, instances, queues, events, system } = hub;
  const now = system.clock.now();
  const head = await history.readHeadToDelete(record.instanceId);
  const { run, outbox } = head.ledger;
  await queues.send([
    ...outbox,
    ...(run?.lock ? returnLocks(run.lock.id, run.lock.entities, system) : []),
    ...(record.parent ? [terminatedChild(record.parent, reason, now)] : []),
  ]);
  // Without its run, a history that is restored later cannot go on behind a status that says it has ended.
  const ledger = { ...head.ledger, run: undefined, outbox: [], anchors: {} };
  await history.commit({ ...head, ledger }, { restart: true, events: [] });
  const ended = {
    status: "Terminated",
    output: reason,
    waitingFor: [],
    updatedAt: now,
    completedAt: now,
  } as const;
  events.emit("published", await instances.write({ ...record, ...ended, commit: LAST_COMMIT }, record));
}
