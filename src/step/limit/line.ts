import type { SideRow, SideRowChanges } from "../../model/history";
import type { LimitRun } from "../../model/limit-run";
import type { Waiter } from "../../model/limits";

// A waiter has two side rows: its place in the line, and an index row that finds that place by its id. Rows can land
// without their ledger or outlast it, so only the places that the ledger spans count.

const PLACE_PREFIX = "line-";

export interface Placed {
  readonly place: number;
  readonly waiter: Waiter;
}

/** What was read of the line for one step. */
export interface LineReading {
  /** The first waiters, and whether they are all that there are. */
  readonly front: readonly Placed[];
  readonly isWhole: boolean;
  /** By id, those of the withdrawing waiters that were found. */
  readonly found: ReadonlyMap<string, Placed>;
}

export function placeKey(place: number): string {
  return `${PLACE_PREFIX}${String(place).padStart(16, "0")}`;
}

export function placeOf(key: string): number {
  return Number(key.slice(PLACE_PREFIX.length));
}

export function indexKey(waiterId: string): string {
  return `waiter-${waiterId}`;
}

/** The waiters that one step can see, in order. */
export class Line {
  /** The stored waiters that have left in this step. */
  readonly left: Placed[] = [];
  private readonly leftPlaces = new Set<number>();
  private readonly newcomers = new Map<string, Waiter>();
  private served = 0;

  constructor(
    private readonly span: LimitRun["line"],
    private readonly reading: LineReading,
  ) {}

  /** Those that came in this step and must wait. */
  get joined(): Waiter[] {
    return [...this.newcomers.values()];
  }

  /** Undefined if the line is empty, or if its first waiter has not been read. */
  get first(): Waiter | undefined {
    return (
      this.firstStored?.waiter ?? (this.reading.isWhole ? this.newcomers.values().next().value : undefined)
    );
  }

  get isEmpty(): boolean {
    return this.reading.isWhole && !this.first;
  }

  /** Gives false if a waiter of that id has come in this very step. */
  add(waiter: Waiter): boolean {
    if (this.newcomers.has(waiter.id)) return false;
    this.newcomers.set(waiter.id, waiter);
    return true;
  }

  /** Gives the waiter, if it was in the line. */
  withdraw(waiterId: string): Waiter | undefined {
    const newcomer = this.newcomers.get(waiterId);
    if (this.newcomers.delete(waiterId)) return newcomer;
    const stored = this.reading.found.get(waiterId);
    if (!stored || this.leftPlaces.has(stored.place)) return undefined;
    this.remove(stored);
    return stored.waiter;
  }

  removeFirst(): void {
    const { firstStored, first } = this;
    if (firstStored) this.remove(firstStored);
    else if (first) this.newcomers.delete(first.id);
  }

  toStore(): { line: LimitRun["line"]; sideRows: SideRowChanges | undefined } {
    const { span, reading, joined, left } = this;
    const unread = reading.isWhole ? span.end : (reading.front.at(-1)?.place ?? span.first - 1) + 1;
    const put = joined.flatMap((waiter, offset): SideRow[] => [
      { key: placeKey(span.end + offset), text: JSON.stringify(waiter) },
      { key: indexKey(waiter.id), text: String(span.end + offset) },
    ]);
    const remove = left.flatMap(({ place, waiter }) => [placeKey(place), indexKey(waiter.id)]);
    return {
      line: { first: this.firstStored?.place ?? unread, end: span.end + joined.length },
      sideRows: put.length + remove.length > 0 ? { put, remove } : undefined,
    };
  }

  private get firstStored(): Placed | undefined {
    const { front } = this.reading;
    while (this.leftPlaces.has(front[this.served]?.place ?? -1)) this.served++;
    return front[this.served];
  }

  private remove(stored: Placed): void {
    this.left.push(stored);
    this.leftPlaces.add(stored.place);
  }
}
