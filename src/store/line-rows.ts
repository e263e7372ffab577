import { idsIn } from "../model/id-ranges";
import {
  indexPrefix,
  type LinePage,
  type LineSpan,
  pageKey,
  pageOf,
  pageOfKey,
  PLACES_PER_PAGE,
} from "../model/line-pages";
import type { Waiter } from "../model/limits";
import { pLimit } from "../system/concurrency";
import type { SideRows } from "./side-rows";

const PARALLEL_READS = 16;
const PAGES_PER_LOOK = 100;

/**
 * Reads the pages of a limit's line that a step needs: those with its first `count` places, with the given waiters, and
 * with those that have just withdrawn. A page that has been deleted from storage counts as empty.
 */
export async function readLine(
  sideRows: SideRows,
  instanceId: string,
  { first, end, withdrawn = [] }: LineSpan,
  count: number,
  waiterIds: readonly string[],
): Promise<Map<number, LinePage>> {
  const pages = new Map<number, LinePage>();
  if (first === end) return pages;

  /** Gives how many places they have filled. */
  async function readPages(from: number, to: number): Promise<number> {
    const rows = await sideRows.range(instanceId, pageKey(from), pageKey(to), to - from);
    const found = new Map(rows.map(({ key, text }) => [pageOfKey(key), JSON.parse(text) as LinePage]));
    for (let page = from; page < to; page++) pages.set(page, found.get(page) ?? []);
    return [...found.values()].flat().length;
  }

  // Pages differ in size, so each read takes twice as many as the last.
  let wanted = count > 0 ? count + (first % PLACES_PER_PAGE) : 0;
  for (let from = pageOf(first), size = 1; wanted > 0 && from < pageOf(end); from += size, size *= 2)
    wanted -= await readPages(from, Math.min(from + size, pageOf(end)));

  const reads = pLimit(PARALLEL_READS);
  const others = new Set(Array.from(idsIn(withdrawn), pageOf));
  await reads.map(new Set(waiterIds.map(indexPrefix)), async (prefix) => {
    for (const { key } of await sideRows.range(instanceId, prefix, `${prefix}~`, Infinity))
      others.add(Number(key.slice(prefix.length)));
  });
  const unread = [...others].filter(
    (page) => pageOf(first) <= page && page < pageOf(end) && !pages.has(page),
  );
  await reads.map(unread, (page) => readPages(page, page + 1));
  return pages;
}

/** Up to `count` of those who stand at the place `from` or behind it, by one query. `next` is where to go on. */
export async function readWaiters(
  sideRows: SideRows,
  instanceId: string,
  { first, end, withdrawn = [] }: LineSpan,
  from: number,
  count: number,
): Promise<{ waiters: Waiter[]; next?: number }> {
  const waiters: Waiter[] = [];
  const start = Math.max(from, first);
  if (start >= end) return { waiters };
  const gone = new Set(idsIn(withdrawn));
  const endPage = Math.min(pageOf(start) + Math.min(count + 1, PAGES_PER_LOOK), pageOf(end));
  const rows = await sideRows.range(instanceId, pageKey(pageOf(start)), pageKey(endPage), PAGES_PER_LOOK);
  for (const { key, text } of rows) {
    for (const [index, entry] of (JSON.parse(text) as LinePage).entries()) {
      const place = pageOfKey(key) * PLACES_PER_PAGE + index;
      if (typeof entry === "string" || place < start || gone.has(place)) continue;
      if (waiters.length === count) return { waiters, next: place };
      waiters.push(entry);
    }
  }
  return { waiters, next: endPage < pageOf(end) ? endPage * PLACES_PER_PAGE : undefined };
}
