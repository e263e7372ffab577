import type { Outbound } from "../model/messages";
import { scheduleKey } from "../model/schedule-state";
import type { Hub } from "../store/hub";
import type { CancelTimer } from "../system/clock";

/** More than a day of minutes. A test that skips a year for other reasons must not run them all. */
const MOST_TICKS_PER_ADVANCE = 2000;

interface HeldTick {
  readonly tick: Outbound;
  cancel?: CancelTimer;
}

/**
 * Keeps schedules' ticks out of the queues, and sends them only while a test moves time on purpose. A wait for a result
 * thus skips time as if there were no schedules, and still finds out that nothing is left to happen.
 */
export class ScheduleTicks {
  /** Each schedule's latest. */
  readonly #held = new Map<string, HeldTick>();
  readonly #sentCounts = new Map<string, number>();
  #advances = 0;
  #endsAt = 0;

  constructor(private readonly hub: Hub) {}

  readonly take = (tick: Outbound): void => {
    this.#held.get(tick.to)?.cancel?.();
    const held = { tick };
    this.#held.set(tick.to, held);
    if (this.#advances > 0) this.#arm(held);
  };

  /** Has schedules fire for the next `durationMs`, while `passTime` lets that pass. */
  async during(durationMs: number, passTime: () => Promise<unknown>): Promise<void> {
    this.#advances++;
    this.#endsAt = Math.max(this.#endsAt, this.hub.system.clock.now() + durationMs);
    for (const held of this.#held.values()) this.#arm(held);
    try {
      await passTime();
    } finally {
      if (--this.#advances === 0) this.#sentCounts.clear();
    }
  }

  #arm(held: HeldTick): void {
    const { system, queues } = this.hub;
    const { to, message, dueAt = 0 } = held.tick;
    held.cancel?.();
    if (dueAt > this.#endsAt) return;
    const isSpent = (this.#sentCounts.get(to) ?? 0) >= MOST_TICKS_PER_ADVANCE;
    if (isSpent) {
      system.logger.warn(
        `A schedule has had ${MOST_TICKS_PER_ADVANCE} times in one advance, and takes the rest of it for downtime`,
        { schedule: scheduleKey(to) },
      );
    }
    held.cancel = system.clock.after((isSpent ? this.#endsAt : dueAt) - system.clock.now(), () => {
      this.#held.delete(to);
      this.#sentCounts.set(to, (this.#sentCounts.get(to) ?? 0) + 1);
      void queues.sendTo(to, [message]);
    });
  }
}
