import type { Action, Failure } from "../model/history";
import { describeAction } from "./descriptions";
import type { Scheduler } from "./scheduler";

export const NON_DETERMINISM = "NonDeterministicOrchestrationError";

/** Matches a row with what the code asked for, or says how they differ. `describeState` is for code that asked for nothing. */
export function confirmRow(
  { tracker, rules, hasReusedTask, dueAtTakeover, options, started }: Scheduler,
  row: Action,
  position: number,
  describeState: () => string,
): Failure | undefined {
  const attempted = tracker.unrecorded.get(row.id);
  if (attempted && tracker.confirm(row)) {
    const difference = options.compareCall?.(attempted, started);
    if (difference === undefined) return undefined;
    const errorMessage = `The orchestrator is not deterministic at action ${row.id} (history row ${position}): ${difference}`;
    return { errorType: NON_DETERMINISM, errorMessage };
  }
  if (!attempted && rules.reusedTasksBeginAgain && hasReusedTask) {
    dueAtTakeover.push(() => tracker.skipTo(row.id + 1));
    return undefined;
  }
  const deed = attempted ? `asked for ${describeAction(attempted)}` : describeState();
  const mismatch =
    `The orchestrator's code no longer matches its history at action ${row.id} (history row ${position}): ` +
    `the history has ${describeAction(row)}, but the code ${deed}.`;
  if (tracker.findings) tracker.findings.mismatch = mismatch;
  const errorMessage =
    `${mismatch} Either the code changed while the instance was running, or it is not deterministic. ` +
    "Put the old path back, behind context.df.version if need be, then rewind the instance.";
  return { errorType: NON_DETERMINISM, errorMessage };
}
