import type { LimitRun } from "../model/limit-run";
import type { Waiter } from "../model/limits";
import { indexKey, type LineReading, type Placed, placeKey, placeOf } from "../step/limit/line";
import { pLimit } from "../system/concurrency";
import type { SideRows } from "./side-rows";

const PARALLEL_READS = 16;

/** Reads up to `count` waiters from the front of a limit's line, and finds those of the given ids. */
export async function readLine(
  sideRows: SideRows,
  instanceId: string,
  { first, end }: LimitRun["line"],
  count: number,
  waiterIds: readonly string[],
): Promise<LineReading> {
  const found = new Map<string, Placed>();
  if (first === end) return { front: [], isWhole: true, found };
  await pLimit(PARALLEL_READS).map(waiterIds, async (id) => {
    const place = Number(await sideRows.get(instanceId, indexKey(id)));
    const text = first <= place && place < end ? await sideRows.get(instanceId, placeKey(place)) : undefined;
    const waiter = text === undefined ? undefined : (JSON.parse(text) as Waiter);
    // An index row that landed without its ledger names a place that has since gone to another.
    if (waiter?.id === id) found.set(id, { place, waiter });
  });
  const rows = count > 0 ? await sideRows.range(instanceId, placeKey(first), placeKey(end), count) : [];
  const front = rows.map(({ key, text }) => ({ place: placeOf(key), waiter: JSON.parse(text) as Waiter }));
  return { front, isWhole: front.length < count || front.at(-1)?.place === end - 1, found };
}
