import type { Inbound } from "../../step/step";
import { isFault, tolerating } from "../../storage/errors";
import type { Queue, ReceivedMessage } from "../../storage/port";
import type { ClaimedInstance } from "../../store/claimed-instance";
import { deleteHandled } from "../../store/handled-message";
import type { Hub } from "../../store/hub";
import { setTextAside } from "../../store/set-aside";
import type { BackgroundTasks } from "../background-tasks";
import type { StopKeeping } from "../renewal/keeper";

/** The least that a message rests after storage has refused its work, so that it adds nothing to the load. */
const FAULT_PAUSE_SECONDS = 2;
const LONGEST_CAUSE = 1000;

export interface Delivered extends Inbound {
  readonly delivery: Held;
  /** Present if this is no queue message, but a start that has a seat in a nursery. */
  readonly young?: ClaimedInstance;
}

/** What a session needs of a message that it has in hand. */
export type Held = Pick<Delivery, "id" | "count" | "finish" | "putBack" | "retryLater">;

export interface Poll {
  readonly queue: Queue;
  readonly hideSeconds: number;
  /** By this process's elapsed time. */
  readonly askedAt: number;
}

/** A received message, which stays hidden until the first call of `finish`, `putBack` or `setAside`. */
export class Delivery {
  /** Where the message's body is, if it was too large for the queue. */
  blob: string | undefined;
  private isEnded = false;

  constructor(
    private readonly hub: Hub,
    private readonly background: BackgroundTasks,
    private readonly poll: Poll,
    readonly message: ReceivedMessage,
    private readonly stopKeeping: StopKeeping,
  ) {}

  private get queue(): Queue {
    return this.poll.queue;
  }

  get id(): string {
    return this.message.id;
  }

  get count(): number {
    return this.message.dequeueCount;
  }

  finish(): void {
    this.end("delete a handled message", (popReceipt) =>
      deleteHandled(this.hub, this.queue, { id: this.id, popReceipt }, this.blob),
    );
  }

  /** If this fails or the process dies first, the message returns at its visibility timeout instead. */
  putBack(delaySeconds: number): void {
    this.end("put a message back", async (popReceipt) => {
      await this.hide(popReceipt, delaySeconds);
      this.hub.events.emit("sent", this.queue.name, delaySeconds);
    });
  }

  /** Like `putBack`, but this worker learns of it no sooner than others, or it would always win it back. */
  leaveToOthers(delaySeconds: number, isAnyoneAble: boolean): void {
    this.end("put a message back", async (popReceipt) => {
      await this.hide(popReceipt, delaySeconds);
      if (isAnyoneAble) this.hub.queues.doorbell.ring(this.queue.name, delaySeconds);
    });
  }

  /** Puts the message back for longer the more often it has come. */
  retryLater(cause?: unknown): void {
    const least = isFault(cause, "unavailable", "forbidden") ? FAULT_PAUSE_SECONDS : 0;
    this.putBack(Math.min(least + 2 ** (this.count - 1) - 1, 30));
  }

  /** Moves an unreadable message to where a person can look at it. A crash in between leaves it in both queues. */
  setAside(cause: string): void {
    const { names, system } = this.hub;
    const fields = { queue: this.queue.name, messageId: this.id, movedTo: names.unreadableQueue, cause };
    system.logger.error("Setting an unreadable message aside", fields);
    this.end("set a message aside", async (popReceipt) => {
      const moved = `A message was moved from ${this.queue.name} to ${names.unreadableQueue}.`;
      await setTextAside(this.hub, this.message.text, `${moved} ${cause.slice(0, LONGEST_CAUSE)}`);
      await this.queue.delete(this.id, popReceipt);
    });
  }

  private async hide(popReceipt: string, delaySeconds: number): Promise<void> {
    const { queue, hideSeconds, askedAt } = this.poll;
    // The receipt's time is cut to whole seconds.
    const receivedAt = this.message.visibleAt - (hideSeconds - 1) * 1000;
    const serviceTime = (): number =>
      receivedAt + Math.ceil((this.hub.system.clock.elapsed() - askedAt) / 1000) * 1000;
    await this.hub.queues.putBack(queue, { id: this.id, popReceipt, hideSeconds, serviceTime }, delaySeconds);
  }

  private end(what: string, request: (popReceipt: string) => Promise<void>): void {
    if (this.isEnded) return;
    this.isEnded = true;
    // A stale receipt means that the message has gone to another receiver, which now answers for it.
    this.background.add(what, tolerating(this.stopKeeping().then(request), "notFound"));
  }
}
