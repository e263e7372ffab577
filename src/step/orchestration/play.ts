import { invariant } from "../../api/invariant";
import { changedTags, MOST_TAGS } from "../../api/tags";
import { withoutAnswered } from "../../model/cancelled-activities";
import type { Arrival, Failure } from "../../model/history";
import { idsIn, toRanges } from "../../model/id-ranges";
import { type Opening, type OrchestrationRun, waitsForPermit } from "../../model/orchestration-run";
import { type Eventually, Paused, whenDone } from "../../model/paused";
import { isRecording } from "../../model/run";
import { timeoutOf } from "../../replay/cancellation";
import type { Ending, Episode } from "../../replay/episode";
import { describeFailure } from "../../replay/failures";
import { TimeoutError, unknownFunction } from "../failures";
import { nudge } from "../outbound";
import type { NeedsHistory, Step, Task } from "../step";
import { reachesChildren } from "./admission";
import { withEventsInBacklog } from "./backlog";
import { taskFor } from "./effects";
import { arrivalsOf, begun, played, terminated } from "./episode";
import { hasNews } from "./intake";
import { askingLimits, throughLimits } from "./limits";
import { soundCode } from "./memory";
import type { Intake, Memory, OrchestrationStep, Progress, Turn } from "./stages";
import { openActivities } from "./stream";
import { versionMismatch } from "./versions";

type Played = Eventually<Progress | NeedsHistory>;

/** Moves a run on, and closes its episode if it had one. */
export function play(step: OrchestrationStep, given: Turn): Played {
  const turn = askingLimits(step, given);
  return whenDone(move(step, turn), (moved) => ("needsHistory" in moved ? moved : closed(step, turn, moved)));
}

function closed(step: OrchestrationStep, turn: Turn, moved: Progress): Progress {
  const { events, memory } = moved;
  for (const event of events) memory?.open.note(event);
  const last = { type: "OrchestratorCompleted", timestamp: turn.now } as const;
  return withLostTasks(
    step,
    withStoppedActivities(events.length > 0 ? { ...moved, events: [...events, last] } : moved),
  );
}

function withStoppedActivities(before: Progress): Progress {
  const { run, memory } = before;
  if (!run.cancelled || !memory) return before;
  const cancelled = withoutAnswered(run.cancelled, run.executionId, (id) => memory.open.tasks.has(id));
  return { ...before, run: { ...run, cancelled } };
}

/** How much of the run's past must be recalled, to tell which answers are new and for `move` below to do its work. */
export function pastNeeded(
  step: OrchestrationStep,
  intake: Intake,
  run: OrchestrationRun,
): "nothing" | "openTasks" | "code" {
  const { arrivals, termination, isNudged } = intake;
  if (termination) return reachesChildren(termination) ? "openTasks" : "nothing";
  if (run.poisoned || !isRecording(run)) return "nothing";
  const hasAnswers = arrivals.some((each) => "kind" in each && each.executionId === run.executionId);
  const moves = run.opening !== undefined || hasLostTasks(run) || arrivals.some((each) => "type" in each);
  const needsCode = run.end ? hasLostTasks(run) && isNudged : hasAnswers || (moves && hasNews(step, intake));
  if (needsCode && !barrierTo(step, run)) return "code";
  const hasReports = intake.reports.some(({ executionId }) => executionId === run.executionId);
  return hasAnswers || (hasReports && !openActivities(step, run)) ? "openTasks" : "nothing";
}

/** The run ends, waits for its start or its permits, only records what has reached it, or runs its code. */
function move(step: OrchestrationStep, turn: Turn): Played {
  const { run, memory, termination } = turn;
  const arrivals = arrivalsOf(step.instance, turn);
  if (termination) return terminated(step, begun(turn, arrivals), termination);
  const isEarly = (run.opening?.notBefore ?? 0) > step.system.clock.now();
  if (run.opening && (isEarly || waitsForPermit(run))) {
    const request = arrivals.find((arrival) => arrival.type === "CancelRequested");
    if (!request || (isEarly && run.cancelledBy === "deadline"))
      return withEventsInBacklog(step, awaitStart(step, turn, run.opening));
    const { reason, timeoutMs } = request;
    const episode =
      timeoutMs === undefined ? endedBy({ kind: "cancelled", reason }) : failed(timeoutOf(timeoutMs));
    return played(step, begun(turn, arrivals), episode);
  }
  if (run.end) return arrivals.length > 0 ? begun(turn, arrivals) : turn;
  const barrier = barrierTo(step, run);
  if (barrier) return played(step, begun(turn, arrivals), failed(barrier));
  // Lost tasks get their inputs from the code, so code that cannot be replayed fails now.
  if (arrivals.length === 0 && !step.claim && (!hasLostTasks(run) || soundCode(memory))) return turn;
  invariant(memory, "the past is recalled before the code runs");
  return runCode(step, begun(turn, arrivals), memory, arrivals);
}

