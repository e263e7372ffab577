import { StorageError } from "../errors";
import { checkChange, checkEtag, checkKeys, checkQuery, checkTransaction, MAX_PAGE_ROWS } from "../limits";
import type {
  Columns,
  ColumnValue,
  Page,
  Row,
  RowChange,
  RowQuery,
  RowWrite,
  Table,
  TimedRow,
} from "../port";
import { Resource } from "./account";
import { type DumpedRow, dumpRow, restoreColumns } from "./dump";
import { joinKeys, keyRange, matches } from "./row-filter";
import { compareText, SortedList } from "./sorted-list";

const CONTINUATION_PREFIX = "from!";

export class MemoryTable extends Resource implements Table {
  protected readonly kind = "table";
  readonly #rows = new Map<string, TimedRow>();
  readonly #keys = new SortedList(compareText);

  async get(partitionKey: string, rowKey: string): Promise<TimedRow | undefined> {
    checkKeys(partitionKey, rowKey);
    this.checkExists();
    const row = this.#rows.get(joinKeys(partitionKey, rowKey));
    return row && { writtenAt: row.writtenAt, ...copyRow(row) };
  }

  async query(query: RowQuery): Promise<Page<Row>> {
    checkQuery(query);
    this.checkExists();
    const { where, select, pageSize = MAX_PAGE_ROWS, continuation } = query;
    const { first, last } = keyRange(where);
    const start = continuation === undefined ? first : readContinuation(continuation);
    const found: Row[] = [];
    for (const key of this.#keys.from(start)) {
      if (found.length > pageSize || (last !== undefined && key > last)) break;
      const row = this.#rows.get(key);
      if (row && matches(row, where)) found.push(row);
    }
    const length = this.account.pageLength(Math.min(found.length, pageSize));
    const items = found.slice(0, length).map((row) => copyRow(row, select));
    const next = found[length];
    return next ? { items, continuation: continuationAt(next) } : { items };
  }

  async write(partitionKey: string, write: RowWrite): Promise<string> {
    checkChange(partitionKey, write);
    this.checkExists();
    this.#checkCondition(partitionKey, write);
    return this.#put(partitionKey, write.rowKey, write.columns);
  }

  async delete(partitionKey: string, rowKey: string, etag = "*"): Promise<void> {
    checkKeys(partitionKey, rowKey);
    checkEtag(etag);
    this.checkExists();
    this.#checkVersion(partitionKey, rowKey, etag);
    this.#remove(partitionKey, rowKey);
  }

  async transact(partitionKey: string, changes: readonly RowChange[]): Promise<(string | undefined)[]> {
    checkTransaction(partitionKey, changes);
    this.checkExists();
    for (const change of changes) this.#checkCondition(partitionKey, change);
    return changes.map((change) => {
      if (change.kind !== "delete") return this.#put(partitionKey, change.rowKey, change.columns);
      this.#remove(partitionKey, change.rowKey);
      return undefined;
    });
  }

  dump(): DumpedRow[] {
    return Array.from(this.#keys.from(), (key) => dumpRow(this.#rows.get(key) as Row));
  }

  restore(rows: readonly DumpedRow[]): void {
    this.exists = true;
    for (const row of rows) this.#put(row.partitionKey, row.rowKey, restoreColumns(row));
  }

  #checkCondition(partitionKey: string, change: RowChange): void {
    if (change.kind === "replace") this.#checkVersion(partitionKey, change.rowKey, change.etag);
    else if (change.kind === "delete") this.#checkVersion(partitionKey, change.rowKey, "*");
    else if (change.kind === "insert" && this.#rows.has(joinKeys(partitionKey, change.rowKey))) {
      throw new StorageError("conflict", `${this.#describe(partitionKey, change.rowKey)} already exists.`);
    }
  }

  #checkVersion(partitionKey: string, rowKey: string, etag: string): void {
    const row = this.#rows.get(joinKeys(partitionKey, rowKey));
    if (!row) throw new StorageError("notFound", `${this.#describe(partitionKey, rowKey)} does not exist.`);
    if (etag !== "*" && etag !== row.etag) {
      throw new StorageError("conflict", `${this.#describe(partitionKey, rowKey)} has changed.`);
    }
  }

  #describe(partitionKey: string, rowKey: string): string {
    return `Row ${JSON.stringify([partitionKey, rowKey])} in table ${this.name}`;
  }

  #put(partitionKey: string, rowKey: string, columns: Columns): string {
    const key = joinKeys(partitionKey, rowKey);
    const etag = `W/"${this.account.nextId()}"`;
    if (!this.#rows.has(key)) this.#keys.add(key);
    const writtenAt = this.account.options.clock.now();
    this.#rows.set(key, { partitionKey, rowKey, etag, writtenAt, columns: copyColumns(columns) });
    return etag;
  }

  #remove(partitionKey: string, rowKey: string): void {
    const key = joinKeys(partitionKey, rowKey);
    this.#rows.delete(key);
    this.#keys.delete(key);
  }
}

function copyRow({ partitionKey, rowKey, etag, columns }: Row, select?: readonly string[]): Row {
  return {
    partitionKey,
    rowKey,
    etag,
    columns: select ? copyColumns(columns, select) : cloneStored(columns),
  };
}

/** A stored row has no undefined column, and a spread is much faster than adding each one. */
function cloneStored(columns: Columns): Columns {
  const copy = { ...columns };
  for (const name in copy) {
    const value = copy[name];
    if (typeof value === "object") copy[name] = new Date(value.getTime());
  }
  return copy;
}

/** Callers share nothing with what is stored, as they would not over a network. */
function copyColumns(columns: Columns, names: readonly string[] = Object.keys(columns)): Columns {
  const copy: Record<string, ColumnValue> = {};
  for (const name of names) {
    const value = columns[name];
    if (value !== undefined) copy[name] = value instanceof Date ? new Date(value.getTime()) : value;
  }
  return copy;
}

function continuationAt(row: Row): string {
  return Buffer.from(CONTINUATION_PREFIX + joinKeys(row.partitionKey, row.rowKey)).toString("base64");
}

function readContinuation(continuation: string): string {
  const text = Buffer.from(continuation, "base64").toString();
  if (text.startsWith(CONTINUATION_PREFIX)) return text.slice(CONTINUATION_PREFIX.length);
  throw new StorageError("invalid", "The continuation token did not come from a query.");
}
