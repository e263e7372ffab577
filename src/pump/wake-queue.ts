import type { HostQueueSettings } from "../config/settings";
import { creatingIfMissing, tolerating } from "../storage/errors";
import type { MessageReceipt, Queue } from "../storage/port";
import type { HubAccess } from "../store/hub";
import { hubNames } from "../store/names";

/**
 * - `work`: a sender has queued something, and may queue more in the next moments without another wake.
 * - `check`: there may be something to do. The pump looks before it starts a worker.
 * - `recheck`: a check after one that found only hidden messages. None follows it.
 * - `scale`: a check that also occupies one of the host's slots while the hub is short of workers.
 * - `keep`: a check that occupies a slot so that another wake stays visible, without which the platform scales in.
 */
export type WakeReason = (typeof REASONS)[number];
const REASONS = ["work", "check", "recheck", "scale", "keep"] as const;

export type WakeEncoding = HostQueueSettings["messageEncoding"];

/** After a `work` wake, its sender sends no other for this long. */
export const QUIET_MS = 2000;
/** A pump goes on for this long after a `work` wake, which covers whatever was sent in the quiet time. */
export const LINGER_MS = QUIET_MS + 1000;

/** When a taken wake comes back if its taker dies. */
const TAKEN_SECONDS = 30;

/** Where the host moves a message whose invocations have failed `maxDequeueCount` times. */
export function poisonQueueOf(queueName: string): string {
  return `${queueName}-poison`;
}

/** The queue that triggers the pump. It is the only one that the platform can see. */
export class WakeQueue {
  readonly queue: Queue;

  constructor(
    { settings, storage }: HubAccess,
    private readonly encoding: WakeEncoding = settings.hostQueues.messageEncoding,
  ) {
    this.queue = storage.queue(hubNames(settings).wakeQueue);
  }

  send(reason: WakeReason, delaySeconds = 0): Promise<MessageReceipt> {
    const text = this.encoding === "base64" ? Buffer.from(reason).toString("base64") : reason;
    return creatingIfMissing(this.queue, () => this.queue.send(text, delaySeconds));
  }

  /** Takes wakes in the host's stead, and deletes them once `handle` has succeeded. */
  async take(count: number, handle: (reasons: WakeReason[]) => Promise<void>): Promise<void> {
    const { queue, encoding } = this;
    const wakes = await queue.receive(count, TAKEN_SECONDS);
    await handle(
      wakes.map(({ text }) =>
        reasonOf(encoding === "base64" ? Buffer.from(text, "base64").toString() : text),
      ),
    );
    await Promise.all(
      wakes.map(({ id, popReceipt }) => tolerating(queue.delete(id, popReceipt), "notFound")),
    );
  }
}

/** Hosts pass the text bare or in quotes. Anything else, such as a message added by hand, asks for work. */
export function reasonOf(wake: unknown): WakeReason {
  const word = typeof wake === "string" ? wake.replaceAll('"', "") : "";
  return REASONS.find((reason) => reason === word) ?? "work";
}
