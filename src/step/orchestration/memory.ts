import type { Settings } from "../../config/settings";
import { newCallbackUrl } from "../../model/callback-url";
import type { HistoryEvent } from "../../model/history";
import type { MessageOf } from "../../model/messages";
import { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun } from "../../model/orchestration-run";
import type { Eventually } from "../../model/paused";
import type { Run } from "../../model/run";
import type { CompareCall, Execution, ExecutionOptions } from "../../replay/episode";
import { restoreExecution } from "../../replay/execution";
import type { Memory, OrchestrationStep } from "./stages";

// Rebuilds a run's memory from its history, and asks it what is still awaited.

export function memoryOf({ executionId }: Run, memory: Memory | undefined): Memory | undefined {
  return memory?.executionId === executionId ? memory : undefined;
}

export function remember(run: Run, history: readonly HistoryEvent[], code: Execution | undefined): Memory {
  return { executionId: run.executionId, open: new OpenTasks(history), code };
}

/** Undefined if the app lacks the orchestrator. */
export function replay(
  step: OrchestrationStep,
  run: OrchestrationRun,
  history: readonly HistoryEvent[],
  compareCall?: CompareCall,
): Eventually<Execution | undefined> {
  const code = step.program.orchestrator(run.name);
  const backlog = run.eventBacklog && step.backlog;
  // The code outlives the step, and must not keep all of it in memory.
  const { program, system } = step;
  const options = {
    format: run.format,
    backlog,
    compareCall,
    onStray: step.onStray,
    newCallbackUrl: (instanceId: string) =>
      newCallbackUrl(program.managementUrl?.(), instanceId, system.random),
    ...executionOptions(step.settings),
  };
  return code && restoreExecution(code, history, options);
}

export function executionOptions(settings: Settings): ExecutionOptions {
  return {
    maxActions: settings.maxOrchestrationActions,
    defaultVersion: settings.defaultVersion,
    defaultHttpPollingIntervalMs: settings.http.defaultPollingIntervalMs,
  };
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

export function awaits(
  memory: Memory | undefined,
  run: Run,
  message: MessageOf<"outcome" | "response" | "progress">,
): boolean {
  if (memory?.executionId !== run.executionId || message.executionId !== run.executionId) return false;
  if (message.kind === "progress") return isOpen(memory, run, message.taskId);
  return message.kind === "response"
    ? memory.open.entityRequests.has(message.requestId)
    : isOpen(memory, run, message.outcome.taskId);
}
