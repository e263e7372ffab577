import type { PeekedMessageItem, QueueClient } from "@azure/storage-queue";
import { checkHideSeconds, checkMessage, checkMessageCount, checkResourceName } from "../limits";
import type { MessageReceipt, Queue, QueueMessage, ReceivedMessage } from "../port";
import { type Endpoint, expected, pinServiceVersion, type Send } from "./endpoint";
import { unless } from "./failures";

const NEVER_EXPIRES = -1;

export class AzureQueue implements Queue {
  readonly #send: Send<QueueClient>;

  constructor(
    readonly name: string,
    endpoint: Endpoint,
  ) {
    this.#send = endpoint.senderFor(name, () => openQueue(name, endpoint));
  }

  async create(): Promise<void> {
    checkResourceName("queue", this.name);
    await this.#send((queue, options) => unless(["QueueAlreadyExists"], queue.create(options)));
  }

  async send(text: string, delaySeconds = 0): Promise<MessageReceipt> {
    checkMessage(text, delaySeconds);
    const timing = { visibilityTimeout: delaySeconds, messageTimeToLive: NEVER_EXPIRES };
    return receiptOf(
      await this.#send((queue, options) => queue.sendMessage(text, { ...options, ...timing })),
    );
  }

  async receive(count: number, hideSeconds: number): Promise<ReceivedMessage[]> {
    checkMessageCount(count);
    checkHideSeconds(hideSeconds, 1);
    const { receivedMessageItems } = await this.#send((queue, options) =>
      queue.receiveMessages({ ...options, numberOfMessages: count, visibilityTimeout: hideSeconds }),
    );
    return receivedMessageItems.map((item) => ({ ...contentOf(item), ...receiptOf(item) }));
  }

  async peek(count: number): Promise<QueueMessage[]> {
    checkMessageCount(count);
    const { peekedMessageItems } = await this.#send((queue, options) =>
      queue.peekMessages({ ...options, numberOfMessages: count }),
    );
    return peekedMessageItems.map(contentOf);
  }

  async hide(id: string, popReceipt: string, seconds: number): Promise<MessageReceipt> {
    checkHideSeconds(seconds, 0);
    const reply = await this.#send((queue, options) =>
      queue.updateMessage(id, popReceipt, undefined, seconds, options),
    );
    return {
      id,
      popReceipt: expected(reply.popReceipt, "pop receipt"),
      visibleAt: expected(reply.nextVisibleOn, "visible time").getTime(),
    };
  }

  async delete(id: string, popReceipt: string): Promise<void> {
    await this.#send((queue, options) => queue.deleteMessage(id, popReceipt, options));
  }

  async length(): Promise<number> {
    const properties = await this.#send((queue, options) => queue.getProperties(options));
    return expected(properties.approximateMessagesCount, "message count");
  }
}

function openQueue(name: string, endpoint: Endpoint): QueueClient {
  const sdk: typeof import("@azure/storage-queue") = require("@azure/storage-queue");
  const { sharedKey, credential } = endpoint.authorization;
  const signer = sharedKey && new sdk.StorageSharedKeyCredential(sharedKey.accountName, sharedKey.accountKey);
  const pipeline = sdk.newPipeline(signer ?? credential, { retryOptions: { maxTries: 1 } });
  pipeline.factories.push(pinServiceVersion);
  return new sdk.QueueServiceClient(endpoint.signedUri, pipeline).getQueueClient(name);
}

function contentOf({ messageId, messageText, dequeueCount, insertedOn }: PeekedMessageItem): QueueMessage {
  return { id: messageId, text: messageText, dequeueCount, insertedAt: insertedOn.getTime() };
}

function receiptOf(item: { messageId: string; popReceipt: string; nextVisibleOn: Date }): MessageReceipt {
  return { id: item.messageId, popReceipt: item.popReceipt, visibleAt: item.nextVisibleOn.getTime() };
}
