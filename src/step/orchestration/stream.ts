import { withSideRows } from "../../model/history";
import { type IdRanges, toRanges } from "../../model/id-ranges";
import type { MessageOf } from "../../model/messages";
import { type OrchestrationRun, waitsForPermit } from "../../model/orchestration-run";
import { type Batch, EMPTY_STREAM, pageKey, type StreamState } from "../../model/progress";
import { intoPages, withoutPages } from "../../model/progress-pages";
import { awaits } from "./memory";
import type { OrchestrationStep, Progress, Turn } from "./stages";

/** At least 64 million characters, however the values were batched. */
const PAGES_KEPT = 16_384;
/** Keeps the ledger small. A run whose open activities are more scattered has its history asked. */
const MOST_OPEN_RANGES = 200;

/** Adds what the activities and then the code have emitted to the run's stream. */
export function withStream(step: OrchestrationStep, turn: Turn, played: Progress): Progress {
  const before = withSideRows(played, { remove: pagesOfEarlierRun(step, turn) });
  const batches = reportedBatches(turn);
  const { values = [], replayed = [] } = played.emitted ?? {};
  const storedCount = played.run.stream?.emittedSinceRunning ?? 0;
  const own = played.run.rewinds > 0 ? [...replayed.slice(storedCount), ...values] : values;
  if (own.length > 0) batches.push({ time: turn.now, values: own });
  const after = withOpenActivities(step, batches.length > 0 ? withBatches(step, before, batches) : before);

  const { run } = after;
  if (!run.stream) return after;
  const emittedSinceRunning = isHalted(run) ? storedCount + own.length : undefined;
  return { ...after, run: { ...run, stream: { ...run.stream, emittedSinceRunning } } };
}

/** Code that throws while its run is suspended fails it only later. A rewound run is suspended until it has its permit. */
function isHalted(run: OrchestrationRun): boolean {
  return !run.opening && (run.status === "Failed" || run.status === "Suspended" || waitsForPermit(run));
}

/** Undefined if only the history can tell. */
export function openActivities({ instance }: OrchestrationStep, run: OrchestrationRun): IdRanges | undefined {
  const open = run.stream?.open;
  const isCurrent = open?.executionId === run.executionId && open.historyLength === instance.historyLength;
  return isCurrent ? open.ids : undefined;
}

/** Once a task has its outcome, what another delivery of it emits would come out of place. */
export function isStillRunning(
  step: OrchestrationStep,
  { run, memory }: Pick<Turn, "run" | "memory">,
  report: MessageOf<"progress">,
): boolean {
  if (memory) return awaits(memory, run, report);
  const { executionId, taskId } = report;
  const ids = executionId === run.executionId ? openActivities(step, run) : undefined;
  return ids?.some(([first, last]) => first <= taskId && taskId <= last) ?? false;
}

function withOpenActivities(step: OrchestrationStep, before: Progress): Progress {
  const { run, memory, events, restart } = before;
  if (!run.stream || !memory || (events.length === 0 && openActivities(step, run))) return before;
  const ids = toRanges(
    Array.from(memory.open.tasks).flatMap(([id, task]) => (task === "activity" ? id : [])),
  );
  const historyLength = (restart ? 0 : step.instance.historyLength) + events.length;
  const open =
    ids.length > MOST_OPEN_RANGES ? undefined : { executionId: run.executionId, historyLength, ids };
  return { ...before, run: { ...run, stream: { ...run.stream, open } } };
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
