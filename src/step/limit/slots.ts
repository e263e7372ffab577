import { type IdRanges, joined } from "../../model/id-ranges";
import type { Holder, LimitRun, Resting } from "../../model/limit-run";
import type { Rule } from "../../model/limits";

/** A rate's permits come back as soon as their work begins, so more would only wait for workers. */
const MOST_RATE_PERMITS_OUT = 256;
/** Slots rest in groups, so that a large rate needs no more of a ledger than a small one. */
const GROUPS_PER_PERIOD = 64;
/** Calls do not all take equally long to reach the service that counts them. */
const MARGIN = 0.02;
const LONGEST_MARGIN_MS = 1000;

export function restMsOf({ periodMs }: Rule): number | undefined {
  return periodMs === undefined ? undefined : periodMs + Math.min(periodMs * MARGIN, LONGEST_MARGIN_MS);
}

/**
 * Which of a limit's slots are held, resting or free, during one step. The rests here only pace the line: whoever
 * begins the work checks the slot's row, by the storage service's clock.
 */
export class Slots {
  readonly holders: Map<number, Holder>;
  resting: Resting[];
  private unused: Iterator<number, undefined> | undefined;

  constructor(
    run: LimitRun,
    private readonly rule: Rule,
    private readonly now: number,
  ) {
    this.holders = new Map(run.holders.map((holder) => [holder.serial, holder]));
    this.resting = run.resting.filter(({ until }) => until > now);
  }

  /** Undefined if only a release can free a slot. */
  get nextRestEndsAt(): number | undefined {
    return this.room > 0 ? this.resting[0]?.until : undefined;
  }

  /** How many times `take` would give a slot. */
  readyWithin(leadMs: number): number {
    const { limit } = this.rule;
    const later = this.resting.flatMap(({ until, slots }) => (until - leadMs > this.now ? slots : []));
    const resting = later.reduce(
      (sum, [first, last]) => sum + Math.max(Math.min(last + 1, limit) - first, 0),
      0,
    );
    return Math.max(Math.min(this.room, limit - this.holders.size - resting), 0);
  }

  /** All releases come before the first `take`. */
  release(serial: number, usedAt: number | undefined): void {
    const holder = this.holders.get(serial);
    this.holders.delete(serial);
    const restMs = restMsOf(this.rule);
    if (!holder || usedAt === undefined || restMs === undefined || holder.slot >= this.rule.limit) return;
    // The holder's clock is believed only within what this one knows.
    const beganAt = Math.min(Math.max(usedAt, holder.since), this.now);
    const grainMs = Math.ceil(restMs / GROUPS_PER_PERIOD);
    const until = Math.ceil((beganAt + restMs) / grainMs) * grainMs;
    const group = this.resting.find((each) => each.until === until);
    const slots = joined([...(group?.slots ?? []), [holder.slot, holder.slot]]);
    const others = this.resting.filter((each) => each !== group);
    this.resting = [...others, { until, slots }].sort((a, b) => a.until - b.until);
  }

  /** Gives a slot that is free, or will be within `leadMs`. The caller adds its holder. */
  take(leadMs: number): number | undefined {
    if (this.room <= 0) return undefined;
    this.unused ??= this.unusedSlots();
    return this.unused.next().value ?? this.takeResting(leadMs);
  }

  /** How many more permits may be out. */
  private get room(): number {
    const { kind, limit } = this.rule;
    return (kind === "rate" ? Math.min(limit, MOST_RATE_PERMITS_OUT) : limit) - this.holders.size;
  }

  private *unusedSlots(): Generator<number, undefined> {
    const { limit } = this.rule;
    const held = Array.from(this.holders.values(), ({ slot }) => [slot, slot] as const);
    let slot = 0;
    for (const [first, last] of joined([
      ...held,
      ...this.resting.flatMap(({ slots }) => slots),
      [limit, limit],
    ])) {
      while (slot < Math.min(first, limit)) yield slot++;
      slot = last + 1;
    }
  }

  private takeResting(leadMs: number): number | undefined {
    for (let [group] = this.resting; group && group.until - leadMs <= this.now; [group] = this.resting) {
      const [[slot, last], ...others] = group.slots as [IdRanges[number], ...IdRanges];
      // A deploy may have lowered the limit.
      if (slot >= this.rule.limit) {
        this.resting.shift();
        continue;
      }
      const slots: IdRanges = slot < last ? [[slot + 1, last], ...others] : others;
      this.resting.splice(0, 1, ...(slots.length > 0 ? [{ ...group, slots }] : []));
      return slot;
    }
    return undefined;
  }
}
