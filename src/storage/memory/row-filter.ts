import type { ColumnValue, Comparison, Row, RowQuery } from "../port";

type Where = RowQuery["where"];

/** No key holds a control character, so joined keys sort by partition and then by row. */
const KEY_SEPARATOR = "\0";
const AFTER_SEPARATOR = "\u0001";

const OPERATORS: Record<Comparison["operator"], <Value>(left: Value, right: Value) => boolean> = {
  eq: (left, right) => left === right,
  ne: (left, right) => left !== right,
  gt: (left, right) => left > right,
  ge: (left, right) => left >= right,
  lt: (left, right) => left < right,
  le: (left, right) => left <= right,
};

export function joinKeys(partitionKey: string, rowKey: string): string {
  return partitionKey + KEY_SEPARATOR + rowKey;
}

export function matches(row: Row, where: Where): boolean {
  return where.every((term) => ("column" in term ? holds(row, term) : term.some((one) => holds(row, one))));
}

function holds(row: Row, { column, operator, value }: Comparison): boolean {
  const stored = valueOf(row, column);
  if (stored === undefined || typeof stored !== typeof value) return false;
  return OPERATORS[operator](stored.valueOf(), value.valueOf());
}

function valueOf(row: Row, column: string): ColumnValue | undefined {
  if (column === "PartitionKey") return row.partitionKey;
  return column === "RowKey" ? row.rowKey : row.columns[column];
}

/** Both ends are included. */
interface Range {
  first: string;
  last?: string;
}

/** Joined keys outside this range cannot match, so a query need not look at them. */
export function keyRange(where: Where): Range {
  const partitions = rangeOf("PartitionKey", where);
  const rows = rangeOf("RowKey", where);
  const first = joinKeys(partitions.first, rows.first);
  if (partitions.last === undefined) return { first };
  if (rows.last === undefined) return { first, last: partitions.last + AFTER_SEPARATOR };
  return { first, last: joinKeys(partitions.last, rows.last) };
}

function rangeOf(key: string, where: Where): Range {
  const range: Range = { first: "" };
  for (const term of where) {
    if (!("column" in term) || term.column !== key) continue;
    const { operator, value } = term;
    if (typeof value !== "string" || operator === "ne") continue;
    const setsFirst = operator !== "lt" && operator !== "le";
    const setsLast = operator !== "gt" && operator !== "ge";
    if (setsFirst && value > range.first) range.first = value;
    if (setsLast && (range.last === undefined || value < range.last)) range.last = value;
  }
  return range;
}
