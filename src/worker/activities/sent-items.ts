import type { ActivityId } from "../../model/cancelled-activities";
import type { WorkItem } from "../../model/messages";
import { droppedActivity } from "../../step/failures";
import { isFault, tolerating } from "../../storage/errors";
import { deleteHandled } from "../../store/handled-message";
import type { Hub } from "../../store/hub";
import type { SentMessage } from "../../store/queues";
import { growingCache } from "../../system/growing-cache";
import type { BackgroundTasks } from "../background-tasks";

/** Those that are forgotten are the oldest, and so the nearest to the front of the queue. */
const MOST_REMEMBERED = 10_000;
const RECALLED_AT_ONCE = 16;
const HIDE_SECONDS = 30;

interface SentItem extends SentMessage {
  readonly item: WorkItem;
  readonly sentAt: number;
}

/**
 * The work items that this worker has put in the queue. A send's receipt holds until someone receives the message, so
 * a cancelled item can be taken back and answered, and its run does not wait behind the rest of the queue.
 */
export class SentItems {
  private readonly sent = growingCache<SentItem>(MOST_REMEMBERED);

  constructor(
    private readonly hub: Hub,
    private readonly background: BackgroundTasks,
  ) {}

  async send(item: WorkItem): Promise<void> {
    const sentAt = this.hub.system.clock.elapsed();
    const { receipt, blob } = await this.hub.queues.sendWorkItem(item);
    this.sent.set(keyOf(item), { item: { ...item, input: undefined }, receipt, blob, sentAt });
  }

  /** For one that has been received. */
  forget(item: WorkItem): void {
    this.sent.delete(keyOf(item));
  }

  /** Any that this misses are dropped by the worker that receives them. */
  recall(cancelled: readonly ActivityId[]): void {
    const items = cancelled.flatMap((id) => this.sent.get(keyOf(id)) ?? []);
    for (const { item } of items) this.forget(item);
    if (items.length > 0) this.background.add("recall cancelled activities", this.recallAll(items));
  }

  /** From the back of the queue, since its readers work from the front. */
  private async recallAll(items: SentItem[]): Promise<void> {
    while (items.length > 0) {
      const taken = await Promise.all(items.splice(-RECALLED_AT_ONCE).map((sent) => this.takeBack(sent)));
      await this.answer(taken.flat());
    }
  }

  /** A crash after this shows the message again when its time is up. */
  private async takeBack(sent: SentItem): Promise<SentItem[]> {
    const { queues, system } = this.hub;
    const { id, popReceipt, visibleAt } = sent.receipt;
    const serviceTime = (): number =>
      visibleAt + Math.ceil((system.clock.elapsed() - sent.sentAt) / 1000 + 1) * 1000;
    try {
      const message = { id, popReceipt, hideSeconds: HIDE_SECONDS, serviceTime };
      return [{ ...sent, receipt: await queues.putBack(queues.workItemQueue, message, HIDE_SECONDS) }];
    } catch (error) {
      if (isFault(error, "notFound")) return [];
      throw error;
    }
  }

  private async answer(taken: readonly SentItem[]): Promise<void> {
    const { queues, system } = this.hub;
    // A crash before the deletes has each item dropped once more. Of its two outcomes, history takes the first.
    await queues.send(
      taken.map(({ item }) => ({
        to: item.instanceId,
        message: {
          kind: "outcome",
          executionId: item.executionId,
          outcome: droppedActivity(item, system.clock.now()),
        },
      })),
    );
    await Promise.all(
      taken.map(({ receipt, blob }) =>
        tolerating(deleteHandled(this.hub, queues.workItemQueue, receipt, blob), "notFound"),
      ),
    );
  }
}

function keyOf({ executionId, taskId }: ActivityId): string {
  return `${executionId}/${taskId}`;
}
