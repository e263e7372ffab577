import type { Arrival, TaskScheduled } from "../../model/history";
import { activityWaiterId, type Limit, rateAmong, runWaiterId } from "../../model/limits";
import type { Message, MessageOf, Outbound } from "../../model/messages";
import { type OrchestrationRun, waitsForPermit } from "../../model/orchestration-run";
import type { Permit } from "../../model/work-item";
import { orderedStamp } from "../outbound";
import { asAsker, ask, giveBack, limitsOn, withdraw } from "../permits";
import type { Inbound, Step, Task } from "../step";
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
  if (admission?.state === "waiting" && turn.hasLostMessages)
    return asking(step, turn, admission.limits, true);
  const isDue =
    opening && run.executionId === run.runId && (opening.notBefore ?? 0) <= step.system.clock.now();
  if (admission || !(marker || (isDue && !opening.checked?.refusal))) return turn;

  const start = opening ?? step.history?.find((event) => event.type === "ExecutionStarted");
  const limits = limitsOn(step.program.limits, { name: run.name, input: start?.input });
  if (!limits) return turn;
  if ("errorType" in limits) return { ...turn, run: { ...run, poisoned: limits } };
  const pause: Arrival = { type: "ExecutionSuspended", timestamp: turn.now, reason: WAIT_AFTER_REWIND };
  return asking(step, marker ? { ...turn, arrivals: [pause, ...turn.arrivals] } : turn, limits);
}

function asking(step: Step, turn: Turn, limits: readonly Limit[], afterLoss?: true): Turn {
  const { run, outbound } = turn;
  const asker = {
    id: runWaiterId(run),
    instanceId: step.instance.instanceId,
    runId: run.runId,
    permits: [],
    afterLoss,
  };
  const asks = ask(asker, limits, (to) => orderedStamp(step, to));
  return {
    ...turn,
    run: { ...run, admission: { state: "waiting", limits } },
    outbound: [...outbound, ...asks],
  };
}

export function admits(message: Message, run: OrchestrationRun | undefined): message is MessageOf<"admit"> {
  return (
    message.kind === "admit" &&
    run !== undefined &&
    waitsForPermit(run) &&
    message.waiterId === runWaiterId(run)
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
  const resumes = !run.opening && run.status !== "Suspended";
  return {
    run: { ...run, admission: { state: "admitted", permits: permits.filter((each) => each !== rate) } },
    arrivals: resumes ? [{ type: "ExecutionResumed", timestamp: now }] : [],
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
  return withdraw(runWaiterId(run), admission.limits, (to) => orderedStamp(step, to));
}

export function withLineReport(
  run: OrchestrationRun,
  { line, change }: MessageOf<"inLine">,
): OrchestrationRun {
  const counts = Object.entries({ ...run.inLine, [line]: (run.inLine?.[line] ?? 0) + change });
  const standing = counts.filter(([, count]) => count !== 0);
  return { ...run, inLine: standing.length > 0 ? Object.fromEntries(standing) : undefined };
}
