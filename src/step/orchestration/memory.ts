import type { Settings } from "../../config/settings";
import type { Arrival, HistoryEvent } from "../../model/history";
import type { MessageOf } from "../../model/messages";
import { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun, Run } from "../../model/run";
import type { CompareCall, Execution, ExecutionOptions } from "../../replay/episode";
import { restoreExecution } from "../../replay/execution";
import type { NeedsHistory, Step } from "../step";
import type { OrchestrationFacts, OrchestrationStep } from "./admission";

/** What a worker keeps of an execution between steps. All of it can be rebuilt from the history. */
export interface Memory {
  readonly executionId: string;
  readonly open: OpenTasks;
  /** The suspended orchestrator. Undefined if it has not been needed, or the app lacks it. */
  readonly code: Execution | undefined;
}

/** How much of its past a step must know. */
export type Depth = "nothing" | "openTasks" | "code";

export function memoryOf({ executionId }: Run, memory: Memory | undefined): Memory | undefined {
  return memory?.executionId === executionId ? memory : undefined;
}

/** Gives what the last step kept if that will do, and otherwise rebuilds it. */
export function recall(
  step: OrchestrationStep,
  facts: OrchestrationFacts,
  run: OrchestrationRun,
  depth: Depth,
): { readonly memory: Memory | undefined } | NeedsHistory {
  const kept = step.history ? undefined : memoryOf(run, step.memory);
  if (depth === "nothing" || (depth === "code" ? kept?.code : kept)) return { memory: kept };
  const history = run.opening ? [] : step.history;
  if (!history) return { needsHistory: "whole" };
  const code = depth === "code" ? replay(step, facts, run, history, facts.program.compareCall) : undefined;
  return { memory: { executionId: run.executionId, open: new OpenTasks(history), code } };
}

/** Restores the code as it stands after a rewind, and gives the event that marks it. */
export function rewind(
  step: OrchestrationStep,
  facts: OrchestrationFacts,
  run: OrchestrationRun,
  { history, reason, now }: { history: readonly HistoryEvent[]; reason: string | undefined; now: number },
): { readonly memory: Memory; readonly marker: Arrival } {
  const data = replay(step, facts, run, history)?.planRewind(reason);
  const marker = { type: "GenericEvent", timestamp: now, data } as const;
  const code = replay(step, facts, run, [
    ...history,
    { type: "OrchestratorStarted", timestamp: now },
    marker,
  ]);
  return { memory: { executionId: run.executionId, open: new OpenTasks(history), code }, marker };
}

/** The code, if it is restored and agrees with its history. */
export function soundCode(memory: Memory | undefined): Execution | undefined {
  return memory?.code?.replayFailure ? undefined : memory?.code;
}

export function isOpen(memory: Memory, run: Run, taskId: number): boolean {
  const task = memory.open.tasks.get(taskId);
  // History does not record that a timer was cancelled; only the code knows.
  const code = task === "timer" && !run.end ? soundCode(memory) : undefined;
  return code ? code.openAction(taskId) !== undefined : task !== undefined;
}

export function awaits(memory: Memory, run: Run, message: MessageOf<"outcome" | "response">): boolean {
  if (message.executionId !== run.executionId) return false;
  return message.kind === "response"
    ? memory.open.entityRequests.has(message.requestId)
    : isOpen(memory, run, message.outcome.taskId);
}

function replay(
  { settings }: Step,
  { program }: OrchestrationFacts,
  { name, format }: Run,
  history: readonly HistoryEvent[],
  compareCall?: CompareCall,
): Execution | undefined {
  const code = program.orchestrator(name);
  return code && restoreExecution(code, history, { ...executionOptions(settings), format, compareCall });
}

export function executionOptions(settings: Settings): ExecutionOptions {
  return {
    maxActions: settings.maxOrchestrationActions,
    defaultVersion: settings.defaultVersion,
    defaultHttpPollingIntervalMs: settings.http.defaultPollingIntervalMs,
  };
}
