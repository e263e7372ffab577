import type { Action, HistoryEvent } from "../../model/history";
import type { Findings } from "../../replay/findings";

/** What an action's row does not say of it. `StepJson` describes the fields. */
export interface Step {
  readonly id: number;
  readonly firstAttemptId?: number;
  readonly attempt?: number;
  readonly retryOf?: number;
  readonly isCanceled?: true;
}

export function isAction(event: HistoryEvent): event is Action {
  return "id" in event && event.type !== "ExecutionCompleted";
}

/** Without `findings` only the retries of activities are known, and not those that Microsoft's engine recorded. */
export function stepsIn(history: readonly HistoryEvent[], findings: Findings | undefined): Step[] {
  const steps = new Map<number, Step>();
  /** By the id of the first. */
  const latestAttempts = new Map<number, number>();

  function tie(action: Action): Omit<Step, "id"> | undefined {
    const recorded = action.type === "TaskScheduled" ? action.attempt : undefined;
    if (recorded) {
      const { firstId, number } = recorded;
      const retryOf = latestAttempts.get(firstId) ?? firstId;
      latestAttempts.set(firstId, action.id);
      return { firstAttemptId: firstId, attempt: number, retryOf };
    }
    const retryOf = findings?.retryOf.get(action.id);
    if (retryOf === undefined) return undefined;
    const { firstAttemptId = retryOf, attempt = 1 } = steps.get(retryOf) ?? {};
    if (action.type === "TimerCreated") return { firstAttemptId, retryOf };
    latestAttempts.set(firstAttemptId, action.id);
    return { firstAttemptId, attempt: attempt + 1, retryOf };
  }

  for (const action of history.filter(isAction)) {
    const { id } = action;
    const retry = tie(action);
    const isCanceled = findings?.cancelled.has(id);
    if (retry || isCanceled) steps.set(id, { id, ...retry, ...(isCanceled && { isCanceled }) });
  }
  return [...steps.values()];
}
