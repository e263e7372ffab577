import { withSideRows } from "../../model/history";
import { type Batch, EMPTY_STREAM, pageKey, type StreamState } from "../../model/progress";
import { intoPages, withoutPages } from "../../model/progress-pages";
import type { OrchestrationStep, Progress, Turn } from "./stages";

/** At least 64 million characters, however the values were batched. */
const PAGES_KEPT = 16_384;

/** Adds what the activities and then the code have emitted to the run's stream. */
export function withStream(step: OrchestrationStep, turn: Turn, played: Progress): Progress {
  const before = withSideRows(played, { remove: pagesOfEarlierRun(step, turn) });
  const batches = reportedBatches(turn);
  const { values = [], replayed = [] } = played.emitted ?? {};
  const storedCount = turn.marker ? (played.run.stream?.emittedAtFailure ?? 0) : 0;
  const own = [...replayed.slice(storedCount), ...values];
  if (own.length > 0) batches.push({ time: turn.now, values: own });
  const after = batches.length > 0 ? withBatches(step, before, batches) : before;

  const { run } = after;
  if (!run.stream || run.status !== "Failed" || turn.run.end) return after;
  return { ...after, run: { ...run, stream: { ...run.stream, emittedAtFailure: storedCount + own.length } } };
}

function reportedBatches({ reports }: Turn): Batch[] {
  const batches: Batch[] = [];
  const answered = new Set<number>();
  for (const { taskId, stamp, activity, values, outcome } of reports) {
    if (values.length > 0 && !answered.has(taskId))
      batches.push({ time: Math.floor(stamp.seq / 1000), activity, values });
    if (outcome) answered.add(taskId);
  }
  return batches;
}

/** A page that lands without its ledger is past `nextPage`, where no reader looks and the next commit overwrites it. */
function withBatches(
  { instance, settings }: OrchestrationStep,
  before: Progress,
  batches: readonly Batch[],
): Progress {
  const { runId, stream = EMPTY_STREAM } = before.run;
  const changed = (parts: Partial<StreamState>): Progress => ({
    ...before,
    run: { ...before.run, stream: { ...stream, ...parts } },
  });
  if (instance.hubFormat === 1) return changed({ tail: withoutPages(stream.tail, batches) });
  const { pages, tail } = intoPages(stream.tail, batches);
  const nextPage = stream.nextPage + pages.length;
  const oldestWanted = nextPage - (settings.progressPagesKept ?? PAGES_KEPT);
  const firstPage = Math.min(Math.max(stream.firstPage, oldestWanted), stream.nextPage);
  return withSideRows(changed({ firstPage, nextPage, tail }), {
    put: pages.map((page, index) => ({
      key: pageKey(runId, stream.nextPage + index),
      text: JSON.stringify(page),
    })),
    remove: pageKeys(runId, stream.firstPage, firstPage),
  });
}

/** A stream stays after its run has ended, as the history does, until the id is purged or used again. */
function pagesOfEarlierRun({ instance }: OrchestrationStep, { run }: Turn): string[] {
  const earlier = instance.ledger.run;
  if (!earlier?.stream || earlier.runId === run.runId) return [];
  return pageKeys(earlier.runId, earlier.stream.firstPage, earlier.stream.nextPage);
}

function pageKeys(runId: string, from: number, to: number): string[] {
  return Array.from({ length: to - from }, (_, index) => pageKey(runId, from + index));
}
