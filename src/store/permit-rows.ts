import { HEAD_START_MS, type Permit } from "../model/work-item";
import { sleep } from "../system/clock";
import type { System } from "../system/system";
import type { NoteKinds, Notes, StoredNote } from "./notes";
import { ServiceClock } from "./service-clock";

/** How long after taking its turn the work may begin. Slow storage doubles it. */
const FIRST_PATIENCE_MS = 2000;

export type RatePermit = Required<Permit>;

/** What a delivery of a work item is to do about its concurrency permit. */
export type Standing =
  /** It may run. `finish` gives false if a later delivery has taken the permit over, and will give it back. */
  | { readonly is: "holder"; finish(): Promise<boolean> }
  /** It has run, but may not have given the permit back. */
  | { readonly is: "done" }
  /** Another message or a later delivery has the permit, or has had it. */
  | { readonly is: "spare" };

/** The right to begin now. `spend` comes once the work has begun. */
export interface Turn {
  spend(): Promise<unknown>;
}

/**
 * A queue may hold a permit twice, or deliver it again after a crash. So whoever begins the work first writes the row
 * of the permit's slot, on condition that nobody else has.
 */
export class PermitRows {
  private readonly serviceClock: ServiceClock;

  constructor(
    private readonly notes: Notes,
    private readonly system: System,
  ) {
    this.serviceClock = new ServiceClock(notes, system.clock);
  }

  async claim(permit: Permit, delivery: { readonly id: string; readonly count: number }): Promise<Standing> {
    const own = { holder: delivery.id, delivery: delivery.count, serial: permit.serial };
    for (;;) {
      const stored = await this.read(permit);
      const { serial = 0, holder, isDone, delivery: latest = 0 } = stored?.note ?? {};
      if (serial > own.serial || (serial === own.serial && holder !== own.holder)) return { is: "spare" };
      if (serial === own.serial && isDone) return { is: "done" };
      if (serial === own.serial && latest > own.delivery) return { is: "spare" };
      // A crash after this brings the same message back, and it takes the claim over.
      const etag = await this.notes.replace("permit", subjectOf(permit), own, stored);
      if (etag) return { is: "holder", finish: () => this.finish(permit, own, etag) };
    }
  }

  /** For how long the slot must still rest. */
  async restLeftMs(permit: RatePermit): Promise<number> {
    const [stored] = await Promise.all([this.read(permit), this.serviceClock.refresh()]);
    return restEndOf(stored, permit) - this.serviceClock.now();
  }

  /** Resolves at the moment when the work may begin. Gives nothing if that is more than `mostWaitMs` away. */
  async takeTurn(permit: RatePermit, mostWaitMs: number): Promise<Turn | undefined> {
    const { notes, serviceClock } = this;
    const { clock, random } = this.system;
    const subject = subjectOf(permit);
    const own = { holder: random.id(), serial: permit.serial };
    let restEndsAt = -Infinity;
    for (let withinMs = FIRST_PATIENCE_MS; ;) {
      const [stored] = await Promise.all([this.read(permit), serviceClock.refresh()]);
      if (stored?.note.holder !== own.holder) restEndsAt = restEndOf(stored, permit);
      const waitMs = restEndsAt - serviceClock.now();
      if (waitMs > mostWaitMs) return undefined;
      if (waitMs > HEAD_START_MS) {
        await sleep(clock, waitMs - HEAD_START_MS);
        continue;
      }
      const askedAt = clock.elapsed();
      // After a crash, the next user takes it that the work began as late as it may have.
      const etag = await notes.replace("permit", subject, { withinMs, ...own }, stored);
      if (etag === undefined) continue;
      // Timers can fire a little early.
      const beginsAt = askedAt + waitMs;
      while (clock.elapsed() < beginsAt) await sleep(clock, Math.ceil(beginsAt - clock.elapsed()));
      // A crash before this write only makes the slot rest for longer.
      if (clock.elapsed() - askedAt < withinMs)
        return { spend: () => notes.replace("permit", subject, { isDone: true, ...own }, { etag }) };
      withinMs *= 2;
    }
  }

  read(permit: Pick<Permit, "from" | "slot">): Promise<StoredNote<"permit"> | undefined> {
    return this.notes.read("permit", subjectOf(permit));
  }

  /** A crash before this runs the work again, still under the permit. After it, the permit is only given back. */
  private async finish(permit: Permit, claim: NoteKinds["permit"], etag: string): Promise<boolean> {
    if (await this.notes.replace("permit", subjectOf(permit), { isDone: true, ...claim }, { etag }))
      return true;
    // A lost reply makes the retry collide with our own write.
    const { note } = (await this.read(permit)) ?? {};
    return note?.serial !== claim.serial || note.delivery === claim.delivery || note.isDone === true;
  }
}

function restEndOf(stored: StoredNote<"permit"> | undefined, { restMs }: RatePermit): number {
  return stored ? stored.writtenAt + (stored.note.withinMs ?? 0) + restMs : -Infinity;
}

function subjectOf({ from, slot }: Pick<Permit, "from" | "slot">): string {
  return `${from}/${slot}`;
}
