import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { type Query, withQuery } from "../api/paths";
import { sendForPart } from "../api/request";
import { type Poll, useLoad } from "../api/use-poll";
import { usePlace } from "../frame/place";
import { count } from "./format";
import { Card } from "./layout";
import { ReadTrouble } from "./liveness";
import { Moment } from "./moment";

const PAGE_SIZE = 50;

interface Position {
  /** The filter that the rest is about. */
  readonly search: string;
  /** The continuation token of each page from the second to the present one. */
  readonly starts: readonly string[];
  /** When the first page was read. A period such as the last hour must not move between pages. */
  readonly now: number;
}

interface Page<Row> extends Position {
  readonly rows: readonly Row[];
  readonly next: string | undefined;
  readonly isWhole: boolean;
}

export interface Pages<Row> {
  readonly poll: Poll<Page<Row>>;
  /** Undefined until something has been read of the wanted page. */
  readonly page: Page<Row> | undefined;
  readonly number: number;
  readonly turn: (by: 1 | -1) => void;
  readonly reload: () => void;
}

/** Holds one page of a list at a time. `queryAt` gives the request's parameters for `filter` at a time. */
export function usePages<Row>(
  path: string,
  filter: Query,
  queryAt: (now: number) => Query,
  placeName = "page",
): Pages<Row> {
  const search = withQuery(path, filter);
  const first = { search, starts: [], now: 0 };
  const [kept, keep] = usePlace<Position>(placeName, first);
  const [reloads, setReloads] = useState(0);
  const { starts, now } = kept.search === search ? kept : first;

  const poll = useLoad<Page<Row> & { reloads: number }>(
    async (signal, show) => {
      const position = { search, starts, now: starts.length > 0 ? now : Date.now(), reloads };
      let page = { ...position, rows: [] as Row[], next: starts.at(-1), isWhole: false };
      // A filtered read can come back short or empty with more to follow.
      while (!page.isWhole) {
        const query = { ...queryAt(position.now), top: PAGE_SIZE };
        const part = await sendForPart<Row[]>("GET", path, { query, continuation: page.next, signal });
        const rows = [...page.rows, ...part.body];
        page = {
          ...position,
          rows,
          next: part.continuation,
          isWhole: !part.continuation || rows.length >= PAGE_SIZE,
        };
        show(page);
      }
      return page;
    },
    [search, starts.at(-1), reloads],
  );

  const { value } = poll;
  const isWanted =
    value?.search === search && value.starts.at(-1) === starts.at(-1) && value.reloads === reloads;
  const page = isWanted ? value : undefined;
  function turn(by: 1 | -1): void {
    if (by === -1) keep({ search, now, starts: starts.slice(0, -1) });
    else if (page?.next) keep({ search, now: page.now, starts: [...starts, page.next] });
    scrollTo(0, 0);
  }
  return { poll, page, number: starts.length + 1, turn, reload: () => setReloads((before) => before + 1) };
}

interface PagedListProps<Row> {
  readonly pages: Pages<Row>;
  /** As in "newest first". */
  readonly order: string;
  readonly tools?: ComponentChildren;
  readonly children: (rows: readonly Row[]) => VNode;
}

export function PagedList<Row>({ pages, order, tools, children }: PagedListProps<Row>): VNode {
  const { poll, page, number, turn, reload } = pages;
  // The rows before stay, dimmed, while others load, but must not pass for the answer to a read that failed.
  const shown = page ?? (poll.error ? undefined : poll.value);
  // Not `disabled`, which would drop the focus.
  const turner = (label: string, by: 1 | -1, canTurn: boolean): VNode => (
    <button aria-disabled={!canTurn} onClick={() => canTurn && turn(by)}>
      {label}
    </button>
  );
  return (
    <>
      <ReadTrouble poll={{ ...poll, readAt: page && poll.readAt }} />
      <Card isFlush>
        {tools}
        <div aria-busy={!page} inert={!page}>
          {shown && (shown.isWhole || shown.rows.length > 0) && children(shown.rows)}
        </div>
        <div class="pager">
          <span class="muted" role="status">
            {summary(pages, order)}
            {page?.isWhole && poll.readAt && (
              <>
                , as of <Moment at={poll.readAt} isBrief />
              </>
            )}
          </span>
          <button onClick={reload}>Refresh</button>
          {turner("Previous", -1, number > 1)}
          {turner("Next", 1, Boolean(page?.isWhole && page.next))}
        </div>
      </Card>
    </>
  );
}

function summary({ poll, page, number }: Pages<unknown>, order: string): string {
  if (poll.error) return "Not loaded";
  if (!page) return "Loading…";
  if (!page.isWhole) return `Searching, ${count(page.rows.length)} so far…`;
  return number === 1 && !page.next
    ? `${count(page.rows.length)} found, ${order}`
    : `Page ${count(number)}, ${order}`;
}
