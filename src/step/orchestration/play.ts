import { invariant } from "../../api/invariant";
import type { Arrival, Failure } from "../../model/history";
import { idsIn, toRanges } from "../../model/id-ranges";
import type { Run } from "../../model/run";
import type { Episode, Execution } from "../../replay/episode";
import { describeFailure } from "../../replay/failures";
import { TimeoutError, unknownFunction } from "../failures";
import { nudge } from "../outbound";
import type { Instance, NeedsHistory, Task } from "../step";
import { taskFor } from "./effects";
import { arrivalsOf, begun, played, type Progress, type Scene, terminated } from "./episode";
import { type Intake, reachesChildren } from "./intake";
import { type Memory, soundCode } from "./memory";
import type { Start } from "./start";
import { hasLostTasks, type Turn } from "./turn";

/** Moves a run on: it waits for its start, ends, runs its code, or only records what has reached it. */
export function play(
  scene: Scene,
  { beginning }: Start,
  { termination, isNudged }: Intake,
  turn: Turn,
): { readonly progress: Progress; readonly memory: Memory | undefined } | NeedsHistory {
  const { instance, system } = scene.step;
  const { run, memory, barrier } = turn;
  const { opening } = run;
  const arrivals = arrivalsOf(instance, turn);
  const unmoved = { run, events: [], outbound: [] };

  if (termination) {
    const open = reachesChildren(termination) ? memory?.open : undefined;
    return { progress: terminated(scene, begun(turn, arrivals), termination.reason, open), memory };
  }
  if (opening?.notBefore !== undefined && opening.notBefore > system.clock.now()) {
    const waiting = { ...run, opening: { ...opening, arrivals: [...opening.arrivals, ...turn.arrivals] } };
    const outbound =
      beginning || isNudged ? [nudge(instance.instanceId, system, { dueAt: opening.notBefore })] : [];
    return { progress: { run: waiting, events: [], outbound }, memory };
  }
  if (run.end) return { progress: arrivals.length > 0 ? begun(turn, arrivals) : unmoved, memory };
  if (barrier) return { progress: played(scene, begun(turn, arrivals), failed(barrier)), memory };
  // Lost tasks get their inputs from the code, so code that cannot be replayed fails now.
  const mustRun = arrivals.length > 0 || beginning || (hasLostTasks(run) && !soundCode(memory));
  if (!mustRun) return { progress: unmoved, memory };

  invariant(memory, "the past is recalled before the code runs");
  const { episode, code } = advance(scene, run, memory.code, arrivals);
  if (episode.needsReplay) return { needsHistory: "whole" };
  return { progress: played(scene, begun(turn, arrivals), episode), memory: { ...memory, code } };
}

/** Dispatches lost tasks again. They go through the queue, which counts the deliveries of one that crashes. */
export function withLostTasks(instance: Instance, progress: Progress, memory: Memory | undefined): Progress {
  const { run, tasks = [], earlierTasks } = progress;
  const code = soundCode(memory);
  if (!run.lost || !memory || !code || earlierTasks) return progress;
  const again: Task[] = [];
  const keptForRewind: number[] = [];
  for (const id of new Set(idsIn(run.lost))) {
    const open = memory.open.tasks.get(id);
    const action = open && code.openAction(id);
    if (action?.type === "TaskScheduled" || action?.type === "TimerCreated")
      again.push(taskFor(instance, run, action, true));
    else if (run.end && open === "activity") keptForRewind.push(id);
  }
  const lost = keptForRewind.length > 0 ? toRanges(keptForRewind) : undefined;
  return { ...progress, run: { ...run, lost }, tasks: [...tasks, ...again] };
}

function advance(
  { step: { system, settings }, now }: Scene,
  { name }: Run,
  code: Execution | undefined,
  arrivals: readonly Arrival[],
): { readonly episode: Episode; readonly code?: Execution } {
  if (!code) return { episode: failed(unknownFunction(name, "orchestrator")) };
  const startedAt = system.clock.elapsed();
  const episode = code.advance(now, arrivals);
  // Code that never yields cannot be interrupted, only failed once it is back.
  if (episode.needsReplay || system.clock.elapsed() - startedAt <= settings.functionTimeoutMs)
    return { episode, code };
  return {
    episode: failed(describeFailure(new TimeoutError("The orchestrator", settings.functionTimeoutMs))),
  };
}

function failed(failure: Failure): Episode {
  return {
    actions: [],
    cancelledTimers: [],
    customStatus: undefined,
    waitingFor: [],
    ending: { kind: "failed", failure },
  };
}
