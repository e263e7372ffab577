import type { Arrival, Failure, HistoryEvent } from "../../model/history";
import { toRanges } from "../../model/id-ranges";
import type { Message } from "../../model/messages";
import { isRecording, type OrchestrationRun } from "../../model/run";
import type { Change, NeedsHistory } from "../step";
import type { OrchestrationFacts, OrchestrationStep } from "./admission";
import { type Intake, reachesChildren } from "./intake";
import { awaits, type Depth, type Memory, recall, rewind } from "./memory";
import type { Start } from "./start";
import { versionMismatch } from "./versions";

/** A run that is ready to move: its past is recalled, and all its arrivals are known to be new. */
export interface Turn {
  readonly run: OrchestrationRun;
  readonly memory: Memory | undefined;
  readonly arrivals: readonly Arrival[];
  /** The outcomes and responses that are among the arrivals. */
  readonly recorded: readonly Message[];
  /** The orchestrator's clock. */
  readonly now: number;
  /** Why the code must not be run, if it must not. */
  readonly barrier: Failure | undefined;
  readonly rewind?: { readonly marker: Arrival; readonly amended: Change["amended"] };
}

/** Recalls as much of the past as the step needs. `willCommit` if that is so whatever its answers turn out to be. */
export function prepareTurn(
  step: OrchestrationStep,
  facts: OrchestrationFacts,
  { beginning }: Start,
  intake: Intake & { readonly run: OrchestrationRun },
  willCommit: boolean,
): Turn | NeedsHistory {
  const { history, settings, system } = step;
  const poisoned = step.accusation?.poison ?? intake.run.poisoned;
  const run = { ...intake.run, poisoned };
  const barrier = poisoned ?? versionMismatch(settings, run.version);
  // The orchestrator's clock never runs backwards.
  const now = Math.max(system.clock.now(), run.updatedAt);

  if (beginning?.kind === "rewind" && !poisoned) {
    if (!history) return { needsHistory: "whole" };
    const { memory, marker } = rewind(step, facts, run, { history, reason: beginning.reason, now });
    // The code may have cancelled timers on its way to failing.
    const lost = [...(run.lost ?? []), ...toRanges(memory.open.timerIds())];
    const rewound = { marker, amended: undoneEnd(history, beginning.endPosition) };
    return {
      ...newArrivals(intake, run, memory, now),
      run: { ...run, lost },
      memory,
      now,
      barrier,
      rewind: rewound,
    };
  }

  const depth = depthOf(intake, run, {
    willCommit,
    isBeginning: beginning !== undefined,
    isBarred: !!barrier,
  });
  const recalled = recall(step, facts, run, depth);
  // A damaged history must not keep an instance from being terminated.
  if ("needsHistory" in recalled) return intake.termination ? { needsHistory: "ifReadable" } : recalled;
  const { arrivals, recorded } = newArrivals(intake, run, recalled.memory, now);
  // No timer fires early by the orchestrator's clock.
  return {
    run,
    memory: recalled.memory,
    arrivals,
    recorded,
    now: arrivals.reduce(latestFiring, now),
    barrier,
  };
}

export function hasLostTasks(run: OrchestrationRun): boolean {
  return (run.lost?.length ?? 0) > 0 && isRecording(run);
}

/** Locks granted for a request that the run has given up, or that another run made. */
export function isUnwantedGrant(message: Message, run: OrchestrationRun | undefined): boolean {
  return message.kind === "response" && message.lockset !== undefined && run?.lock?.id !== message.requestId;
}

function depthOf(
  { arrivals, termination, isNudged }: Intake,
  run: OrchestrationRun,
  { willCommit, isBeginning, isBarred }: { willCommit: boolean; isBeginning: boolean; isBarred: boolean },
): Depth {
  if (termination) return reachesChildren(termination) ? "openTasks" : "nothing";
  if (run.poisoned || !isRecording(run)) return "nothing";
  const hasAnswers = arrivals.some((each) => "kind" in each && each.executionId === run.executionId);
  const hasNews = isBeginning || run.opening !== undefined || arrivals.some((each) => "type" in each);
  const needsCode = run.end
    ? hasLostTasks(run) && isNudged
    : hasAnswers || (willCommit && (hasNews || hasLostTasks(run)));
  if (needsCode && !isBarred) return "code";
  return hasAnswers ? "openTasks" : "nothing";
}

/** Of several outcomes for one task, only the first is recorded. */
function newArrivals(
  intake: Intake,
  run: OrchestrationRun,
  memory: Memory | undefined,
  timestamp: number,
): Pick<Turn, "arrivals" | "recorded"> {
  const answered = new Map<number | string, Message>();
  const arrivals = intake.arrivals.flatMap((each): Arrival[] => {
    if ("type" in each) return [each];
    const key = each.kind === "outcome" ? each.outcome.taskId : each.requestId;
    // A poisoned history cannot be read, and replay copes with a duplicate but not with a gap.
    const isAwaited = run.poisoned
      ? each.executionId === run.executionId
      : memory && awaits(memory, run, each);
    const isWanted = !intake.termination && isRecording(run) && !isUnwantedGrant(each, run);
    if (!isAwaited || !isWanted || answered.has(key)) return [];
    answered.set(key, each);
    if (each.kind === "outcome") return [each.outcome];
    return [{ type: "EventRaised", timestamp, name: each.requestId, input: each.response }];
  });
  return { arrivals, recorded: [...answered.values()] };
}

function undoneEnd(history: readonly HistoryEvent[], position: number): Change["amended"] {
  const end = history[position];
  return end?.type === "ExecutionCompleted" ? { position, event: { ...end, rewound: true } } : undefined;
}

function latestFiring(latest: number, arrival: Arrival): number {
  return arrival.type === "TimerFired" ? Math.max(latest, arrival.fireAt) : latest;
}
