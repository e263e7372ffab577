import type { ComponentChildren, VNode } from "preact";
import { count } from "./format";
import { Card } from "./layout";
import { ReadTrouble } from "./liveness";
import { Moment } from "./moment";
import type { Pages } from "./use-pages";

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
