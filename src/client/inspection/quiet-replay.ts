import { finalEnd, type HistoryEvent } from "../../model/history";
import type { RunSummary } from "../../model/instance-record";
import { finished } from "../../model/paused";
import { NOT_DURABLE } from "../../replay/async/async-driver";
import { quote } from "../../replay/descriptions";
import type { CompareCall, Execution } from "../../replay/episode";
import { restoreExecution } from "../../replay/execution";
import { executionOptions } from "../../step/orchestration/memory";
import { versionMismatch } from "../../step/orchestration/versions";
import type { Hub } from "../../store/hub";

/** The app's functions, for a client that knows them. */
export interface KnownFunctions {
  orchestrator(name: string): ((df: object) => unknown) | undefined;
  entity(name: string): unknown;
}

/** Replays only to learn from the code. It logs nothing, sends nothing, and goes no further than `history`. */
export function replayQuietly(
  { settings }: Hub,
  code: (df: object) => unknown,
  history: readonly HistoryEvent[],
  compareCall?: CompareCall,
): Promise<Execution> {
  const options = { ...executionOptions(settings), isInspection: true, compareCall };
  return finished(restoreExecution(code, history, options));
}

/** The code that a worker here would run, or a sentence on why there is none to replay. */
export function codeToReplay(
  { settings, catalogue }: Hub,
  functions: KnownFunctions | undefined,
  { name, version, app }: RunSummary,
  history: readonly HistoryEvent[],
): ((df: object) => unknown) | string {
  const ownApp = catalogue.own?.app;
  if (!functions || (app !== undefined && ownApp !== undefined && app !== ownApp))
    return "The instance belongs to another app, which has its code.";
  const code = functions.orchestrator(name);
  if (!code) return `This app has no orchestrator named ${quote(name)}.`;
  if (finalEnd(history)?.failure?.errorType === NOT_DURABLE.errorType)
    return "The code awaited something that is not durable, which a replay would do again.";
  return versionMismatch(settings, version)?.errorMessage ?? code;
}

/** Undefined if the whole history was replayed. */
export function replayProblem(execution: Execution): string | undefined {
  const { replayFailure } = execution;
  if (!replayFailure) return undefined;
  return execution.inspect().findings?.mismatch ?? `The replay failed: ${replayFailure.errorMessage}`;
}
