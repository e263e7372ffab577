import type { Ledger } from "../../model/ledger";
import { ACTIVE_STEP_MS, nextStamp } from "../../model/message-order";
import { EVERYTHING, type Outbound } from "../../model/messages";
import type { System } from "../../system/system";

export function nudge(
  to: string,
  { clock, random }: System,
  options: { dueAt?: number; recovers?: string },
): Outbound {
  const { dueAt, recovers } = options;
  return {
    to,
    dueAt,
    message: { kind: "nudge", stamp: nextStamp(undefined, clock.now(), random), recovers },
  };
}

/** Has every open activity and timer dispatched again. */
export function recoverAll(to: string, system: System): Outbound {
  return nudge(to, system, { recovers: EVERYTHING });
}

/** Keeps an instance with early messages committing, so that its wait for a lost predecessor comes to an end. */
export function recheckEarlyMessages(instanceId: string, { order, outbox }: Ledger, system: System): void {
  const now = system.clock.now();
  if (order.early.length === 0 || (order.recheckAt ?? 0) > now) return;
  order.recheckAt = now + ACTIVE_STEP_MS;
  outbox.push(nudge(instanceId, system, { dueAt: order.recheckAt }));
}
