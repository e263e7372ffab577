import type { EntityRequest } from "../../model/entity-protocol";
import { type MessageOrder, nextStamp, stampInOrder } from "../../model/message-order";
import type { Outbound } from "../../model/messages";
import type { System } from "../../system/system";

/** A request from an instance to an entity. One for later stands outside the sequence, or it would hold it up. */
export function requestLetter(
  order: MessageOrder,
  to: string,
  request: EntityRequest,
  dueAt: number | undefined,
  { clock, random }: System,
): Outbound {
  const now = clock.now();
  const stamp =
    dueAt === undefined ? stampInOrder(order, to, now, random) : nextStamp(undefined, now, random);
  return { to, dueAt, message: { kind: "request", stamp, request } };
}
