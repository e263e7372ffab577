import type { ColumnValue } from "../storage/port";

export type Cell = ColumnValue | undefined;

export function readText(column: Cell): string | undefined {
  return typeof column === "string" ? column : undefined;
}

export function readNumber(column: Cell): number | undefined {
  return typeof column === "number" ? column : undefined;
}

export function readTime(column: Cell): number | undefined {
  return column instanceof Date ? column.getTime() : undefined;
}

/** A missing time counts as long past. */
export function timeOrZero(column: Cell): number {
  return readTime(column) ?? 0;
}

/** Microsoft's engine stores a missing object as the text `null`. */
export function readJson<Value>(column: Cell): Value | undefined {
  return typeof column === "string" ? ((JSON.parse(column) as Value | null) ?? undefined) : undefined;
}

export function dateColumn(time: number | undefined): Date | undefined {
  return time === undefined ? undefined : new Date(time);
}

export function jsonColumn(value: object | undefined): string | undefined {
  return value === undefined ? undefined : JSON.stringify(value);
}
