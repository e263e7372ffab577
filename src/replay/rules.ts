import type { HistoryEvent } from "../model/history";
import type { ExecutionOptions } from "./episode";

// Every change to what replay gives is a rule here, with the number of the format that brought it in. An
// execution keeps the rules that it began under, so a running one keeps its values and their order.

export const NEWEST_RULES_FORMAT = 2;

export interface Rules {
  /** `newGuid` differs between executions, whatever its argument. */
  readonly guidsNameTheirExecution: boolean;
  /** Which past winners a `Task.any` leaves out, while a loser of that kind has yet to win. A rescue sets `all`. */
  readonly winnersLeftOut: "none" | "work" | "all";
  /** A loop that takes an action in each round, and so runs out of them, is rescued too. */
  readonly rescuesAtActionLimit: boolean;
  /** Calls such as `df.log` count towards an endless loop in recorded episodes, as they do in new ones. */
  readonly replayedCallsCount: boolean;
  /** `compareVersions` puts `9` before `10`. */
  readonly wholeVersionsAreNumbers: boolean;
}

export function rulesOf(format: number): Rules {
  return {
    guidsNameTheirExecution: format >= 2,
    winnersLeftOut: format >= 2 ? "work" : "none",
    rescuesAtActionLimit: format >= 2,
    replayedCallsCount: format >= 2,
    wholeVersionsAreNumbers: format >= 2,
  };
}

/** That of the first episode, recorded or about to be. */
export function formatOf(history: readonly HistoryEvent[], options: ExecutionOptions): number {
  const first = history.find((event) => event.type === "OrchestratorStarted");
  return (first ?? options).format ?? 1;
}
