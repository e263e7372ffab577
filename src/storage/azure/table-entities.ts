// Between the port's rows and queries and those of the table SDK.
import type { TableEntity } from "@azure/data-tables";
import type { ColumnValue, Columns, Comparison, Row, RowQuery } from "../port";

/**
 * .NET's JSON reader fails a whole page over half a surrogate pair. Such a half is stored as U+FFFD, and
 * a column with this suffix says what each U+FFFD stands for, so that the text reads back unchanged.
 */
const REPLACED_SUFFIX = "_Replaced";
const REPLACEMENT = "\uFFFD";
const LONE_SURROGATE = /\p{Surrogate}/u;
const REPLACEABLE = /[\p{Surrogate}\uFFFD]/gu;
/** Moves surrogates to the private use area, which any reader takes, and U+FFFD out of their way. */
const SHIFT_MASK = 0x3800;

export function toEntity(partitionKey: string, rowKey: string, columns: Columns): TableEntity {
  const entity: TableEntity = { partitionKey, rowKey };
  for (const name in columns) {
    const value = columns[name];
    if (typeof value === "string" && LONE_SURROGATE.test(value)) {
      entity[name] = value.replace(REPLACEABLE, REPLACEMENT);
      entity[name + REPLACED_SUFFIX] = value.match(REPLACEABLE)?.map(shift).join("");
    } else if (value !== undefined) {
      entity[name] = value;
    }
  }
  return entity;
}

export function toRow(entity: Record<string, unknown>): Row {
  const { partitionKey, rowKey, etag, timestamp: _timestamp, ...stored } = entity;
  const columns: Record<string, ColumnValue> = {};
  for (const name in stored) {
    const value = stored[name];
    // Azure answers null for a selected column that the row lacks.
    if (value === null || name.startsWith("odata.") || name.endsWith(REPLACED_SUFFIX)) continue;
    columns[name] =
      typeof value === "string" ? restore(value, stored[name + REPLACED_SUFFIX]) : plainValue(value);
  }
  return { partitionKey: partitionKey as string, rowKey: rowKey as string, etag: etag as string, columns };
}

function shift(unit: string): string {
  return String.fromCharCode(unit.charCodeAt(0) ^ SHIFT_MASK);
}

function restore(text: string, replaced: unknown): string {
  if (typeof replaced !== "string") return text;
  let index = 0;
  return text.replaceAll(REPLACEMENT, () => shift(replaced.charAt(index++)));
}

/** Other writers also use Edm.Int64, Edm.Binary and Edm.Guid. These read as text unless a number holds them. */
export function plainValue(value: unknown): ColumnValue {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  return (
    typeof value === "object" && value !== null && "value" in value ? value.value : value
  ) as ColumnValue;
}

export function toSelection(select: RowQuery["select"]): string[] | undefined {
  if (select === undefined) return undefined;
  const columns = select.flatMap((name) => [name, name + REPLACED_SUFFIX]);
  return [...new Set(["PartitionKey", "RowKey", "Timestamp", ...columns])];
}

export function toFilter(where: RowQuery["where"]): string | undefined {
  const terms = where.map((term) => ("column" in term ? clause(term) : `(${term.map(clause).join(" or ")})`));
  return terms.join(" and ") || undefined;
}

function clause({ column, operator, value }: Comparison): string {
  return `${column} ${operator} ${literal(value)}`;
}

function literal(value: ColumnValue): string {
  if (typeof value === "string") return `'${value.replaceAll("'", "''")}'`;
  return value instanceof Date ? `datetime'${value.toISOString()}'` : String(value);
}
