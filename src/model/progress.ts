import { z } from "zod";
import type { IdRanges } from "./id-ranges";
import { stamp } from "./message-parts";

// A run's progress stream. Its newest values are in the ledger, and the rest in numbered pages, which are side rows.

const activityMark = z.object({
  name: z.string(),
  call: z.string(),
  attempt: z.int(),
  delivery: z.string(),
});

/**
 * A batch of an activity's values, as JSON. Each delivery of an activity is a sequence of its own, whose last message
 * has the outcome, so that this cannot overtake a value.
 */
export const progressMessage = z.object({
  kind: z.literal("progress"),
  stamp,
  runId: z.string(),
  executionId: z.string(),
  taskId: z.int(),
  activity: activityMark,
  values: z.array(z.string()),
});

/** Values that one sender emitted at about one time, as JSON. */
export interface Batch {
  readonly time: number;
  /** Absent for the orchestrator's. */
  readonly activity?: z.infer<typeof activityMark>;
  readonly values: readonly string[];
}

/** A stretch of the stream, from the position `start`. */
export interface Stretch {
  readonly start: number;
  readonly batches: readonly Batch[];
}

/** What the ledger says of a run's stream. */
export interface StreamState {
  /** The pages from `firstPage` up to, but without, `nextPage` are stored and never change. Any other row is left over. */
  readonly firstPage: number;
  readonly nextPage: number;
  /** What follows the pages. */
  readonly tail: Stretch;
  /** While the run has failed or is suspended, how many values the code has emitted since it was last under way. */
  readonly emittedSinceRunning?: number;
  /** The activities that may still emit, so that a batch needs no history. It holds only for the history that it names. */
  readonly open?: { readonly executionId: string; readonly historyLength: number; readonly ids: IdRanges };
}

export const EMPTY_STREAM: StreamState = { firstPage: 0, nextPage: 0, tail: { start: 0, batches: [] } };

/** The position after the stretch's last value. */
export function endOf({ start, batches }: Stretch): number {
  return batches.reduce((end, { values }) => end + values.length, start);
}

/** It names the run, so that a slow reader never finds the next run's values. Keys sort by page. */
export function pageKey(runId: string, page: number): string {
  return `progress-${runId}-${page.toString(16).padStart(12, "0")}`;
}
