import type { EntityRequest } from "../model/entity-protocol";
import { nextStamp } from "../model/message-order";
import { EVERYTHING, type MessageOf, type Outbound, type Stamp } from "../model/messages";
import type { Step } from "./step";

// The messages that more than one kind of instance sends.

type Stamper = Step["system"];

/** For a message that has no place in any sequence. */
export function unorderedStamp({ clock, random }: Stamper): Stamp {
  return nextStamp(undefined, clock.now(), random);
}

/** Has `to` apply the message after this instance's earlier ones. */
export function orderedStamp({ order, system }: Step, to: string): Stamp {
  const stamp = nextStamp(order.sent[to]?.stamp, system.clock.now(), system.random);
  order.sent[to] = { stamp, atMs: order.activeMs };
  return stamp;
}

export function nudge(
  to: string,
  system: Stamper,
  options: { dueAt?: number } & Pick<MessageOf<"nudge">, "recovers" | "fails">,
): Outbound {
  const { dueAt, recovers, fails } = options;
  return { to, dueAt, message: { kind: "nudge", stamp: unorderedStamp(system), recovers, fails } };
}

/** Has every open activity and timer dispatched again. */
export function recoverAll(to: string, system: Stamper): Outbound {
  return nudge(to, system, { recovers: EVERYTHING });
}

/** One for later stands outside the sender's sequence, or it would hold it up. */
export function entityRequest(step: Step, to: string, request: EntityRequest, dueAt?: number): Outbound {
  const stamp = dueAt === undefined ? orderedStamp(step, to) : unorderedStamp(step.system);
  return { to, dueAt, message: { kind: "request", stamp, request } };
}
