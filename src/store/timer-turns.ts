import { createHash } from "node:crypto";
import { tolerating } from "../storage/errors";
import { readTime } from "./columns";
import type { Hub } from "./hub";

const PARTITION_KEY = "timer";

/**
 * Whether this process is the one to run a timer function now. `isDueAfter` is given the time for which any process
 * last ran it. Processes that give the same `timer` share its turns.
 */
export async function takeTimerTurn(
  { storage, names, system }: Hub,
  timer: string,
  dueAt: Date,
  isDueAfter: (last: Date) => boolean,
): Promise<boolean> {
  const table = storage.table(names.notesTable);
  const rowKey = createHash("sha256").update(timer).digest("hex");
  const columns = { DueTime: dueAt, Taker: system.random.id() };
  for (;;) {
    const row = await table.get(PARTITION_KEY, rowKey);
    // A lost reply makes the retry collide with our own write.
    if (row?.columns.Taker === columns.Taker) return true;
    if (row && !isDueAfter(new Date(readTime(row.columns.DueTime) ?? 0))) return false;
    const write = row ? ({ kind: "replace", etag: row.etag } as const) : ({ kind: "insert" } as const);
    // A crash after this loses the run, as a crash during it would.
    if (await tolerating(table.write(PARTITION_KEY, { ...write, rowKey, columns }), "conflict")) return true;
  }
}
