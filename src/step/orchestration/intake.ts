import { isSameCall } from "../../model/claims";
import type { Arrival } from "../../model/history";
import { admit, isDuplicate, takeEarly } from "../../model/message-order";
import { isStopOfChild, type Message, type MessageOf, reportsLoss } from "../../model/messages";
import { type OrchestrationRun, waitsForPermit } from "../../model/orchestration-run";
import { isRecording, type Run } from "../../model/run";
import { tasksUnder } from "../anchors";
import type { Instance } from "../step";
import { isTermination } from "./admission";
import { admits, admitted, withLineReport } from "./limits";
import type { Claimed, Intake, OrchestrationStep, Termination } from "./stages";

const LOST_MESSAGE = "possibly a message that was deleted from storage";

/** An early message that has waited `windowMs` is taken without its predecessor. */
export function takeIn(
  step: OrchestrationStep,
  claimed: Claimed,
  messages: readonly Message[],
  windowMs: number,
): Intake {
  const { instance, order } = step;
  const recorded = [...claimed.recorded];
  let admission: MessageOf<"admit"> | undefined;
  const ready = messages.flatMap((message): Message[] => {
    if (message.kind === "outcome" || message.kind === "response") return [message];
    if (admits(message, claimed.run) && !admission) recorded.push((admission = message));
    if (!wants(instance, claimed.run, message)) return [];
    if ("stamp" in message && isDuplicate(order, message.stamp)) return [];
    recorded.push(message);
    return "stamp" in message ? admit(order, message) : [message];
  });
  const overdue = recorded.length > 0 ? takeEarly(order, windowMs) : [];

  const poison = step.accusation?.poison;
  const entered = admission && claimed.run && admitted(claimed.run, admission, step.system.clock.now());
  let run = entered?.run ?? claimed.run;
  if (run && poison) run = { ...run, poisoned: poison };
  let termination: Termination | undefined;
  const arrivals: Intake["arrivals"][number][] = entered?.arrivals ?? [];
  const nudges: MessageOf<"nudge">[] = [];
  const reports: MessageOf<"progress">[] = [];
  for (const message of [...ready, ...overdue]) {
    if (message.kind === "nudge") nudges.push(message);
    else if (!run || termination) continue;
    else if (message.kind === "outcome" || message.kind === "response") arrivals.push(message);
    else if (!wants(instance, run, message)) continue;
    else if (message.kind === "event") arrivals.push(arrivalOf(message));
    else if (message.kind === "inLine") run = withLineReport(run, message);
    else if (message.kind === "progress") {
      const { executionId, outcome } = message;
      reports.push(message);
      if (outcome) arrivals.push({ kind: "outcome", executionId, outcome });
    } else if (run.end) continue;
    else if (message.kind === "update" || message.kind === "callback") {
      if (message.rewinds === run.rewinds) arrivals.push(updateOf(message));
    } else if (isTermination(message)) termination = message;
    else if (message.kind === "cancel" || message.kind === "cancelChild") {
      if (run.cancelledBy) continue;
      const timeoutMs = message.kind === "cancel" ? message.timeoutMs : undefined;
      arrivals.push({
        type: "CancelRequested",
        timestamp: step.system.clock.now(),
        reason: message.reason,
        timeoutMs,
      });
      run = { ...run, cancelledBy: timeoutMs === undefined ? "request" : "deadline" };
    } else if (message.kind === (run.status === "Suspended" ? "resume" : "suspend")) {
      // A rewound run is resumed by its permit.
      if (message.kind === "suspend" || run.opening || !waitsForPermit(run))
        arrivals.push(arrivalOf(message));
      const resumed = run.opening ? "Pending" : "Running";
      run = { ...run, status: message.kind === "suspend" ? "Suspended" : resumed, output: message.reason };
    }
  }

  const recoveredAnchors = [...new Set(nudges.flatMap(({ recovers }) => recovers ?? []))];
  // An earlier run's tasks end with it.
  const lost = claimed.earlierTasks ? [] : tasksUnder(instance.ledger, recoveredAnchors);
  if (run && lost.length > 0) run = { ...run, lost: [...(run.lost ?? []), ...lost] };
  for (const { fails } of nudges)
    if (fails && run?.executionId === fails.executionId && !run.end)
      run = { ...run, poisoned: fails.failure };
  const hasLostMessages = nudges.some(reportsLoss);
  if (run && hasLostMessages) run = withEverythingLost(run);
  const isNudged = nudges.length > 0;
  const outbound = entered ? [...claimed.outbound, ...entered.outbound] : claimed.outbound;
  return {
    hasLostMessages,
    recoveredAnchors,
    arrivals,
    reports,
    termination,
    isNudged,
    ...claimed,
    run,
    recorded,
    outbound,
  };
}

/** After `continueAsNew`, the next execution begins without any message. */
export function hasYetToBegin({ run }: Instance<OrchestrationRun>): boolean {
  return run?.opening !== undefined && run.opening.notBefore === undefined && !waitsForPermit(run);
}

/** Whether there is anything to commit. */
export function hasNews({ instance, chain }: OrchestrationStep, { recorded }: Claimed): boolean {
  return recorded.length > 0 || (chain !== undefined && hasYetToBegin(instance));
}

function wants({ hasHistory, record }: Instance, run: Run | undefined, message: Message): boolean {
  // A1. One that comes with the start is marked too, or a stalled worker would find it new after it has been deleted.
  if (message.kind === "nudge") return (hasHistory || run !== undefined) && !record?.purging;
  if (isStopOfChild(message)) return !run?.end && isSameCall(run?.parent, message.parent);
  return "stamp" in message && "runId" in message && run?.runId === message.runId && isRecording(run);
}

function arrivalOf(message: MessageOf<"event" | "suspend" | "resume" | "terminate">): Arrival {
  const timestamp = Math.floor(message.stamp.seq / 1000);
  if (message.kind === "event")
    return { type: "EventRaised", timestamp, name: message.name, input: message.input };
  const type = message.kind === "suspend" ? "ExecutionSuspended" : "ExecutionResumed";
  return { type, timestamp, reason: message.reason };
}

function updateOf({ kind, stamp, updateId, name, input }: MessageOf<"update" | "callback">): Arrival {
  const type = kind === "update" ? "UpdateReceived" : "CallbackReceived";
  return { type, timestamp: Math.floor(stamp.seq / 1000), updateId, name, input };
}

function withEverythingLost(run: OrchestrationRun): OrchestrationRun {
  if (!isRecording(run) || run.opening) return run;
  // Events, and answers from children and entities, cannot be asked for again.
  const isToBeShown = !run.end && !run.waitingFor.includes(LOST_MESSAGE);
  const waitingFor = isToBeShown ? [...run.waitingFor, LOST_MESSAGE] : run.waitingFor;
  return { ...run, lost: [[0, run.actionCount - 1]], waitingFor };
}
