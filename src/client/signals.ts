import type { EntityRequest } from "../model/entity-protocol";
import type { Payload } from "../model/history";
import { isFinal, isOverForGood } from "../model/instance-record";
import { hasApplied } from "../model/message-order";
import type { MessageOf, Stamp } from "../model/messages";
import { unorderedStamp } from "../step/outbound";
import type { Hub } from "../store/hub";
import { StoredInstance } from "../store/stored-instance";
import type { OnRun, WithKey } from "./hub-requests";
import { checkSameRun, KeyedRequest, type Receipt } from "./receipts";
import { ofRun, unfinished, unsettled } from "./refusals";
import type { Sender } from "./sender";

/** Half of the least time for which an instance keeps its marks under format 1. */
const FORMAT_1_REPEAT_MS = 5 * 60_000;
/** Not the length of a child start's mark. */
const MARK_NAME_LENGTH = 24;

/** Sends events and entity signals. Every try of one that has a key is sent, and its receiver applies the first. */
export class Signals {
  constructor(
    private readonly hub: Hub,
    private readonly sender: Sender,
  ) {}

  async toRun(
    instanceId: string,
    name: string,
    input: Payload,
    { runId, idempotencyKey }: OnRun & WithKey,
  ): Promise<void> {
    const event = { kind: "event", name, input } as const;
    const keyed = KeyedRequest.of(
      this.hub,
      idempotencyKey,
      ["event", instanceId],
      [name.toLowerCase(), input],
    );
    if (!keyed) {
      return this.sender.send(instanceId, (stamp, record) => ({
        ...event,
        stamp,
        runId: unfinished(instanceId, ofRun(record, runId)).runId,
      }));
    }
    const found = ofRun(await this.hub.instances.get(instanceId), runId);
    // The first try may be the very thing that has ended the run.
    const earlier = found && !isFinal(found.status) ? undefined : await keyed.find();
    const receipt = earlier ?? (await keyed.open({ instanceId, runId: unfinished(instanceId, found).runId }));
    checkSameRun(receipt, runId);
    const hasEnded = found && found.runId === receipt.runId && isOverForGood(found.status);
    // It is refused as an event without a key would be, unless an earlier try got there.
    if (
      hasEnded &&
      receipt.format > 1 &&
      !(await this.hasArrived(instanceId, { ...event, runId: found.runId }, receipt))
    )
      unfinished(instanceId, found);
    await this.sendOnce(keyed, receipt, (once) =>
      this.sender.send(instanceId, (stamp, record) => {
        const isListening = record && record.runId === receipt.runId && !isOverForGood(record.status);
        return isListening ? { ...event, stamp, once, runId: record.runId } : undefined;
      }),
    );
  }

  async toEntity(
    instanceId: string,
    request: EntityRequest,
    dueAt: number | undefined,
    { idempotencyKey }: WithKey,
  ): Promise<void> {
    const keyed = KeyedRequest.of(
      this.hub,
      idempotencyKey,
      ["signal", instanceId],
      [request.op, request.input],
    );
    if (!keyed) return this.signal(instanceId, request, dueAt);
    const receipt = await keyed.open({ instanceId, dueAt });
    await this.sendOnce(keyed, receipt, (once) => this.signal(instanceId, request, receipt.dueAt, once));
  }

  private signal(to: string, request: EntityRequest, dueAt: number | undefined, once?: Stamp): Promise<void> {
    if (dueAt === undefined)
      return this.sender.send(to, (stamp) => ({ kind: "request", stamp, once, request }));
    // A signal for later stands outside the sequence, or it would hold up those behind it.
    const stamp = unorderedStamp(this.hub.system);
    return this.hub.queues.sendTo(to, [{ kind: "request", stamp, once, request }], dueAt);
  }

  private async hasArrived(
    instanceId: string,
    event: Omit<MessageOf<"event">, "stamp">,
    receipt: Receipt,
  ): Promise<boolean> {
    const once = markOf(receipt);
    const messages = [{ ...event, stamp: unorderedStamp(this.hub.system), once }];
    const instance = new StoredInstance(this.hub, await this.hub.history.readHead(instanceId));
    await instance.readFor([{ delivery: { id: receipt.id, count: 1 }, messages }]);
    // A purge or a new start may just have taken the run's marks.
    return instance.run?.runId !== receipt.runId || hasApplied(instance.ledger.order, once.from, once.seq);
  }

  /** Under format 1 the receiver soon forgets its marks, so there the receipt must say that the message has gone. */
  private async sendOnce(
    keyed: KeyedRequest,
    receipt: Receipt,
    send: (once: Stamp) => Promise<void>,
  ): Promise<void> {
    const { at, format, isDone } = receipt;
    if (isDone) return;
    if (format === 1 && this.hub.system.clock.now() - at > FORMAT_1_REPEAT_MS) {
      throw unsettled(
        "The first try with that idempotency key was not confirmed, and the hub may then have had workers of " +
          "Perdure 0.1, so it is too late to repeat it safely. See whether it took effect, and use a new key if not.",
      );
    }
    await send(markOf(receipt));
    if (format === 1) await keyed.close(receipt);
  }
}

function markOf({ id, at }: Receipt): Stamp {
  return { from: id.slice(0, MARK_NAME_LENGTH), seq: at * 1000 };
}
