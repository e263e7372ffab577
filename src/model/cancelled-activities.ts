import { type IdRanges, toRanges } from "./id-ranges";
import type { WorkItem } from "./messages";

// The code cancels a task without a row in history. An activity may by then be in a queue, or with another worker, so
// the run lists it at least until its outcome has come, and the Instances row shows the list.

export type ActivityId = Pick<WorkItem, "executionId" | "taskId">;

/** The latest execution first, and its latest cancellations first. */
export type CancelledActivities = readonly { readonly executionId: string; readonly ids: IdRanges }[];

/** `continueAsNew` does not wait for what is cancelled, and its workers need a moment to hear of it. */
const MOST_EXECUTIONS = 8;
/** What one column holds. The rest move up as these are answered. */
const MOST_RANGES_IN_A_ROW = 1000;
const MOST_RANGES_OF_AN_EARLIER_EXECUTION = 50;
/** After a fault, a second copy of an activity may still be queued or running when the first has been answered. */
const RANGES_KEPT_WHEN_ANSWERED = 16;

export function isCancelled(
  list: CancelledActivities | undefined,
  { executionId, taskId }: ActivityId,
): boolean {
  const ids = list?.find((each) => each.executionId === executionId)?.ids;
  return ids?.some(([first, last]) => first <= taskId && taskId <= last) ?? false;
}

export function withCancelled(
  list: CancelledActivities | undefined,
  executionId: string,
  added: readonly number[],
): CancelledActivities | undefined {
  if (added.length === 0) return list;
  return changed(list, executionId, (ids) => [...toRanges(added.toSorted((a, b) => a - b)), ...ids]);
}

/** Drops from the front of each older range the ids that are no longer open. */
export function withoutAnswered(
  list: CancelledActivities,
  executionId: string,
  isOpen: (taskId: number) => boolean,
): CancelledActivities | undefined {
  return changed(list, executionId, (ids) =>
    ids.flatMap(([first, last], index): IdRanges => {
      if (index < RANGES_KEPT_WHEN_ANSWERED) return [[first, last]];
      while (first <= last && !isOpen(first)) first++;
      return first <= last ? [[first, last]] : [];
    }),
  );
}

export function shownInRow(list: CancelledActivities | undefined): CancelledActivities | undefined {
  return list?.map(({ executionId, ids }, index) => ({
    executionId,
    ids: ids.slice(0, index === 0 ? MOST_RANGES_IN_A_ROW : MOST_RANGES_OF_AN_EARLIER_EXECUTION),
  }));
}

function changed(
  list: CancelledActivities | undefined,
  executionId: string,
  change: (ids: IdRanges) => IdRanges,
): CancelledActivities | undefined {
  const ids = change(list?.find((each) => each.executionId === executionId)?.ids ?? []);
  const earlier = list?.filter((each) => each.executionId !== executionId) ?? [];
  const after = ids.length > 0 ? [{ executionId, ids }, ...earlier] : earlier;
  return after.length > 0 ? after.slice(0, MOST_EXECUTIONS) : undefined;
}
