import type { Settings } from "../../config/settings";
import {
  type Action,
  type ExecutionCompleted,
  type Failure,
  finalEnd,
  type HistoryEvent,
} from "../../model/history";
import { OpenTasks } from "../../model/open-tasks";
import { finished } from "../../model/paused";
import { restoreExecution } from "../../replay/execution";
import { NON_DETERMINISM } from "../../replay/mismatch";
import { unknownFunction } from "../../step/failures";
import { executionOptions } from "../../step/orchestration/memory";
import { versionMismatch } from "../../step/orchestration/versions";
import type { Program } from "../../worker/program";

const ENDINGS = { completed: "completion", cancelled: "cancellation", failed: "a timeout" } as const;

/** The code that instances are checked against. */
export interface CheckedApp {
  readonly program: Program;
  readonly settings: Settings;
}

/** Why the app cannot run an orchestration of this name and version at all, if it cannot. */
export function checkStart(
  { program, settings }: CheckedApp,
  name: string,
  version: string | undefined,
): Failure | undefined {
  if (!program.orchestrator(name)) return unknownFunction(name, "orchestrator");
  return versionMismatch(settings, version);
}

/** Replays one history, and gives the reason why it would not continue. Runs no activity and no entity. */
export async function checkHistory(
  app: CheckedApp,
  events: readonly HistoryEvent[],
): Promise<Failure | undefined> {
  const { program, settings } = app;
  const started = events.find((event) => event.type === "ExecutionStarted");
  if (!started)
    return {
      errorType: "IncompleteHistoryError",
      errorMessage: "The history has no ExecutionStarted event.",
    };
  const code = program.orchestrator(started.name);
  const refusal = checkStart(app, started.name, started.version);
  if (refusal || !code) return refusal;

  const end = finalEnd(events);
  const execution = await finished(
    restoreExecution(
      code,
      events.filter((event) => event !== end),
      executionOptions(settings),
    ),
  );
  const expected = end && expectedEnding(end, events);
  if (execution.replayFailure || (end && !expected)) return execution.replayFailure;
  // An episode in which nothing arrives shows where the code stands at the end of the history.
  const episode = await finished(execution.advance(events.at(-1)?.timestamp ?? started.timestamp, []));
  const { actions, ending } = episode;
  if (expected && ending?.kind === expected) return undefined;
  if (ending?.kind === "failed") return ending.failure;
  if (expected) {
    const instead = ending?.kind === "completed" ? "returns a result" : "goes on";
    const errorMessage = `The history ends in ${ENDINGS[expected]}, but the code ${instead}.`;
    return { errorType: NON_DETERMINISM, errorMessage };
  }
  const open = Array.from(new OpenTasks(events).tasks.keys(), (id) => execution.openAction(id) ?? []).flat();
  return [...open, ...actions]
    .map((action) => checkCallee(program, action))
    .find((failure) => failure !== undefined);
}

/** How the code must end. Undefined if the end was not its doing, or is a failure that a fix may have cured. */
function expectedEnding(
  { status, failure }: ExecutionCompleted,
  events: readonly HistoryEvent[],
): keyof typeof ENDINGS | undefined {
  if (status === "Completed") return "completed";
  // A delayed start that is cancelled ends in its first episode, and runs no code.
  if (status === "Canceled")
    return events.filter(({ type }) => type === "OrchestratorStarted").length > 1 ? "cancelled" : undefined;
  const isTimeUp = events.some((event) => event.type === "CancelRequested" && event.timeoutMs !== undefined);
  return isTimeUp && failure?.errorType === "TimeoutError" ? "failed" : undefined;
}

function checkCallee(program: Program, action: Action): Failure | undefined {
  if (action.type === "TaskScheduled" && !program.activity(action.name))
    return unknownFunction(action.name, "activity");
  if (action.type === "SubOrchestrationInstanceCreated" && !program.orchestrator(action.name)) {
    return unknownFunction(action.name, "orchestrator");
  }
  return undefined;
}