function hasLostTasks(run: OrchestrationRun): boolean {
  return (run.lost?.length ?? 0) > 0 && isRecording(run);
}

/** Why the code must not be run, if it must not. */
function barrierTo({ settings }: Step, run: OrchestrationRun): Failure | undefined {
  return run.poisoned ?? versionMismatch(settings, run.version);
}

/** It keeps no code, which would go on reading the backlog as it was. */
function awaitStart({ instance, system, claim }: OrchestrationStep, turn: Turn, opening: Opening): Progress {
  const arrivals = [...opening.arrivals, ...turn.arrivals];
  const run = { ...turn.run, opening: { ...opening, checked: undefined, arrivals } };
  const waiting = { ...turn, run, memory: undefined };
  if ((!claim && !turn.isNudged) || waitsForPermit(run)) return waiting;
  const reminder = nudge(instance.instanceId, system, { dueAt: opening.notBefore });
  return { ...waiting, outbound: [...turn.outbound, reminder] };
}

function runCode(
  step: OrchestrationStep,
  before: Progress,
  memory: Memory,
  arrivals: readonly Arrival[],
): Played {
  const { code } = memory;
  if (!code) return played(step, before, failed(unknownFunction(before.run.name, "orchestrator")));
  return timed(step, before, memory, () => code.advance(before.run.updatedAt, arrivals));
}

/** Only the code's own time counts, and not that of fetching pages for it. */
function timed(
  step: OrchestrationStep,
  before: Progress,
  memory: Memory,
  advance: () => Eventually<Episode>,
  earlierMs = 0,
): Played {
  const { system, settings } = step;
  const startedAt = system.clock.elapsed();
  const episode = advance();
  const spentMs = earlierMs + system.clock.elapsed() - startedAt;
  if (episode instanceof Paused) {
    const { waitsFor, goOn } = episode;
    const soFarMs = (): number =>
      waitsFor === "pages" ? spentMs : earlierMs + system.clock.elapsed() - startedAt;
    return new Paused(waitsFor, () => timed(step, before, memory, goOn, soFarMs()));
  }
  if (episode.needsReplay) return { needsHistory: "whole" };
  // Code that never waits cannot be interrupted, only failed once it is back.
  const error =
    spentMs > settings.functionTimeoutMs
      ? new TimeoutError("The orchestrator", settings.functionTimeoutMs)
      : tooManyTags(before.run, episode);
  if (!error) return played(step, before, episode);
  return played(step, { ...before, memory: { ...memory, code: undefined } }, failed(describeFailure(error)));
}

/** The code cannot be told where it sets them, since a replay does not know which tags the run had then. */
function tooManyTags({ tags }: OrchestrationRun, { tagChanges }: Episode): Error | undefined {
  const count = tagChanges ? Object.keys(changedTags(tags, tagChanges) ?? {}).length : 0;
  if (count <= MOST_TAGS) return undefined;
  return new RangeError(`setTags would give the instance ${count} tags. The limit is ${MOST_TAGS}.`);
}

function failed(failure: Failure): Episode {
  return endedBy({ kind: "failed", failure });
}

function endedBy(ending: Ending): Episode {
  return { actions: [], cancelledTimers: [], customStatus: undefined, waitingFor: [], ending };
}

/** Dispatches lost tasks again. They go through the queue, which counts the deliveries of one that crashes. */
function withLostTasks(step: OrchestrationStep, before: Progress): Progress {
  const { run, memory, earlierTasks } = before;
  const code = soundCode(memory);
  if (!run.lost || !code || earlierTasks) return before;
  const again: Task[] = [];
  const keptForRewind: number[] = [];
  for (const id of new Set(idsIn(run.lost))) {
    const open = memory?.open.tasks.get(id);
    const action = open && code.openAction(id);
    if (action?.type === "TaskScheduled" || action?.type === "TimerCreated")
      again.push(taskFor(step, run, action, true));
    else if (run.end && open === "activity") keptForRewind.push(id);
  }
  const lost = keptForRewind.length > 0 ? toRanges(keptForRewind) : undefined;
  const { tasks, asks } = throughLimits(step, again, true);
  const outbound = [...before.outbound, ...asks];
  return { ...before, run: { ...run, lost }, tasks: [...(before.tasks ?? []), ...tasks], outbound };
}
