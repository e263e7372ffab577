import type { AnyRun } from "../model/run";
import type { Step } from "./step";

/** For the kinds of instance that need no claim, and begin with their first message. */
export function unclaimedRun({ instance, system: { clock, random } }: Step): AnyRun {
  const runId = random.id();
  return {
    runId,
    executionId: runId,
    generation: 0,
    rewinds: 0,
    name: instance.instanceId,
    status: "Running",
    waitingFor: [],
    createdAt: clock.now(),
    updatedAt: clock.now(),
    actionCount: 0,
  };
}
