import { useState } from "preact/hooks";
import type { Query } from "../api/paths";
import { type Part, sendForPart } from "../api/request";
import { type Poll, useLoad } from "../api/use-poll";
import { usePlace } from "../frame/place";

const PAGE_SIZE = 50;

interface Source {
  /** Their lists are read one after another, as one. */
  readonly paths: readonly string[];
  readonly filter?: Query;
  /** The request's parameters for the filter at a time. */
  readonly queryAt?: (now: number) => Query;
}

/** Where a page begins. */
interface Start {
  readonly pathIndex: number;
  readonly continuation?: string;
}

interface Position {
  /** The source that the rest is about. */
  readonly search: string;
  /** Of each page from the second to the present one. */
  readonly starts: readonly Start[];
  /** When the first page was read. A period such as the last hour must not move between pages. */
  readonly now: number;
}

interface Page<Row> {
  /** Tells it from the page that was wanted before. */
  readonly request: string;
  readonly now: number;
  readonly rows: readonly Row[];
  readonly next: Start | undefined;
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

/** Holds one page of a list at a time. `name` tells apart the lists on one page of the dashboard. */
export function usePages<Row>(name: string, { paths, filter, queryAt }: Source): Pages<Row> {
  const search = JSON.stringify([paths, filter]);
  const first: Position = { search, starts: [], now: 0 };
  const [kept, keep] = usePlace(name, first);
  const [reloads, setReloads] = useState(0);
  const position = kept.search === search ? kept : first;
  const { starts } = position;
  const request = JSON.stringify([search, starts.at(-1), reloads]);

  async function load(signal: AbortSignal, show: (soFar: Page<Row>) => void): Promise<Page<Row>> {
    const now = starts.length > 0 ? position.now : Date.now();
    const query = { ...queryAt?.(now), top: PAGE_SIZE };
    let rows: readonly Row[] = [];
    let next: Start | undefined = starts.at(-1) ?? { pathIndex: 0 };
    // A filtered read can come back short or empty with more to follow.
    while (next && rows.length < PAGE_SIZE) {
      const { pathIndex, continuation }: Start = next;
      const path = paths[pathIndex];
      if (path === undefined) return { request, now, rows, next: undefined, isWhole: true };
      const part: Part<Row[]> = await sendForPart("GET", path, { query, continuation, signal });
      rows = [...rows, ...part.body];
      const nextPath = pathIndex + 1 < paths.length ? { pathIndex: pathIndex + 1 } : undefined;
      next = part.continuation ? { pathIndex, continuation: part.continuation } : nextPath;
      show({ request, now, rows, next, isWhole: false });
    }
    return { request, now, rows, next, isWhole: true };
  }

  const poll = useLoad(load, [request]);
  const page = poll.value?.request === request ? poll.value : undefined;
  function turn(by: 1 | -1): void {
    if (by === -1) keep({ ...position, starts: starts.slice(0, -1) });
    else if (page?.next) keep({ search, now: page.now, starts: [...starts, page.next] });
    scrollTo(0, 0);
  }
  return { poll, page, number: starts.length + 1, turn, reload: () => setReloads((before) => before + 1) };
}
