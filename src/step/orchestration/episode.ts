import { changedTags } from "../../api/tags";
import { withCancelled } from "../../model/cancelled-activities";
import type { Arrival } from "../../model/history";
import type { OrchestrationRun } from "../../model/orchestration-run";
import type { Ending, Episode } from "../../replay/episode";
import type { Instance } from "../step";
import { reachesChildren } from "./admission";
import { withEventsInBacklog } from "./backlog";
import {
  cancelChildren,
  effectsOf,
  type Outcome,
  owedAtEnd,
  releaseLocks,
  terminateChildren,
} from "./effects";
import { throughLimits, withdrawActivities } from "./limits";
import type { OrchestrationStep, Progress, Termination, Turn } from "./stages";
import { carriedArrivals, withUpdateNews } from "./updates";

// Writes an episode down: its events, its effects, and what it makes of the run.

/** The turn's arrivals, with the execution's start in front if this is its first episode. */
export function arrivalsOf({ instanceId }: Instance, { run, arrivals }: Turn): readonly Arrival[] {
  if (!run.opening) return arrivals;
  const { executionId, name, parent, sourceInstanceId, createdAt: timestamp, opening } = run;
  // An empty version is read back as none, and the first run must see what a replay will.
  const version = run.version || undefined;
  const start = { instanceId, executionId, name, version, input: opening.input, parent, sourceInstanceId };
  return [
    { type: "ExecutionStarted", timestamp, ...start, ...opening.checked },
    ...opening.arrivals,
    ...arrivals,
  ];
}

/** From here on, the run's `updatedAt` is the episode's time. */
export function begun(turn: Turn, arrivals: readonly Arrival[]): Progress {
  const { run, now, marker } = turn;
  const format = run.opening && run.format;
  const first = { type: "OrchestratorStarted", timestamp: now, ...(format && { format }) } as const;
  const status = run.status === "Pending" ? "Running" : run.status;
  const events = marker ? [first, marker, ...arrivals] : [first, ...arrivals];
  return { ...turn, run: { ...run, status, opening: undefined, updatedAt: now }, events };
}

export function played(step: OrchestrationStep, soFar: Progress, episode: Episode): Progress {
  const before = withUpdateNews(soFar, episode);
  const { run } = before;
  const {
    actions,
    cancelledTimers,
    customStatus = run.customStatus,
    cancelledWork = [],
    waitingFor,
    ending,
  } = episode;
  const silenced = new Set(cancelledTimers);
  // A timer that is cancelled at once, or set as the run ends, is recorded but never started.
  const started = actions.filter(({ type, id }) => type !== "TimerCreated" || !(ending || silenced.has(id)));
  const { lock, tasks: all = [], outbound } = effectsOf(step, run, started);
  const { tasks, asks } = throughLimits(step, all);
  const actionCount = actions.reduce((count, { id }) => Math.max(count, id + 1), run.actionCount);
  const cancelledCalls = cancelledWork.filter((action) => action.type === "TaskScheduled");
  const cancelledIds = cancelledCalls.map(({ id }) => id);
  const stops = [
    ...cancelChildren(step, run, cancelledWork),
    ...withdrawActivities(step, run, cancelledCalls),
  ];
  const progress = {
    tasks,
    emitted: episode.emitted,
    cancelledTimers,
    cancelledActivities: cancelledIds.map((taskId) => ({ executionId: run.executionId, taskId })),
    ...before,
    run: {
      ...run,
      cancelled: withCancelled(run.cancelled, run.executionId, cancelledIds),
      lock,
      actionCount,
      customStatus,
      tags: changedTags(run.tags, episode.tagChanges),
      waitingFor,
    },
    events: [...before.events, ...(episode.takenEvents ?? []), ...actions],
    outbound: [...before.outbound, ...stops, ...outbound, ...asks],
  };
  if (!ending) return progress;
  if (ending.kind === "continued") return continued(step, progress, ending);
  if (ending.kind === "completed")
    return ended(step, progress, { status: "Completed", result: ending.result });
  if (ending.kind === "cancelled")
    return ended(step, progress, { status: "Canceled", result: ending.reason });
  const { failure } = ending;
  const subject =
    failure.errorType === "VersionMismatch"
      ? failure.errorType
      : `Orchestrator function '${run.name}' failed`;
  return ended(step, progress, { status: "Failed", result: `${subject}: ${failure.errorMessage}`, failure });
}

export function terminated(step: OrchestrationStep, before: Progress, termination: Termination): Progress {
  const { run, memory } = before;
  const { reason } = termination;
  const children =
    memory && reachesChildren(termination) ? terminateChildren(step, run, memory.open, reason) : [];
  const event = { type: "ExecutionTerminated", timestamp: run.updatedAt, reason } as const;
  const progress = {
    ...before,
    events: [...before.events, event],
    outbound: [...before.outbound, ...children],
  };
  return ended(step, progress, { status: "Terminated", result: reason });
}

/** A failed run's tasks go on, since a rewind would want their results. */
const TASKS_AT_END = {
  Completed: "forget",
  Canceled: "forget",
  Terminated: "abort",
  Failed: undefined,
} as const;

function ended(step: OrchestrationStep, before: Progress, outcome: Outcome): Progress {
  const { run, events, outbound, restart } = before;
  const end = { at: run.updatedAt, position: (restart ? 0 : step.instance.historyLength) + events.length };
  return {
    ...before,
    run: {
      ...run,
      end,
      status: outcome.status,
      output: outcome.result,
      waitingFor: [],
      lock: undefined,
      admission: undefined,
    },
    events: [...events, { type: "ExecutionCompleted", timestamp: end.at, id: run.actionCount, ...outcome }],
    outbound: [...outbound, ...owedAtEnd(step, run, outcome)],
    earlierTasks: before.earlierTasks ?? TASKS_AT_END[outcome.status],
  };
}

/** The commit empties the history and keeps the opening in the ledger, so no crash finds it half overwritten. */
function continued(
  step: OrchestrationStep,
  before: Progress,
  ending: Ending & { kind: "continued" },
): Progress {
  const { run } = before;
  const outbound = [...before.outbound, ...releaseLocks(step, run)];
  const { updatedAt: timestamp, eventBacklog } = run;
  const older: Arrival[] = [];
  if (run.status === "Suspended") older.push({ type: "ExecutionSuspended", timestamp, reason: run.output });
  // Before the events, or the code could take one and continue again.
  if (ending.carriedCancellation) older.push(ending.carriedCancellation);
  const arrivals = [...older, ...carriedArrivals(ending.carriedEvents, eventBacklog?.end ?? 0, timestamp)];
  const next: OrchestrationRun = {
    ...run,
    executionId: step.system.random.id(),
    format: Math.max(run.format ?? 1, step.format),
    opening: { input: ending.input, arrivals },
    createdAt: run.updatedAt,
    actionCount: 0,
    lost: undefined,
    lock: undefined,
  };
  const emptied = { restart: true, events: [], amended: undefined, memory: undefined, tasks: [] };
  const earlierTasks = before.earlierTasks ?? "forget";
  return withEventsInBacklog(
    step,
    { ...before, ...emptied, run: next, outbound, earlierTasks },
    ending.backlogUse,
  );
}
