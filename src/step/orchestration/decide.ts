import type { Message } from "../../model/messages";
import type { OrchestrationRun } from "../../model/run";
import { type Change, type Decision, type Instance, type NeedsHistory, orderFor } from "../step";
import {
  gateOf,
  isTooEarly,
  type OrchestrationFacts,
  type OrchestrationStep,
  timelyMessages,
} from "./admission";
import { returnLocks } from "./effects";
import { takeIn } from "./intake";
import { awaits, isOpen, type Memory, memoryOf } from "./memory";
import { play, withLostTasks } from "./play";
import { applyClaims } from "./start";
import { isUnwantedGrant, prepareTurn } from "./turn";

/** Says what an orchestration's messages lead to: a new run, a rewind, an episode, or nothing. */
export function decideOrchestration(
  step: OrchestrationStep,
  facts: OrchestrationFacts,
): Decision<OrchestrationRun, Memory> | NeedsHistory {
  const { instance, inbound, chain, settings, system } = step;
  const gate = gateOf(instance, facts, inbound);
  if (gate === "closed")
    return { dispositionOf: () => "forAnotherWorker", obstacle: facts.obstacle, memory: step.memory };

  const messages = [...(chain?.outcomes ?? []), ...timelyMessages(instance, facts, inbound)];
  const order = orderFor(step);
  const start = applyClaims(step, facts, order, messages);
  // The messages ahead of a terminate are waiting for another worker, so it does not wait for them.
  const windowMs = gate === "onlyToTerminate" ? 0 : settings.entityMessageReorderWindowMs;
  const intake = takeIn(step, start, order, messages, windowMs);
  const { run, recoveredAnchors } = intake;
  const willCommit = intake.recorded.length > 0 || (chain !== undefined && hasYetToBegin(instance));
  const turn = run && prepareTurn(step, facts, start, { ...intake, run }, willCommit);
  if (turn && "needsHistory" in turn) return turn;

  const recorded = new Set([...intake.recorded, ...(turn?.recorded ?? [])]);
  const decision: Decision<OrchestrationRun, Memory> = {
    dispositionOf(each) {
      if (isTooEarly(instance, facts, each)) return "tooEarly";
      return each.messages.some((message) => recorded.has(message)) ? "recorded" : "unwanted";
    },
    memory: turn?.memory,
    sendFirst: messages.flatMap((message) =>
      message.kind === "response" && isUnwantedGrant(message, run)
        ? returnLocks(system, message.requestId, message.lockset ?? [])
        : [],
    ),
  };
  if (!willCommit && recorded.size === 0) return decision;
  if (!turn) {
    const change = {
      run,
      order,
      recoveredAnchors,
      events: [],
      outbound: start.outbound,
      mayBeOpen: () => true,
    };
    return { ...decision, change };
  }

  const position = turn.run.opening ? 0 : instance.historyLength;
  const scene = { step, order, position, now: turn.now, format: facts.format };
  const outcome = play(scene, start, intake, turn);
  if ("needsHistory" in outcome) return outcome;
  const { memory } = outcome;
  for (const event of outcome.progress.events) memory?.open.note(event);
  const progress = withLostTasks(instance, outcome.progress, memory);
  const change: Change<OrchestrationRun> = {
    ...progress,
    ...(start.beginning?.kind === "start" && { restart: true, earlierTasks: start.beginning.earlierTasks }),
    events:
      progress.events.length > 0
        ? [...progress.events, { type: "OrchestratorCompleted", timestamp: turn.now }]
        : [],
    amended: progress.restart ? undefined : turn.rewind?.amended,
    outbound: [...start.outbound, ...progress.outbound],
    order,
    recoveredAnchors,
    mayBeOpen: (taskId) => !memory || isOpen(memory, progress.run, taskId),
  };
  const keepsCode = !progress.run.end && settings.extendedSessionsEnabled;
  const kept = memoryOf(progress.run, memory);
  return { ...decision, change, memory: kept && !keepsCode ? { ...kept, code: undefined } : kept };
}

/** After `continueAsNew`, the next execution begins without any message. */
export function hasYetToBegin({ run }: Instance<OrchestrationRun>): boolean {
  return run?.opening !== undefined && run.opening.notBefore === undefined;
}

/** Whether it is safe to act on `message` with the instance as it was last read. */
export function expects({ run }: Instance, kept: Memory | undefined, message: Message): boolean {
  if (!run || run.end) return false;
  const memory = memoryOf(run, kept);
  if (message.kind === "outcome" || message.kind === "response")
    return !!memory && awaits(memory, run, message);
  return (
    message.kind === "nudge" || ("stamp" in message && "runId" in message && message.runId === run.runId)
  );
}
