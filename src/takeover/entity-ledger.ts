import { entityInstanceId } from "../model/entity-protocol";
import { entitySummary } from "../model/entity-state";
import { emptyLedger, type Ledger } from "../model/ledger";
import { emptyOrder, type MessageOrder } from "../model/message-order";
import type { EntityLock } from "../model/run";
import { microsoftEvents } from "./microsoft-commits";
import { readSchedulerState, type SchedulerState, toEntityRequest } from "./microsoft-formats";
import { type LedgerSource, openLock, runningSince } from "./orchestration-ledger";
import { readOutline } from "./outline";
import { sequenceOf } from "./stamps";

/** Microsoft's entities know only who holds their lock, not by which request. */
export interface InheritedLock extends EntityLock {
  /** The holder has no grant yet, so the lock may be an earlier one of its own, whose release is under way. */
  readonly mayBeEarlier?: boolean;
}

/** Microsoft's engine keeps an entity's queue, lock and sorter beside its state. */
export async function entityLedger(source: LedgerSource): Promise<Ledger> {
  const { started, events, record } = source;
  const state = readSchedulerState(started.input);
  const queue = (state.queue ?? []).map((request) => ({ request: toEntityRequest(request) }));
  const lockedBy = state.lockedBy === undefined ? undefined : await lockOf(source, state.lockedBy);
  const customStatus = entitySummary(state.exists, { queue, lockedBy });
  const run = {
    ...runningSince(started, events, record),
    kind: "entity",
    customStatus,
    queue,
    lockedBy,
  } as const;
  return { ...emptyLedger(), order: messageOrder(source, state), run };
}

/** Undefined if the holder has released the lock, has ended, or never committed its request. */
async function lockOf(source: LedgerSource, holderId: string): Promise<InheritedLock | undefined> {
  const head = await source.hub.history.readHead(holderId);
  if (!head.ledger.run || head.ledger.run.end) return undefined;
  const events = await readOutline(source, head);
  const lock = openLock(events);
  if (!lock?.entities.some((entity) => entityInstanceId(entity) === source.instanceId)) return undefined;
  // A request made since the takeover has not reached this entity, or it would have a ledger.
  if (openLock(microsoftEvents(events))?.id !== lock.id) return undefined;
  const isGranted = events.some((event) => event.type === "EventRaised" && event.name === lock.id);
  return {
    id: lock.id,
    instanceId: holderId,
    executionId: head.executionId,
    mayBeEarlier: !isGranted || undefined,
  };
}

function messageOrder({ stamps, instanceId }: LedgerSource, { sorter }: SchedulerState): MessageOrder {
  const order = emptyOrder();
  order.horizon = Math.max(stamps.place(sorter?.ReceiveHorizon) ?? 0, 0);
  for (const [sender, { Last, ExecutionId, Buffered }] of Object.entries(
    sorter?.ReceivedFromInstance ?? {},
  )) {
    const last = stamps.place(Last) ?? 0;
    // Below its horizon Microsoft's sorter lets a message through, since it may not have been applied.
    if (last > order.horizon)
      order.received[sequenceOf(sender, ExecutionId)] = { spans: [[order.horizon, last]], atMs: 0 };
    for (const request of Object.values(Buffered ?? {})) {
      const stamp = stamps.sorted(request);
      if (stamp)
        order.early.push({
          message: { kind: "request", stamp, request: toEntityRequest(request) },
          sinceMs: 0,
        });
    }
  }
  for (const [target, time] of Object.entries(sorter?.LastSentToInstance ?? {})) {
    const seq = stamps.place(time);
    if (seq !== undefined)
      order.sent[target] = { stamp: { from: sequenceOf(instanceId, undefined), seq }, atMs: 0 };
  }
  return order;
}
