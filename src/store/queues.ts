import {
  type ControlBody,
  needsFormat2,
  type Message,
  type Outbound,
  type WorkItem,
} from "../model/messages";
import type { MessageReceipt, Queue, ReceivedMessage, Storage } from "../storage/port";
import type { Clock } from "../system/clock";
import { pLimit } from "../system/concurrency";
import { Doorbell } from "./doorbell";
import type { HubEvents } from "./events";
import { partitionOf } from "./keys";
import type { LargeValues } from "./large-values";
import { MAX_INLINE_BYTES, seal } from "./message-text";
import type { HubNames } from "./names";

/** Sees to it that a worker will be running when a message becomes visible. */
export interface Announcer {
  /** Awaited after a send or a put-back, and before the send is acknowledged or its cause is deleted. */
  announce(receipt: MessageReceipt, delaySeconds: number, queueName?: string): Promise<void>;
  /** Polls in the queue's stead, since announcements can show that it is empty. */
  readonly lull?: { receive: Queues["receive"] };
}

/** Azure hides a message for at most 7 days. One that is due later is put back when it shows. */
const LONGEST_DELAY_SECONDS = 6 * 24 * 3600;
const PARALLEL_SENDS = 16;
/** Room for the other fields of a body, the longest id included. */
const ADDRESS_BYTES = 2048;

export interface HeldMessage {
  readonly id: string;
  readonly popReceipt: string;
  readonly hideSeconds: number;
  /** The queue service's time now, or a little later. */
  serviceTime(): number;
}

export interface SentMessage {
  readonly receipt: MessageReceipt;
  /** Where its body is, if that was too large for the queue. */
  readonly blob: string | undefined;
}

export interface QueuesOptions {
  readonly format: { readonly version: number };
  readonly storage: Storage;
  readonly names: HubNames;
  readonly largeValues: LargeValues;
  readonly clock: Clock;
  readonly events: HubEvents;
  readonly announcer: Announcer;
}

/** Sends to the hub's queues. A send that fails may still arrive, and one that succeeds may arrive twice. */
export class Queues {
  readonly controlQueues: readonly Queue[];
  readonly workItemQueue: Queue;
  readonly doorbell: Doorbell;

  constructor(private readonly options: QueuesOptions) {
    const { storage, names, clock, events } = options;
    this.controlQueues = names.controlQueues.map((name) => storage.queue(name));
    this.workItemQueue = storage.queue(names.workItemQueue);
    this.doorbell = new Doorbell(storage.table(names.notesTable), names, clock);
    events.on("sent", (queueName, delaySeconds) => this.doorbell.ring(queueName, delaySeconds));
  }

  /** Messages for one instance and one time share a queue message. */
  async send(outbound: readonly Outbound[]): Promise<void> {
    const bodies = new Map<string, { to: string; dueAt: number | undefined; messages: Message[] }>();
    const sends: (() => Promise<unknown>)[] = [];
    for (const { to, dueAt, message } of outbound) {
      if (message.kind === "dispatch") {
        sends.push(() => this.sendWorkItem(message.item));
        continue;
      }
      const key = `${dueAt}/${to}`;
      const body = bodies.get(key) ?? { to, dueAt, messages: [] };
      body.messages.push(message);
      bodies.set(key, body);
    }
    for (const { to, messages, dueAt } of bodies.values()) sends.push(() => this.sendTo(to, messages, dueAt));
    const limit = pLimit(PARALLEL_SENDS);
    try {
      await limit.map(sends, (send) => send());
    } finally {
      limit.clearQueue();
    }
  }

  async sendTo(to: string, messages: readonly Message[], dueAt?: number): Promise<void> {
    const queue = this.controlQueueOf(to);
    const address = JSON.stringify({ to, dueAt }).slice(0, -1);
    const leastFormat = messages.some(needsFormat2) ? 2 : 1;
    for (const group of inGroups(messages)) {
      await this.put(queue, to, `${address},"messages":[${group.join(",")}]}`, dueAt, leastFormat);
    }
  }

