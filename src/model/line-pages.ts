import type { SideRow } from "./history";
import type { IdRanges } from "./id-ranges";
import type { Waiter } from "./limits";

// A limit's line lies in numbered pages, which are side rows, with index rows that find a waiter's page by its id.
// Rows can land without their ledger or outlast it, so only the places that the ledger spans count.

/** Place n is in page n / 64. A page need not be full. */
export const PLACES_PER_PAGE = 64;
const PAGE_LENGTH = 8000;
const PAGE_PREFIX = "line-";

export interface LineSpan {
  readonly first: number;
  /** The start of the next page to be written. */
  readonly end: number;
  /** How many wait. It is too high after a page has been lost, until the line is next empty. */
  readonly size?: number;
  /** Places that are empty. Their pages are written without them only after the ledger has said so. */
  readonly withdrawn?: IdRanges;
}

/** Of a waiter that has withdrawn, only the id is left. */
export type LinePage = readonly (Waiter | string)[];

export function pageOf(place: number): number {
  return Math.floor(place / PLACES_PER_PAGE);
}

export function pageKey(page: number): string {
  return `${PAGE_PREFIX}${String(page).padStart(14, "0")}`;
}

export function pageOfKey(key: string): number {
  return Number(key.slice(PAGE_PREFIX.length));
}

/** The page's number follows it. Neighbouring tasks have the same, so that a fan-out needs few index rows. */
export function indexPrefix(waiterId: string): string {
  return `waiter-${waiterId.replace(/(?<=\/)\d+$/, (taskId) => String(pageOf(Number(taskId))))}-`;
}

export function indexKeys(page: number, entries: LinePage): string[] {
  const prefixes = entries.map((entry) => indexPrefix(typeof entry === "string" ? entry : entry.id));
  return Array.from(new Set(prefixes), (prefix) => prefix + page);
}

/** The rows of new pages, from the place `end` on. */
export function appended(end: number, waiters: readonly Waiter[]): { end: number; rows: SideRow[] } {
  const pages: Waiter[][] = [];
  let room = 0;
  for (const waiter of waiters) {
    const { length } = JSON.stringify(waiter);
    if (length > room || pages.at(-1)?.length === PLACES_PER_PAGE) {
      pages.push([]);
      room = PAGE_LENGTH;
    }
    pages.at(-1)?.push(waiter);
    room -= length;
  }
  const rows = pages.flatMap((entries, offset) => [
    { key: pageKey(pageOf(end) + offset), text: JSON.stringify(entries) },
    ...indexKeys(pageOf(end) + offset, entries).map((key) => ({ key, text: "" })),
  ]);
  return { end: end + pages.length * PLACES_PER_PAGE, rows };
}
