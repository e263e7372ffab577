import { childStartId, isSameCall } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import type { RunSummary } from "../../model/instance-record";
import type { Ledger } from "../../model/ledger";
import { isDuplicate } from "../../model/message-order";
import { isStopOfChild, type Message, reportsLoss } from "../../model/messages";
import type { OrchestrationRun } from "../../model/orchestration-run";
import { tasksUnder } from "../anchors";
import type { Inbound, Instance } from "../step";
import type { Claims, OrchestrationFacts, OrchestrationStep, Termination } from "./stages";

// Whether this worker may take an orchestration's messages now. Loading asks too, to learn what it must read.

/** With the pauses between deliveries, about five minutes. */
const DELIVERIES_TO_WAIT_FOR_A_START = 15;

/** As much of a step as is known while it is being loaded. */
type Loading = Pick<OrchestrationStep, "instance" | "inbound" | "isSlotResting"> & Claims;

export function isTermination(message: Message): message is Termination {
  return message.kind === "terminate" || message.kind === "terminateChild";
}

export function isKnownChild({ ledger, record }: Instance, parent: ParentLink): boolean {
  const isLatest = isSameCall(record?.parent, parent) || isSameCall(ledger.run?.parent, parent);
  return isLatest || childStartId(parent) in ledger.order.received;
}

/** A child's start waits for a purge of its id to finish, and its termination or cancellation waits for the start. */
export function isTooEarly(
  { instance, unheardOf, isSlotResting }: Loading,
  { messages, delivery }: Inbound,
): boolean {
  if (isSlotResting && messages.some(({ kind }) => kind === "admit")) return true;
  const mayWait = delivery.count < DELIVERIES_TO_WAIT_FOR_A_START;
  return messages.some((message) =>
    message.kind === "startChild"
      ? instance.record?.purging && !isKnownChild(instance, message.parent)
      : isStopOfChild(message) && mayWait && unheardOf.some((call) => isSameCall(call, message.parent)),
  );
}

export function timelyMessages(step: Loading): Message[] {
  return step.inbound.flatMap((each) => (isTooEarly(step, each) ? [] : each.messages));
}

/** Whether `message` is a new one for the run that `subject` describes. */
export function isFor({ order }: Ledger, subject: RunSummary, message: Message): boolean {
  switch (message.kind) {
    case "start":
      return message.runId === subject.runId && message.rewinds === subject.rewinds;
    case "startChild":
    case "terminateChild":
    case "cancelChild":
      return isSameCall(subject.parent, message.parent);
    default:
      return "runId" in message && message.runId === subject.runId && !isDuplicate(order, message.stamp);
  }
}

export function messagesFor(step: Loading, subject: RunSummary): Message[] {
  return timelyMessages(step).filter((message) => isFor(step.instance.ledger, subject, message));
}

/** A claim for the run that the ledger has is a rewind. */
export function beginningOf({ instance, claim }: Loading): "start" | "rewind" | undefined {
  return claim && (claim.runId === instance.ledger.run?.runId ? "rewind" : "start");
}

/** One that has ended needs its code only to dispatch lost tasks again. */
export function runThatMayNeedItsCode({
  instance: { run, ledger },
  inbound,
}: Loading): OrchestrationRun | undefined {
  const recoversTasks = (message: Message): boolean =>
    message.kind === "nudge" &&
    (reportsLoss(message) || tasksUnder(ledger, [message.recovers ?? ""]).length > 0);
  return !run?.end || inbound.some(({ messages }) => messages.some(recoversTasks)) ? run : undefined;
}

/** A terminate runs no code, so no obstacle keeps a worker from applying it. */
export function gateOf(step: Loading & OrchestrationFacts): "open" | "onlyToTerminate" | "closed" {
  const subject = step.claim ?? step.instance.run;
  if (!step.obstacle || !subject) return "open";
  return messagesFor(step, subject).some(isTermination) ? "onlyToTerminate" : "closed";
}

export function reachesChildren(termination: Termination): boolean {
  return termination.kind === "terminateChild" || termination.recursive === true;
}
