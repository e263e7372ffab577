import type { EntityAddress } from "../../model/entity-protocol";
import type { Arrival, HistoryEvent } from "../../model/history";
import { toRanges } from "../../model/id-ranges";
import type { Message, MessageOf } from "../../model/messages";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { type Eventually, Paused, whenDone } from "../../model/paused";
import { isRecording } from "../../model/run";
import type { Execution } from "../../replay/episode";
import type { NeedsHistory } from "../step";
import { beginningOf } from "./admission";
import { awaits, memoryOf, remember, replay } from "./memory";
import { pastNeeded } from "./play";
import type { Intake, OrchestrationStep, Turn } from "./stages";
import { isStillRunning } from "./stream";

type Grant = MessageOf<"response"> & { readonly lockset: readonly EntityAddress[] };
type Recalled = Pick<Turn, "run" | "memory" | "marker" | "amended">;

export function prepareTurn(
  step: OrchestrationStep,
  intake: Intake,
  run: OrchestrationRun,
): Eventually<Turn | NeedsHistory> {
  // The orchestrator's clock never runs backwards.
  const startedAt = Math.max(step.system.clock.now(), run.updatedAt);
  const isRewound = beginningOf(step) === "rewind" && !run.poisoned;
  const recalling = isRewound ? rewind(step, run, startedAt) : recall(step, intake, run);
  return whenDone<Recalled | NeedsHistory, Turn | NeedsHistory>(recalling, (recalled) => {
    if ("needsHistory" in recalled) return recalled;
    if (step.backlog?.hasMissed) return new Paused("pages", () => prepareTurn(step, intake, run));
    return withNewArrivals(step, intake, recalled, startedAt);
  });
}

function withNewArrivals(
  step: OrchestrationStep,
  intake: Intake,
  recalled: Recalled,
  startedAt: number,
): Turn {
  const { run, marker } = recalled;
  const answered = new Map<number | string, Message>();
  const arrivals = intake.arrivals.flatMap((each): Arrival[] => {
    if ("type" in each) return [each];
    const key = each.kind === "outcome" ? each.outcome.taskId : each.requestId;
    // A poisoned history cannot be read, and replay copes with a duplicate but not with a gap.
    const isAwaited = run.poisoned
      ? each.executionId === run.executionId
      : awaits(recalled.memory, run, each);
    const isWanted = !intake.termination && isRecording(run) && !isUnwantedGrant(each, run);
    if (!isAwaited || !isWanted || answered.has(key)) return [];
    answered.set(key, each);
    if (each.kind === "outcome") return [each.outcome];
    return [{ type: "EventRaised", timestamp: startedAt, name: each.requestId, input: each.response }];
  });
  // No timer fires early by the orchestrator's clock. A rewind's episode has had its time set already.
  const now = marker ? startedAt : arrivals.reduce(latestFiring, startedAt);
  const recorded = [...intake.recorded, ...answered.values()];
  const reports = intake.reports.filter((report) => isStillRunning(step, recalled, report));
  return { now, ...intake, ...recalled, arrivals, reports, recorded };
}

/** Locks granted for a request that the run has given up, or that another run made. */
export function isUnwantedGrant(message: Message, run?: OrchestrationRun): message is Grant {
  return message.kind === "response" && message.lockset !== undefined && run?.lock?.id !== message.requestId;
}

/** Gives what the last step kept if that will do, and otherwise rebuilds it. */
function recall(
  step: OrchestrationStep,
  intake: Intake,
  run: OrchestrationRun,
): Eventually<Recalled | NeedsHistory> {
  const need = pastNeeded(step, intake, run);
  const memory = step.history ? undefined : memoryOf(run, step.memory);
  if (need === "nothing" || (need === "code" ? memory?.code : memory)) return { run, memory };
  const history = run.opening ? [] : step.history;
  // A damaged history must not keep an instance from being terminated.
  if (!history) return { needsHistory: intake.termination ? "ifReadable" : "whole" };
  const restoring = need === "code" ? replay(step, run, history, step.program.compareCall) : undefined;
  return whenDone(restoring, (code) => ({ run, memory: remember(run, history, code) }));
}

/** Restores the code as it stands after the rewind. */
function rewind(
  step: OrchestrationStep,
  run: OrchestrationRun,
  timestamp: number,
): Eventually<Recalled | NeedsHistory> {
  const { history, claim } = step;
  if (!history) return { needsHistory: "whole" };
  return whenDone<Execution | undefined, Recalled>(replay(step, run, history), (failed) => {
    const data = failed?.planRewind(claim?.rewindReason);
    // A plan that was made without some of the events must not run any code.
    if (step.backlog?.hasMissed) return { run, memory: undefined };
    const marker = { type: "GenericEvent", timestamp, data } as const;
    const restoring = replay(step, run, [...history, { type: "OrchestratorStarted", timestamp }, marker]);
    return whenDone(restoring, (code) => ({ marker, ...rewound(step, run, history, code) }));
  });
}

function rewound(
  { instance }: OrchestrationStep,
  run: OrchestrationRun,
  history: readonly HistoryEvent[],
  code: Execution | undefined,
): Recalled {
  const memory = remember(run, history, code);
  // The code may have cancelled timers on its way to failing.
  const lost = [...(run.lost ?? []), ...toRanges(memory.open.timerIds())];
  const position = instance.ledger.run?.end?.position ?? -1;
  const end = history[position];
  const amended =
    end?.type === "ExecutionCompleted" ? { position, event: { ...end, rewound: true } } : undefined;
  return { run: { ...run, lost }, memory, amended };
}

function latestFiring(latest: number, arrival: Arrival): number {
  return arrival.type === "TimerFired" ? Math.max(latest, arrival.fireAt) : latest;
}