  async sendBody(body: ControlBody): Promise<void> {
    await this.put(this.controlQueueOf(body.to), body.to, JSON.stringify(body));
  }

  /** Sends a small body as if this process had received it at once. Like any such message, it is not announced. */
  async sendHidden(body: ControlBody, seconds: number): Promise<{ queue: Queue; message: ReceivedMessage }> {
    const queue = this.controlQueueOf(body.to);
    const { text } = await this.seal(body.to, JSON.stringify(body));
    // A crash after this shows the message once its time is up.
    const receipt = await queue.send(text, seconds);
    const insertedAt = receipt.visibleAt - seconds * 1000;
    return { queue, message: { text, dequeueCount: 1, insertedAt, ...receipt } };
  }

  sendWorkItem(item: WorkItem): Promise<SentMessage> {
    return this.put(this.workItemQueue, item.instanceId, JSON.stringify(item), undefined, item.permits && 2);
  }

  receive(queue: Queue, count: number, hideSeconds: number): Promise<ReceivedMessage[]> {
    return (
      this.options.announcer.lull?.receive(queue, count, hideSeconds) ?? queue.receive(count, hideSeconds)
    );
  }

  /** Makes a received message visible again after a delay. */
  async putBack(queue: Queue, message: HeldMessage, delaySeconds: number): Promise<MessageReceipt> {
    const { announcer } = this.options;
    const { id, popReceipt } = message;
    const announceEstimate = (): Promise<void> =>
      announcer.announce(
        { id, popReceipt, visibleAt: message.serviceTime() + delaySeconds * 1000 },
        delaySeconds,
      );
    // After a crash the queues are looked at again only when the message's usual time is up.
    if (delaySeconds > message.hideSeconds) await announceEstimate();
    const receipt = await queue.hide(id, popReceipt, delaySeconds).catch(async (error: unknown) => {
      // It may have been hidden all the same.
      if (delaySeconds > 0) await announceEstimate();
      throw error;
    });
    await announcer.announce(receipt, delaySeconds);
    return receipt;
  }

  /** Whole seconds, rounded up so that nothing is early. */
  secondsUntil(dueAt: number | undefined): number {
    const seconds = dueAt === undefined ? 0 : Math.ceil((dueAt - this.options.clock.now()) / 1000);
    return Math.min(Math.max(seconds, 0), LONGEST_DELAY_SECONDS);
  }

  private controlQueueOf(instanceId: string): Queue {
    return this.controlQueues[partitionOf(instanceId, this.controlQueues.length)] as Queue;
  }

  private seal(to: string, bodyJson: string, leastFormat = 1): ReturnType<typeof seal> {
    return seal(this.options.largeValues, Math.max(this.options.format.version, leastFormat), to, bodyJson);
  }

  private async put(
    queue: Queue,
    to: string,
    bodyJson: string,
    dueAt?: number,
    leastFormat?: number,
  ): Promise<SentMessage> {
    const { text, blob } = await this.seal(to, bodyJson, leastFormat);
    const delaySeconds = this.secondsUntil(dueAt);
    // A crash after this leaves the send unacknowledged, so its cause returns and it is sent again.
    const receipt = await queue.send(text, delaySeconds);
    this.options.events.emit("sent", queue.name, delaySeconds);
    await this.options.announcer.announce(receipt, delaySeconds, queue.name);
    return { receipt, blob };
  }
}

/** The messages' JSON, in groups that need no blob unless one message does. */
function inGroups(messages: readonly Message[]): string[][] {
  const groups: string[][] = [];
  let room = 0;
  for (const message of messages) {
    const json = JSON.stringify(message);
    const bytes = Buffer.byteLength(json) + 1;
    if (bytes > room) {
      groups.push([]);
      room = MAX_INLINE_BYTES - ADDRESS_BYTES;
    }
    groups.at(-1)?.push(json);
    room -= bytes;
  }
  return groups;
}
