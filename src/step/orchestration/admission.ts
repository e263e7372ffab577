import { childStartId, isSameCall } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import type { InstanceRecord, RunSummary } from "../../model/instance-record";
import type { Ledger } from "../../model/ledger";
import { isDuplicate } from "../../model/message-order";
import { type Message, reportsLoss } from "../../model/messages";
import type { Obstacle } from "../../model/obstacle";
import type { OrchestrationRun } from "../../model/run";
import type { CompareCall } from "../../replay/episode";
import { tasksUnder } from "../anchors";
import type { Inbound, Instance, Step } from "../step";
import { isTermination, type Termination } from "./intake";
import type { Memory } from "./memory";

// Whether this worker may take an orchestration's messages now. Loading asks too, to learn what it must read.

export type OrchestrationStep = Step<OrchestrationRun, Memory>;

/** With the pauses between deliveries, about five minutes. */
const DELIVERIES_TO_WAIT_FOR_A_START = 15;

/** Who has the instance's id, as far as one step's messages bear on it. Each call is some message's own `parent`. */
export interface Claims {
  /** A start or rewind that the history does not show yet. */
  readonly claim: InstanceRecord | undefined;
  /** The calls whose child cannot start, since another run has the id. */
  readonly refused: readonly ParentLink[];
  /** The calls whose child is to be terminated, and has not been heard of. */
  readonly unheardOf: readonly ParentLink[];
}

/** What was loaded for a step. Its `claim` is one that a message is for, and a start's has its input as text. */
export interface OrchestrationFacts extends Claims {
  readonly obstacle: Obstacle | undefined;
  readonly program: {
    orchestrator(name: string): ((df: object) => unknown) | undefined;
    readonly compareCall?: CompareCall;
  };
  /** The format and the app of a run that begins now. */
  readonly format: number;
  readonly app: string | undefined;
}

export function isKnownChild({ ledger, record }: Instance, parent: ParentLink): boolean {
  return (
    isSameCall(record?.parent, parent) ||
    isSameCall(ledger.run?.parent, parent) ||
    childStartId(parent) in ledger.order.received
  );
}

/** A child's start waits for a purge of its id to finish, and its termination waits for the start. */
export function isTooEarly(instance: Instance, claims: Claims, { messages, delivery }: Inbound): boolean {
  return messages.some((message) =>
    message.kind === "startChild"
      ? instance.record?.purging && !isKnownChild(instance, message.parent)
      : message.kind === "terminateChild" &&
        delivery.count < DELIVERIES_TO_WAIT_FOR_A_START &&
        claims.unheardOf.includes(message.parent),
  );
}

export function timelyMessages(instance: Instance, claims: Claims, inbound: readonly Inbound[]): Message[] {
  return inbound.flatMap((each) => (isTooEarly(instance, claims, each) ? [] : each.messages));
}

/** Whether `message` is a new one for the run that `subject` describes. */
export function isFor({ order }: Ledger, subject: RunSummary, message: Message): boolean {
  switch (message.kind) {
    case "start":
      return message.runId === subject.runId && message.rewinds === subject.rewinds;
    case "startChild":
    case "terminateChild":
      return isSameCall(subject.parent, message.parent);
    default:
      return "runId" in message && message.runId === subject.runId && !isDuplicate(order, message.stamp);
  }
}

/** A claim is taken up only with a message that is for it, which can then be the anchor. */
export function wantedClaim(
  instance: Instance,
  claims: Claims,
  inbound: readonly Inbound[],
): InstanceRecord | undefined {
  const { claim } = claims;
  const messages = claim ? timelyMessages(instance, claims, inbound) : [];
  return claim && messages.some((message) => isFor(instance.ledger, claim, message)) ? claim : undefined;
}

export function terminationOf(
  ledger: Ledger,
  subject: RunSummary,
  messages: readonly Message[],
): Termination | undefined {
  return messages.filter(isTermination).find((message) => isFor(ledger, subject, message));
}

/** One that has ended needs its code only to dispatch lost tasks again. */
export function runThatMayNeedItsCode(
  { run, ledger }: Instance<OrchestrationRun>,
  inbound: readonly Inbound[],
): OrchestrationRun | undefined {
  const recoversTasks = (message: Message): boolean =>
    message.kind === "nudge" &&
    (reportsLoss(message) || tasksUnder(ledger, [message.recovers ?? ""]).length > 0);
  return !run?.end || inbound.some(({ messages }) => messages.some(recoversTasks)) ? run : undefined;
}

/** A terminate runs no code, so no obstacle keeps a worker from applying it. */
export function gateOf(
  instance: Instance,
  facts: OrchestrationFacts,
  inbound: readonly Inbound[],
): "open" | "onlyToTerminate" | "closed" {
  const subject = facts.claim ?? instance.run;
  if (!facts.obstacle || !subject) return "open";
  const messages = timelyMessages(instance, facts, inbound);
  return terminationOf(instance.ledger, subject, messages) ? "onlyToTerminate" : "closed";
}
