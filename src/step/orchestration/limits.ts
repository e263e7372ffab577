import type { Arrival, TaskScheduled } from "../../model/history";
import { activityWaiterId, type Admission, rateAmong } from "../../model/limits";
import type { Message, MessageOf, Outbound, Stamp } from "../../model/messages";
import { type OrchestrationRun, waitsForPermit } from "../../model/orchestration-run";
import type { Permit } from "../../model/work-item";
import { orderedStamp } from "../outbound";
import { asAsker, ask, giveBack, limitsOn, withdraw } from "../permits";
import { type Inbound, lastCommit, type Step, type Task } from "../step";
import type { OrchestrationStep, Turn } from "./stages";

// How a run and its activities ask their limits for permits, and how the run gives its own back.

const WAIT_AFTER_REWIND = "It waits for a permit.";

/** Sends the activities that have limits to those, and not to the chain. */
export function throughLimits(
  step: OrchestrationStep,
  all: readonly Task[],
  afterLoss?: true,
): { tasks: readonly Task[]; asks: Outbound[] } {
  const asks: Outbound[] = [];
  const tasks = all.flatMap((task): Task | [] => {
    if (task.kind !== "activity" || task.isCancelled) return task;
    const limits = limitsOn(step.program.limits, task.item);
    // The reader of the work-item queue fails the task.
    if (limits && "errorType" in limits) return { ...task, viaQueue: true };
    if (!limits) return task;
    asks.push(...ask({ afterLoss, ...asAsker(task.item) }, limits, (to) => orderedStamp(step, to)));
    return [];
  });
  return { tasks, asks };
}

/** One that this misses, since a deploy has changed its key, is dropped when its turn comes. */
export function withdrawActivities(
  step: OrchestrationStep,
  { executionId }: OrchestrationRun,
  cancelled: readonly TaskScheduled[],
): Outbound[] {
  return cancelled.flatMap((action) => {
    const limits = limitsOn(step.program.limits, action);
    if (!limits || "errorType" in limits) return [];
    return withdraw(activityWaiterId({ executionId, taskId: action.id }), limits, (to) =>
      orderedStamp(step, to),
    );
  });
}

/**
 * Has a run that is about to begin, or to be rewound, ask its limits first. A rewound one is suspended meanwhile, as
 * far as its history knows. It keeps its permit through `continueAsNew`.
 */
export function askingLimits(step: OrchestrationStep, turn: Turn): Turn {
  const { run, marker, termination } = turn;
  const { opening, admission } = run;
  if (termination || run.poisoned) return turn;
  if (admission?.state === "waiting") return standingInLine(step, turn, admission);
  const isDue =
    opening && run.executionId === run.runId && (opening.notBefore ?? 0) <= step.system.clock.now();
  if (admission || !(marker || (isDue && !opening.checked?.refusal))) return turn;

  const start = opening ?? step.history?.find((event) => event.type === "ExecutionStarted");
  const limits = limitsOn(step.program.limits, { name: run.name, input: start?.input });
  if (!limits) return turn;
  if ("errorType" in limits) return { ...turn, run: { ...run, poisoned: limits } };
  const pause: Arrival = { type: "ExecutionSuspended", timestamp: turn.now, reason: WAIT_AFTER_REWIND };
  const paused = marker ? { ...turn, arrivals: [pause, ...turn.arrivals] } : turn;
  return standingInLine(step, paused, { state: "waiting", limits });
}

/** A suspended run leaves the line, since its work would begin only at its resume, whatever the limit then. */
function standingInLine(step: Step, turn: Turn, before: Admission & { state: "waiting" }): Turn {
  const { run, hasLostMessages } = turn;
  const { instanceId } = step.instance;
  const stampFor = (to: string): Stamp => orderedStamp(step, to);
  const changed = (waiterId: string | undefined, sent: readonly Outbound[]): Turn => ({
    ...turn,
    run: { ...run, admission: { ...before, waiterId } },
    outbound: [...turn.outbound, ...sent],
  });
  if (run.status === "Suspended") return changed(undefined, leaveLimits(step, run));
  if (before.waiterId !== undefined && !hasLostMessages) return turn;
  // A new one for each wait, or a second copy of a permit that has been given back would pass for a new permit.
  const id = before.waiterId ?? `${run.runId}+${lastCommit(step.instance)}`;
  const asker = { id, instanceId, runId: run.runId, permits: [], afterLoss: hasLostMessages || undefined };
  return changed(id, ask(asker, before.limits, stampFor));
}

export function admits(message: Message, run: OrchestrationRun | undefined): message is MessageOf<"admit"> {
  const { admission } = run ?? {};
  return (
    message.kind === "admit" && admission?.state === "waiting" && message.waiterId === admission.waiterId
  );
}

export function rateToBeginUnder(
  run: OrchestrationRun,
  inbound: readonly Inbound[],
): Required<Permit> | undefined {
  if (!waitsForPermit(run)) return undefined;
  const admission = inbound.flatMap(({ messages }) => messages).find((message) => admits(message, run));
  return admission && rateAmong(admission.permits);
}

/** The run as it is once it may begin, with what that adds to its history and its outbox. */
export function admitted(
  run: OrchestrationRun,
  { permits }: MessageOf<"admit">,
  now: number,
): { run: OrchestrationRun; arrivals: Arrival[]; outbound: Outbound[] } {
  const rate = rateAmong(permits);
  return {
    run: { ...run, admission: { state: "admitted", permits: permits.filter((each) => each !== rate) } },
    arrivals: run.opening ? [] : [{ type: "ExecutionResumed", timestamp: now }],
    outbound: rate ? giveBack([rate], now) : [],
  };
}

/** Gives back permits that came for a run which has ended or been replaced, or which has others. */
export function unwantedPermits(
  messages: readonly Message[],
  recorded: ReadonlySet<Message>,
  run: OrchestrationRun | undefined,
): Outbound[] {
  const held = run?.admission?.state === "admitted" ? run.admission.permits : [];
  return messages.flatMap((message) => {
    if (message.kind !== "admit" || recorded.has(message)) return [];
    const isTaken = message.permits.some((one) =>
      held.some(({ from, serial }) => from === one.from && serial === one.serial),
    );
    return isTaken ? [] : giveBack(message.permits);
  });
}

export function leaveLimits(step: Step, run: OrchestrationRun): Outbound[] {
  const { admission } = run;
  if (admission?.state !== "waiting") return giveBack(admission?.permits ?? []);
  const { waiterId, limits } = admission;
  return waiterId === undefined ? [] : withdraw(waiterId, limits, (to) => orderedStamp(step, to));
}

export function withLineReport(
  run: OrchestrationRun,
  { line, change }: MessageOf<"inLine">,
): OrchestrationRun {
  const counts = Object.entries({ ...run.inLine, [line]: (run.inLine?.[line] ?? 0) + change });
  const standing = counts.filter(([, count]) => count !== 0);
  return { ...run, inLine: standing.length > 0 ? Object.fromEntries(standing) : undefined };
}
