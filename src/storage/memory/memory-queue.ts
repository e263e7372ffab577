import { StorageError } from "../errors";
import { checkHideSeconds, checkMessage, checkMessageCount } from "../limits";
import type { MessageReceipt, Queue, QueueMessage, ReceivedMessage } from "../port";
import { Resource } from "./account";
import type { DumpedMessage } from "./dump";
import { SortedList } from "./sorted-list";

interface StoredMessage {
  readonly id: string;
  readonly text: string;
  readonly insertedAt: number;
  dequeueCount: number;
  visibleAt: number;
  /** New at every change. It is the pop receipt, and orders messages that show at the same moment. */
  version: number;
}

/** A shuffled read picks among the messages it asked for and this many more. */
const SHUFFLE_REACH = 64;

export class MemoryQueue extends Resource implements Queue {
  protected readonly kind = "queue";
  readonly #byId = new Map<string, StoredMessage>();
  readonly #byVisibility = new SortedList<StoredMessage>(
    (a, b) => a.visibleAt - b.visibleAt || a.version - b.version,
  );

  async send(text: string, delaySeconds = 0): Promise<MessageReceipt> {
    checkMessage(text, delaySeconds);
    this.checkExists();
    const id = `00000000-0000-4000-8000-${this.account.nextId().toString(16).padStart(12, "0")}`;
    const insertedAt = wholeSeconds(this.#now());
    return receiptOf(this.#add({ id, text, insertedAt, dequeueCount: 0, hiddenForMs: delaySeconds * 1000 }));
  }

  async receive(count: number, hideSeconds: number): Promise<ReceivedMessage[]> {
    checkHideSeconds(hideSeconds, 1);
    return this.#visible(count).map((message) => {
      message.dequeueCount++;
      this.#hide(message, hideSeconds);
      return Object.assign(contentOf(message), receiptOf(message));
    });
  }

  async peek(count: number): Promise<QueueMessage[]> {
    return this.#visible(count).map(contentOf);
  }

  async hide(id: string, popReceipt: string, seconds: number): Promise<MessageReceipt> {
    checkHideSeconds(seconds, 0);
    const message = this.#held(id, popReceipt);
    this.#hide(message, seconds);
    return receiptOf(message);
  }

  async delete(id: string, popReceipt: string): Promise<void> {
    this.#byVisibility.delete(this.#held(id, popReceipt));
    this.#byId.delete(id);
  }

  async length(): Promise<number> {
    this.checkExists();
    return this.#byId.size;
  }

  dump(): DumpedMessage[] {
    return Array.from(this.#byVisibility.from(), (message) => ({
      ...contentOf(message),
      hiddenForMs: Math.max(0, message.visibleAt - this.#now()),
    }));
  }

  restore(messages: readonly DumpedMessage[]): void {
    this.exists = true;
    for (const message of messages) this.#add(message);
  }

  #now(): number {
    return this.account.options.clock.now();
  }

  #add({ id, text, insertedAt, dequeueCount, hiddenForMs }: DumpedMessage): StoredMessage {
    const visibleAt = this.#now() + hiddenForMs;
    const message = { id, text, insertedAt, dequeueCount, visibleAt, version: this.account.nextId() };
    this.#byId.set(id, message);
    this.#byVisibility.add(message);
    return message;
  }

  #hide(message: StoredMessage, seconds: number): void {
    this.#byVisibility.delete(message);
    message.visibleAt = this.#now() + seconds * 1000;
    message.version = this.account.nextId();
    this.#byVisibility.add(message);
  }

  /** A receipt outlives the message's hidden time, until somebody else receives the message. */
  #held(id: string, popReceipt: string): StoredMessage {
    this.checkExists();
    const message = this.#byId.get(id);
    if (message && popReceiptOf(message) === popReceipt) return message;
    throw new StorageError("notFound", `Message ${id} in queue ${this.name} is gone or has a newer receipt.`);
  }

  #visible(count: number): StoredMessage[] {
    checkMessageCount(count);
    this.checkExists();
    const { shuffleMessages, random } = this.account.options;
    const now = this.#now();
    const reach = shuffleMessages ? count + SHUFFLE_REACH : count;
    const candidates: StoredMessage[] = [];
    for (const message of this.#byVisibility.from()) {
      if (message.visibleAt > now || candidates.length === reach) break;
      candidates.push(message);
    }
    if (!shuffleMessages) return candidates;
    const picked: StoredMessage[] = [];
    while (picked.length < count && candidates.length > 0) {
      picked.push(...candidates.splice(Math.floor(random.fraction() * candidates.length), 1));
    }
    return picked;
  }
}

function contentOf({ id, text, dequeueCount, insertedAt }: StoredMessage): QueueMessage {
  return { id, text, dequeueCount, insertedAt };
}

function receiptOf(message: StoredMessage): MessageReceipt {
  return { id: message.id, popReceipt: popReceiptOf(message), visibleAt: wholeSeconds(message.visibleAt) };
}

function popReceiptOf(message: StoredMessage): string {
  return `receipt-${message.version}`;
}

function wholeSeconds(time: number): number {
  return Math.floor(time / 1000) * 1000;
}
