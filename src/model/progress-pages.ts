import { type Batch, endOf, type Stretch } from "./progress";

/** In characters of JSON. Every commit rewrites the tail, and a page that is no longer than this needs no blob. */
const LONGEST_TAIL = 4000;
const LONGEST_PAGE = 24_000;
/** A hub of format 1 has no side rows, so the tail is all that a stream keeps there. */
const LONGEST_TAIL_WITHOUT_PAGES = 1024 * 1024;

/** Adds batches to a tail, and cuts off as pages what is too much for the ledger. */
export function intoPages(tail: Stretch, added: readonly Batch[]): { pages: Stretch[]; tail: Stretch } {
  const pages: Stretch[] = [];
  let open = { start: tail.start, batches: [] as Batch[] };
  let length = 0;
  const closePage = (): void => {
    pages.push(open);
    open = { start: endOf(open), batches: [] };
    length = 0;
  };
  for (const batch of [...tail.batches, ...added]) {
    const headLength = lengthOf({ ...batch, values: [] });
    let values: string[] | undefined;
    for (const value of batch.values) {
      const valueLength = lengthOf(value);
      if (length > 0 && length + headLength + valueLength > LONGEST_PAGE) {
        closePage();
        values = undefined;
      }
      if (!values) {
        open.batches.push({ ...batch, values: (values = []) });
        length += headLength;
      }
      values.push(value);
      length += valueLength;
    }
  }
  if (length > LONGEST_TAIL) closePage();
  return { pages, tail: open };
}

/** Adds batches to a tail, and forgets its oldest if it has grown too long. */
export function withoutPages(tail: Stretch, added: readonly Batch[]): Stretch {
  let length = 0;
  const lastToGo = tail.batches.findLastIndex(
    (batch) => (length += lengthOf(batch)) > LONGEST_TAIL_WITHOUT_PAGES,
  );
  const start = endOf({ start: tail.start, batches: tail.batches.slice(0, lastToGo + 1) });
  return { start, batches: [...tail.batches.slice(lastToGo + 1), ...added] };
}

/** With its comma. */
function lengthOf(part: Batch | string): number {
  return JSON.stringify(part).length + 1;
}
