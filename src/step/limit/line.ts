import type { SideRowChanges } from "../../model/history";
import { idsIn, toRanges } from "../../model/id-ranges";
import type { Waiter } from "../../model/limits";
import {
  appended,
  indexKeys,
  type LinePage,
  type LineSpan,
  pageKey,
  pageOf,
  PLACES_PER_PAGE,
} from "../../model/line-pages";

/** As much of a limit's line as one step has read, with those who join and leave it in that step. */
export class Line {
  /** The stored waiters that have left. */
  readonly left: Waiter[] = [];
  private readonly newcomers = new Map<string, Waiter>();
  /** By place, the stored waiters that are still there, in order. */
  private readonly stored = new Map<number, Waiter>();
  private readonly placesById = new Map<string, number>();
  private readonly withdrawnBefore: ReadonlySet<number>;
  private readonly withdrawnNow: number[] = [];
  private firstPlace: number;

  constructor(
    private readonly span: LineSpan,
    private readonly pages: ReadonlyMap<number, LinePage>,
  ) {
    this.firstPlace = span.first;
    this.withdrawnBefore = new Set(idsIn(span.withdrawn ?? []));
    for (const [page, entries] of [...pages].sort(([a], [b]) => a - b)) {
      for (const [index, entry] of entries.entries()) {
        const place = page * PLACES_PER_PAGE + index;
        if (typeof entry === "string" || place < span.first || this.withdrawnBefore.has(place)) continue;
        this.stored.set(place, entry);
        this.placesById.set(entry.id, place);
      }
    }
    this.passEmptyPlaces();
  }

  get read(): Waiter[] {
    return [...this.stored.values()];
  }

  /** Those that came in this step and must wait. */
  get joined(): Waiter[] {
    return [...this.newcomers.values()];
  }

  /** Undefined if the line is empty, or if its first waiter has not been read. */
  get first(): Waiter | undefined {
    return this.hasStored ? this.stored.get(this.firstPlace) : this.newcomers.values().next().value;
  }

  get isEmpty(): boolean {
    return !this.hasStored && this.newcomers.size === 0;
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
    const place = this.placesById.get(waiterId) ?? -1;
    const waiter = this.remove(place);
    if (waiter) this.withdrawnNow.push(place);
    return waiter;
  }

  removeFirst(): void {
    if (this.hasStored) this.remove(this.firstPlace);
    else this.newcomers.delete(this.first?.id ?? "");
  }

  toStore(): { line: LineSpan; sideRows: SideRowChanges | undefined } {
    const { firstPlace: first, withdrawnBefore } = this;
    const { end, rows: put } = appended(this.span.end, this.joined);
    const remove: string[] = [];
    for (const [page, entries] of this.pages) {
      const isWithdrawn = (_: unknown, index: number): boolean =>
        withdrawnBefore.has(page * PLACES_PER_PAGE + index);
      if (page < pageOf(first)) remove.push(pageKey(page), ...indexKeys(page, entries));
      else if (entries.some(isWithdrawn)) {
        const rest = entries.map((entry, index) =>
          typeof entry === "object" && isWithdrawn(entry, index) ? entry.id : entry,
        );
        put.push({ key: pageKey(page), text: JSON.stringify(rest) });
      }
    }
    const withdrawn = toRanges(this.withdrawnNow.filter((place) => place >= first).sort((a, b) => a - b));
    const stillStored = this.hasStored ? Math.max((this.span.size ?? 0) - this.left.length, 0) : 0;
    const size = stillStored + this.newcomers.size;
    return {
      line: { first, end, size, withdrawn: withdrawn.length > 0 ? withdrawn : undefined },
      sideRows: put.length + remove.length > 0 ? { put, remove } : undefined,
    };
  }

  private get hasStored(): boolean {
    return this.firstPlace < this.span.end;
  }

  private remove(place: number): Waiter | undefined {
    const waiter = this.stored.get(place);
    if (waiter) this.left.push(waiter);
    this.stored.delete(place);
    this.passEmptyPlaces();
    return waiter;
  }

  private passEmptyPlaces(): void {
    while (this.hasStored && this.pages.has(pageOf(this.firstPlace)) && !this.stored.has(this.firstPlace))
      this.firstPlace++;
  }
}
