import type { RowChange } from "../storage/port";

/** Azure allows 100 rows and 4 MiB. The rest is room for the sentinel. */
const MAX_ROWS = 99;
const MAX_BYTES = 3.5 * 1024 * 1024;
const BYTES_PER_ROW = 4096;
/** A character that JSON has to escape. */
const MOST_BYTES_PER_CHARACTER = 6;

/** Splits changes into groups that each fit in one transaction. */
export function inTransactions(changes: readonly RowChange[]): RowChange[][] {
  const transactions: RowChange[][] = [];
  let current: RowChange[] = [];
  let bytes = 0;
  for (const change of changes) {
    const size = mostBytes(change);
    if (current.length === MAX_ROWS || bytes + size > MAX_BYTES) {
      transactions.push(current);
      current = [];
      bytes = 0;
    }
    current.push(change);
    bytes += size;
  }
  return current.length > 0 ? [...transactions, current] : transactions;
}

function mostBytes(change: RowChange): number {
  let bytes = BYTES_PER_ROW;
  if (change.kind === "delete") return bytes;
  for (const value of Object.values(change.columns)) {
    if (typeof value === "string") bytes += value.length * MOST_BYTES_PER_CHARACTER;
  }
  return bytes;
}
