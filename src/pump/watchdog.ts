import { tolerating } from "../storage/errors";
import type { MessageReceipt } from "../storage/port";
import type { HubAccess } from "../store/hub";
import { sleep } from "../system/clock";
import { pLimit } from "../system/concurrency";
import { warnIfFails } from "../system/logger";
import type { ServiceTime } from "./due-times";
import type { WakeQueue } from "./wake-queue";

/**
 * A delayed wake that this process keeps pushing back while it has a pump running. If the process dies, the
 * wake comes once the messages it had hidden are visible again.
 */
export class Watchdog {
  readonly delaySeconds: number;
  /** How long a worker's leases and hidden messages can outlive it. */
  private readonly leftoversMs: number;
  private readonly renewalMs: number;
  private wake: MessageReceipt | undefined;
  /** Each request changes the pop receipt, so they go one at a time. */
  private readonly inTurn = pLimit(1);
  private users = 0;
  private renewals = new AbortController();
  private neededUntil = -Infinity;

  constructor(
    private readonly hub: HubAccess,
    private readonly wakes: WakeQueue,
    hideSeconds: number,
  ) {
    this.leftoversMs = Math.max(hideSeconds * 1000, hub.settings.leaseDurationMs) + 1000;
    this.renewalMs = Math.floor(this.leftoversMs / 6);
    this.delaySeconds = Math.ceil((this.leftoversMs + this.renewalMs) / 1000);
  }

  /** Each call that succeeds must be matched by one to `leave`. */
  async enter(): Promise<void> {
    this.users++;
    try {
      await this.renew();
    } catch (error) {
      this.stopUsing();
      throw error;
    }
    this.renewals.abort();
    this.renewals = new AbortController();
    void this.keepRenewing(this.renewals.signal);
  }

  /** Also tells the time: the service's clock has passed the result, and had not yet passed its second at the call. */
  renew(): Promise<ServiceTime> {
    return this.inTurn(async () => {
      const { wake, wakes, delaySeconds } = this;
      const renewed =
        wake && (await tolerating(wakes.queue.hide(wake.id, wake.popReceipt, delaySeconds), "notFound"));
      this.wake = renewed ?? (await wakes.send("check", delaySeconds));
      return this.wake.visibleAt - delaySeconds * 1000;
    });
  }

  /** Lets the wake come even after the last pump has left, for whatever is still hidden. */
  outlastHiddenMessages(): void {
    this.neededUntil = this.hub.system.clock.elapsed() + this.leftoversMs;
  }

  /** `lookedAt` is when the caller began its last look at the queues. Never rejects. */
  async leave(lookedAt: number): Promise<void> {
    this.stopUsing();
    await this.inTurn(async () => {
      const { wake } = this;
      if (!wake || this.users > 0 || lookedAt < this.neededUntil) return;
      this.wake = undefined;
      // A wake that stays costs one check.
      await this.wakes.queue.delete(wake.id, wake.popReceipt).catch(() => {});
    });
  }

  private stopUsing(): void {
    if (--this.users === 0) this.renewals.abort();
  }

  private async keepRenewing(stopped: AbortSignal): Promise<void> {
    const { clock, logger } = this.hub.system;
    for (;;) {
      await sleep(clock, this.renewalMs, stopped);
      if (stopped.aborted) return;
      await warnIfFails(logger, "Could not renew the pump's watchdog", this.renew());
    }
  }
}
