import type { Action, Arrival, Failure } from "../../model/history";
import type { MessageOrder } from "../../model/message-order";
import type { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun, Run } from "../../model/run";
import type { Ending, Episode } from "../../replay/episode";
import type { Change, Instance } from "../step";
import type { OrchestrationStep } from "./admission";
import { effectsOf, type Outcome, owedAtEnd, releaseLocks, terminateChildren } from "./effects";
import type { Turn } from "./turn";

// Writes an episode down. Each function takes what the step has come to so far, and gives the next such value.

export interface Progress extends Omit<Change, "run" | "order" | "mayBeOpen"> {
  readonly run: OrchestrationRun;
}

/** What stays the same while an episode is written. */
export interface Scene {
  readonly step: OrchestrationStep;
  readonly order: MessageOrder;
  readonly now: number;
  /** Where in the history the episode begins. */
  readonly position: number;
  /** That of an execution that begins now. */
  readonly format: number;
}

/** The turn's arrivals, with the execution's start in front if this is its first episode. */
export function arrivalsOf({ instanceId }: Instance, { run, arrivals }: Turn): readonly Arrival[] {
  if (!run.opening) return arrivals;
  const { executionId, name, parent, sourceInstanceId, createdAt: timestamp } = run;
  // An empty version is read back as none, and the first run must see what a replay will.
  const start = {
    instanceId,
    executionId,
    name,
    version: run.version || undefined,
    parent,
    sourceInstanceId,
  };
  return [
    { type: "ExecutionStarted", timestamp, ...start, input: run.opening.input },
    ...run.opening.arrivals,
    ...arrivals,
  ];
}

export function begun({ run, now, rewind }: Turn, arrivals: readonly Arrival[]): Progress {
  const format = run.opening && run.format;
  return {
    run: {
      ...run,
      opening: undefined,
      status: run.status === "Pending" ? "Running" : run.status,
      updatedAt: now,
    },
    events: [
      { type: "OrchestratorStarted", timestamp: now, ...(format && { format }) },
      ...(rewind ? [rewind.marker] : []),
      ...arrivals,
    ],
    outbound: [],
  };
}

export function played(scene: Scene, { run, events }: Progress, episode: Episode): Progress {
  const { actions, cancelledTimers, customStatus = run.customStatus, waitingFor, ending } = episode;
  const cancelled = new Set(cancelledTimers);
  const isIdleTimer = ({ type, id }: Action): boolean =>
    type === "TimerCreated" && (ending !== undefined || cancelled.has(id));
  const { lock, tasks, outbound } = effectsOf(
    scene.step,
    scene.order,
    run,
    actions.filter((action) => !isIdleTimer(action)),
  );
  const actionCount = actions.reduce((count, { id }) => Math.max(count, id + 1), run.actionCount);
  const progress = {
    run: { ...run, lock, actionCount, customStatus, waitingFor },
    events: [...events, ...actions],
    tasks,
    cancelledTimers,
    outbound,
  };
  switch (ending?.kind) {
    case undefined:
      return progress;
    case "completed":
      return ended(
        scene,
        { ...progress, earlierTasks: "forget" },
        { status: "Completed", result: ending.result },
      );
    case "failed":
      return ended(scene, progress, {
        status: "Failed",
        result: failureText(run, ending.failure),
        failure: ending.failure,
      });
    case "continued":
      return continued(scene, progress, ending);
  }
}

/** `open` is given if the children are to end too. */
export function terminated(
  scene: Scene,
  { run, events }: Progress,
  reason: string | undefined,
  open: OpenTasks | undefined,
): Progress {
  const progress: Progress = {
    run,
    events: [...events, { type: "ExecutionTerminated", timestamp: scene.now, reason }],
    outbound: open ? terminateChildren(scene.step.instance, run, open, reason) : [],
    earlierTasks: "abort",
  };
  return ended(scene, progress, { status: "Terminated", result: reason });
}

function ended({ step, order, now, position }: Scene, progress: Progress, outcome: Outcome): Progress {
  const { run, events, outbound } = progress;
  const end = { at: now, position: position + events.length };
  return {
    ...progress,
    run: { ...run, end, status: outcome.status, output: outcome.result, waitingFor: [], lock: undefined },
    events: [...events, { type: "ExecutionCompleted", timestamp: now, id: run.actionCount, ...outcome }],
    outbound: [...outbound, ...owedAtEnd(step.system, order, run, outcome)],
  };
}

/** The commit empties the history and keeps the opening in the ledger, so no crash finds it half overwritten. */
function continued(
  { step: { system }, order, now, format }: Scene,
  { run, outbound }: Progress,
  { input, carriedEvents }: Extract<Ending, { kind: "continued" }>,
): Progress {
  const releases = releaseLocks(system, order, run);
  const suspension: Arrival[] =
    run.status === "Suspended" ? [{ type: "ExecutionSuspended", timestamp: now, reason: run.output }] : [];
  return {
    run: {
      ...run,
      executionId: system.random.id(),
      format: Math.max(run.format ?? 1, format),
      opening: { input, arrivals: [...suspension, ...carriedEvents] },
      createdAt: now,
      actionCount: 0,
      lost: undefined,
      lock: undefined,
    },
    restart: true,
    events: [],
    outbound: [...outbound, ...releases],
    earlierTasks: "forget",
  };
}

function failureText({ name }: Run, { errorType, errorMessage }: Failure): string {
  return errorType === "VersionMismatch"
    ? `${errorType}: ${errorMessage}`
    : `Orchestrator function '${name}' failed: ${errorMessage}`;
}
