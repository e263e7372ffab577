import type { IndexEntry } from "../../model/index-entry";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { Row, Table } from "../../storage/port";
import { entryIn } from "./manifest";
import type { IndexRange, Stretch } from "./sections";

/** Each stretch of each shard is first asked for this much more than its share. */
const SPARE_ROWS = 10;

export interface IndexRow {
  readonly position: string;
  /** Undefined for the manifest of a run that is gone. */
  readonly entry: IndexEntry | undefined;
}

/** Merges the shards, newest first. It reads little more than `expected` rows, unless the caller goes on. */
export async function* readRange(
  table: Table,
  shards: readonly string[],
  { stretches }: IndexRange,
  expected: number,
): AsyncGenerator<IndexRow> {
  const share = Math.ceil(expected / (shards.length * stretches.length)) + SPARE_ROWS;
  const cursors = shards.flatMap((shard) =>
    stretches.map((stretch) => new Cursor(table, shard, stretch, share)),
  );
  await Promise.all(cursors.map((cursor) => cursor.advance()));
  for (let last: string | undefined; ;) {
    const first = cursors.reduce<Cursor | undefined>((a, b) => (b.isBefore(a) ? b : a), undefined);
    if (!first?.current) return;
    if (first.current.position !== last) yield first.current;
    last = first.current.position;
    await first.advance();
  }
}

/** Goes through one stretch of one shard. */
class Cursor {
  current: IndexRow | undefined;
  /** Last first. */
  private rows: Row[] = [];
  private continuation: string | undefined;
  private hasMore: boolean;

  constructor(
    private readonly table: Table,
    private readonly shard: string,
    private readonly stretch: Stretch,
    private pageSize: number,
  ) {
    this.hasMore = stretch.first <= stretch.last;
  }

  isBefore(other: Cursor | undefined): boolean {
    return this.current !== undefined && (!other?.current || this.current.position < other.current.position);
  }

  async advance(): Promise<void> {
    while (this.rows.length === 0 && this.hasMore) await this.readPage();
    const row = this.rows.pop();
    this.current = row && {
      position: row.rowKey.slice(this.stretch.section.length),
      entry: entryIn(row.columns),
    };
  }

  private async readPage(): Promise<void> {
    const { section, first, last } = this.stretch;
    const where = [
      { column: "PartitionKey", operator: "eq", value: this.shard },
      { column: "RowKey", operator: "ge", value: section + first },
      { column: "RowKey", operator: "le", value: section + last },
    ] as const;
    const pageSize = Math.min(this.pageSize, MAX_PAGE_ROWS);
    const { items, continuation } = await this.table.query({
      where,
      pageSize,
      continuation: this.continuation,
    });
    this.rows = items.toReversed();
    this.continuation = continuation;
    this.hasMore = continuation !== undefined;
    this.pageSize = 2 * pageSize;
  }
}
