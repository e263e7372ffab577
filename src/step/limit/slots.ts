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
  private readonly restMs: number;
  private unused: Iterator<number, undefined> | undefined;

  constructor(
    run: LimitRun,
    private readonly rule: Rule,
    private readonly now: number,
  ) {
    this.holders = new Map(run.holders.map((holder) => [holder.serial, holder]));
    this.restMs = restMsOf(rule) ?? 0;
    // A deploy may have lowered the limit.
    this.resting = run.resting.flatMap(({ since, slots: all }) => {
      const slots = all.flatMap(([first, last]): IdRanges =>
        first < rule.limit ? [[first, Math.min(last, rule.limit - 1)]] : [],
      );
      return slots.length > 0 && since + this.restMs > now ? { since, slots } : [];
    });
  }

  /** Undefined if only a release can free a slot. */
  get nextRestEndsAt(): number | undefined {
    const [first] = this.resting;
    return first && this.room > 0 ? first.since + this.restMs : undefined;
  }

  /** How many times `take` would give a slot. */
  readyWithin(leadMs: number): number {
    const later = this.resting.flatMap((group) => (this.isReady(group, leadMs) ? [] : group.slots));
    const resting = later.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    return Math.max(Math.min(this.room, this.rule.limit - this.holders.size - resting), 0);
  }

  /** All releases come before the first `take`. */
  release(serial: number, usedAt: number | undefined): void {
    const holder = this.holders.get(serial);
    this.holders.delete(serial);
    if (!holder || usedAt === undefined || this.restMs === 0 || holder.slot >= this.rule.limit) return;
    // The holder's clock is believed only within what this one knows.
    const beganAt = Math.min(Math.max(usedAt, holder.since), this.now);
    const groupOf = (time: number): number => Math.floor((time / this.restMs) * GROUPS_PER_PERIOD);
    const group = this.resting.find(({ since }) => groupOf(since) === groupOf(beganAt));
    const since = Math.max(group?.since ?? beganAt, beganAt);
    const slots = joined([...(group?.slots ?? []), [holder.slot, holder.slot]]);
    const others = this.resting.filter((each) => each !== group);
    this.resting = [...others, { since, slots }].sort((a, b) => a.since - b.since);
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

  private isReady({ since }: Resting, leadMs: number): boolean {
    return since + this.restMs - leadMs <= this.now;
  }

  private takeResting(leadMs: number): number | undefined {
    const [group] = this.resting;
    if (!group || !this.isReady(group, leadMs)) return undefined;
    const [[slot, last], ...others] = group.slots as [IdRanges[number], ...IdRanges];
    const slots: IdRanges = slot < last ? [[slot + 1, last], ...others] : others;
    this.resting.splice(0, 1, ...(slots.length > 0 ? [{ ...group, slots }] : []));
    return slot;
  }
}
