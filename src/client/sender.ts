import type { InstanceRecord } from "../model/instance-record";
import { nextStamp } from "../model/message-order";
import type { Message, Stamp } from "../model/messages";
import { kindOf } from "../model/run";
import type { Hub } from "../store/hub";
import { growingCache } from "../system/growing-cache";

/** To an instance that has dropped out of this many, order is no longer promised with what went before. */
const REMEMBERED_SEQUENCES = 100_000;

/** Makes the message, gives none, or throws to refuse it. An entity has no row to look at. */
export type Compose = (stamp: Stamp, record: InstanceRecord | undefined) => Message | undefined;

interface PendingSend {
  readonly compose: Compose;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

interface Sequence {
  readonly runId: string | undefined;
  /** The last stamp given out, whether or not its send was acknowledged. */
  readonly last: Stamp;
  readonly acknowledged: number | undefined;
}

/** Sends a client's messages to each instance in order. Those that come during a send share the next one. */
export class Sender {
  private readonly waiting = new Map<string, PendingSend[]>();
  private readonly sequences = growingCache<Sequence>(REMEMBERED_SEQUENCES);

  constructor(private readonly hub: Hub) {}

  send(instanceId: string, compose: Compose): Promise<void> {
    return new Promise((resolve, reject) => {
      const pending = { compose, resolve, reject };
      const line = this.waiting.get(instanceId);
      if (line) line.push(pending);
      else void this.sendInTurn(instanceId, [pending]);
    });
  }

  private async sendInTurn(instanceId: string, line: PendingSend[]): Promise<void> {
    this.waiting.set(instanceId, line);
    while (line.length > 0) {
      // Callers that were just answered tend to send again at once, and can still join.
      await new Promise<void>((resolve) => this.hub.system.clock.after(0, resolve));
      const batch = line.splice(0);
      try {
        await this.sendTogether(instanceId, batch);
        for (const { resolve } of batch) resolve();
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.waiting.delete(instanceId);
  }

  private async sendTogether(instanceId: string, batch: readonly PendingSend[]): Promise<void> {
    const { instances, queues, system } = this.hub;
    const record = kindOf(instanceId) === "entity" ? undefined : await instances.get(instanceId);
    const known = this.sequences.get(instanceId);
    const sequence = known?.runId === record?.runId ? known : undefined;
    let last = sequence?.last;
    let after = sequence?.acknowledged;
    const messages: Message[] = [];
    for (const { compose, reject } of batch) {
      const stamp = { ...nextStamp(last, system.clock.now(), system.random), after };
      try {
        const message = compose(stamp, record);
        if (!message) continue;
        messages.push(message);
        last = stamp;
        after = stamp.seq;
      } catch (error) {
        reject(error);
      }
    }
    if (!last || messages.length === 0) return;
    this.sequences.set(instanceId, { runId: record?.runId, last, acknowledged: sequence?.acknowledged });
    // A crash here acknowledges nothing, and later messages do not wait for these.
    await queues.sendTo(instanceId, messages);
    this.sequences.set(instanceId, { runId: record?.runId, last, acknowledged: last.seq });
  }
}
