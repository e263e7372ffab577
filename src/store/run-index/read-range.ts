import type { IndexEntry } from "../../model/index-entry";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import type { Row, Table } from "../../storage/port";
import { entryIn } from "./manifest";
import type { IndexRange } from "./sections";

/** Each section of each shard is first asked for this much more than its share. */
const SPARE_ROWS = 10;

export interface IndexRow {
  readonly position: string;
  /** Undefined for a manifest that lists nothing here. */
  readonly entry: IndexEntry | undefined;
}

/** Merges the shards, newest first. It reads little more than `expected` rows, unless the caller goes on. */
export async function* readRange(
  table: Table,
  shards: readonly string[],
  range: IndexRange,
  expected: number,
): AsyncGenerator<IndexRow> {
  const share = Math.ceil(expected / (shards.length * range.sections.length)) + SPARE_ROWS;
  const cursors = shards.flatMap((shard) =>
    range.sections.map((section) => new Cursor(table, shard, section, range, share)),
  );
  await Promise.all(cursors.map((cursor) => cursor.advance()));
  for (;;) {
    const first = cursors.reduce<Cursor | undefined>((a, b) => (b.isBefore(a) ? b : a), undefined);
    if (!first?.current) return;
    yield first.current;
    await first.advance();
  }
}

/** Goes through one section of one shard. */
class Cursor {
  current: IndexRow | undefined;
  /** Last first. */
  private rows: Row[] = [];
  private continuation: string | undefined;
  private hasMore = true;

  constructor(
    private readonly table: Table,
    private readonly shard: string,
    private readonly section: string,
    private readonly range: IndexRange,
    private pageSize: number,
  ) {}

  isBefore(other: Cursor | undefined): boolean {
    return this.current !== undefined && (!other?.current || this.current.position < other.current.position);
  }

  async advance(): Promise<void> {
    while (this.rows.length === 0 && this.hasMore) await this.readPage();
    const row = this.rows.pop();
    this.current = row && this.indexRow(row);
  }

  private indexRow({ rowKey, columns }: Row): IndexRow {
    const position = rowKey.slice(this.section.length);
    const entry = entryIn(columns);
    return { position, entry: entry && this.range.positionOf(entry) === position ? entry : undefined };
  }

  private async readPage(): Promise<void> {
    const where = [
      { column: "PartitionKey", operator: "eq", value: this.shard },
      { column: "RowKey", operator: "ge", value: this.section + this.range.first },
      { column: "RowKey", operator: "le", value: this.section + this.range.last },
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
