import { isSameCall } from "../../model/claims";
import type { Arrival } from "../../model/history";
import { admit, isDuplicate, type MessageOrder, takeEarly } from "../../model/message-order";
import { type Message, type MessageOf, reportsLoss, type Stamp } from "../../model/messages";
import { isRecording, type OrchestrationRun, type Run } from "../../model/run";
import { tasksUnder } from "../anchors";
import type { Instance } from "../step";
import type { OrchestrationStep } from "./admission";
import type { Start } from "./start";

const LOST_MESSAGE = "possibly a message that was deleted from storage";

export type Termination = MessageOf<"terminate" | "terminateChild">;

/** What one step's messages come to, once duplicates are dropped and each sender's are in order. */
export interface Intake {
  /** With its suspension, resumption and lost tasks. */
  readonly run: OrchestrationRun | undefined;
  /** Outcomes and responses keep their places here as messages, since only the history can tell which are new. */
  readonly arrivals: readonly (Arrival | MessageOf<"outcome" | "response">)[];
  readonly recorded: readonly Message[];
  readonly termination: Termination | undefined;
  readonly isNudged: boolean;
  readonly recoveredAnchors: readonly string[];
}

/** An early message that has waited `windowMs` is taken without its predecessor. */
export function takeIn(
  { instance }: OrchestrationStep,
  start: Start,
  order: MessageOrder,
  messages: readonly Message[],
  windowMs: number,
): Intake {
  const isWanted = (message: Message): boolean => wants(instance, start.run, message);
  const recorded = [...start.recorded];
  const ready = messages.flatMap((message): Message[] => {
    if (message.kind === "outcome" || message.kind === "response") return [message];
    if (!isWanted(message) || ("stamp" in message && isDuplicate(order, message.stamp))) return [];
    recorded.push(message);
    return "stamp" in message ? admit(order, message) : [message];
  });
  const overdue = recorded.length > 0 ? takeEarly(order, windowMs) : [];

  let { run } = start;
  let termination: Termination | undefined;
  const arrivals: Intake["arrivals"][number][] = [];
  const nudges: MessageOf<"nudge">[] = [];
  for (const message of [...ready, ...overdue]) {
    if (message.kind === "nudge") nudges.push(message);
    else if (!run || termination) continue;
    else if (message.kind === "outcome" || message.kind === "response") arrivals.push(message);
    else if (!isWanted(message)) continue;
    else if (message.kind === "event") arrivals.push(eventRaised(message));
    else if (run.end) continue;
    else if (isTermination(message)) termination = message;
    else if (message.kind === (run.status === "Suspended" ? "resume" : "suspend")) {
      const { kind, reason, stamp } = message;
      const type = kind === "suspend" ? "ExecutionSuspended" : "ExecutionResumed";
      arrivals.push({ type, timestamp: timeOf(stamp), reason });
      run = {
        ...run,
        status: kind === "suspend" ? "Suspended" : run.opening ? "Pending" : "Running",
        output: reason,
      };
    }
  }

  const recoveredAnchors = [...new Set(nudges.flatMap(({ recovers }) => recovers ?? []))];
  // An earlier run's tasks end with it.
  const lost = start.beginning?.kind === "start" ? [] : tasksUnder(instance.ledger, recoveredAnchors);
  if (run && lost.length > 0) run = { ...run, lost: [...(run.lost ?? []), ...lost] };
  if (run && nudges.some(reportsLoss)) run = withEverythingLost(run);
  return { run, arrivals, recorded, termination, isNudged: nudges.length > 0, recoveredAnchors };
}

export function isTermination(message: Message): message is Termination {
  return message.kind === "terminate" || message.kind === "terminateChild";
}

export function reachesChildren(termination: Termination): boolean {
  return termination.kind === "terminateChild" || termination.recursive === true;
}

function wants({ hasHistory, record }: Instance, run: Run | undefined, message: Message): boolean {
  if (message.kind === "nudge") return hasHistory && !record?.purging;
  if (message.kind === "terminateChild") return !run?.end && isSameCall(run?.parent, message.parent);
  return "stamp" in message && "runId" in message && run?.runId === message.runId && isRecording(run);
}

function eventRaised({ name, input, stamp }: MessageOf<"event">): Arrival {
  return { type: "EventRaised", timestamp: timeOf(stamp), name, input };
}

function timeOf({ seq }: Stamp): number {
  return Math.floor(seq / 1000);
}

function withEverythingLost(run: OrchestrationRun): OrchestrationRun {
  if (!isRecording(run) || run.opening) return run;
  // Events, and answers from children and entities, cannot be asked for again.
  const isToBeShown = !run.end && !run.waitingFor.includes(LOST_MESSAGE);
  const waitingFor = isToBeShown ? [...run.waitingFor, LOST_MESSAGE] : run.waitingFor;
  return { ...run, lost: [[0, run.actionCount - 1]], waitingFor };
}
