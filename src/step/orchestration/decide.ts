import type { Message } from "../../model/messages";
import { type Eventually, whenDone } from "../../model/paused";
import type { Inbound, Instance, NeedsHistory } from "../step";
import { gateOf, isTooEarly, timelyMessages } from "./admission";
import { returnLocks } from "./effects";
import { withCheckedChildren, withCheckedInputs } from "./inputs";
import { hasNews, takeIn } from "./intake";
import { unwantedPermits } from "./limits";
import { awaits, isOpen } from "./memory";
import { play } from "./play";
import type { Intake, Memory, OrchestrationDecision, OrchestrationStep, Progress, Turn } from "./stages";
import { applyClaims } from "./start";
import { withStream } from "./stream";
import { isUnwantedGrant, prepareTurn } from "./turn";
import { withNewUpdates, withReplies } from "./updates";

export type Decided = OrchestrationDecision | NeedsHistory;

/** Says what an orchestration's messages lead to: a new run, a rewind, an episode, or nothing. */
export function decideOrchestration(step: OrchestrationStep): Eventually<Decided> {
  const { chain, obstacle, settings } = step;
  const gate = gateOf(step);
  if (gate === "closed") return { dispositionOf: () => "forAnotherWorker", obstacle, memory: step.memory };

  const messages = [...(chain?.outcomes ?? []), ...timelyMessages(step)];
  // The messages ahead of a terminate are waiting for another worker, so it does not wait for them.
  const windowMs = gate === "onlyToTerminate" ? 0 : settings.entityMessageReorderWindowMs;
  const intake = takeIn(step, applyClaims(step, messages), messages, windowMs);
  return whenDone(withCheckedInputs(step, withNewUpdates(step, intake)), (checked) =>
    decideIntake(step, messages, checked),
  );
}

function decideIntake(
  step: OrchestrationStep,
  messages: readonly Message[],
  intake: Intake,
): Eventually<Decided> {
  return whenDone<Turn | NeedsHistory | undefined, Decided>(
    intake.run && prepareTurn(step, intake, intake.run),
    (turn) => (turn && "needsHistory" in turn ? turn : decideTurn(step, messages, intake, turn)),
  );
}

/** There is no `turn` if no run has the id. */
function decideTurn(
  step: OrchestrationStep,
  messages: readonly Message[],
  intake: Intake,
  turn: Turn | undefined,
): Eventually<Decided> {
  const { settings, system } = step;
  const recorded = new Set((turn ?? intake).recorded);
  const dispositionOf = (inbound: Inbound): "tooEarly" | "recorded" | "unwanted" => {
    if (isTooEarly(step, inbound)) return "tooEarly";
    return inbound.messages.some((message) => recorded.has(message)) ? "recorded" : "unwanted";
  };
  const sendFirst = messages
    .filter((message) => isUnwantedGrant(message, intake.run))
    .flatMap(({ requestId, lockset }) => returnLocks(system, requestId, lockset))
    .concat(unwantedPermits(messages, recorded, intake.run));
  if (!hasNews(step, turn ?? intake)) return { dispositionOf, sendFirst, memory: turn?.memory };
  if (!turn) return { dispositionOf, sendFirst, memory: undefined, change: intake };

  const played = whenDone<Progress | NeedsHistory, Progress | NeedsHistory>(play(step, turn), (change) =>
    "needsHistory" in change
      ? change
      : withCheckedChildren(step, withStream(step, turn, withReplies(step, change))),
  );
  return whenDone(played, (change): Decided => {
    if ("needsHistory" in change) return change;
    const { run, memory } = change;
    const isClosed = (taskId: number): boolean => memory !== undefined && !isOpen(memory, run, taskId);
    const kept =
      memory && (run.end || !settings.extendedSessionsEnabled) ? { ...memory, code: undefined } : memory;
    return { dispositionOf, sendFirst, memory: kept, change, isClosed };
  });
}

/** Whether it is safe to act on `message` with the instance as it was last read. */
export function expects({ run }: Instance, memory: Memory | undefined, message: Message): boolean {
  if (!run || run.end) return false;
  if (message.kind === "outcome" || message.kind === "response") return awaits(memory, run, message);
  return (
    message.kind === "nudge" || ("stamp" in message && "runId" in message && message.runId === run.runId)
  );
}
