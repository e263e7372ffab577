import { CanceledError } from "../../api/errors";
import type { TaskOutcome } from "../../model/history";
import type { WorkItem } from "../../model/messages";
import { describeFailure } from "../../replay/failures";
import { failedActivity, TimeoutError, unknownFunction } from "../../step/failures";
import type { WorkerContext } from "../context";
import { within } from "../deadline";
import type { ActivityCall } from "../program";

type Listeners = Pick<ActivityCall, "emit" | "onBegin">;

/** Runs an activity once, and never rejects. `abort` fires the activity's signal. */
export async function runActivity(
  context: WorkerContext,
  item: WorkItem,
  abort: AbortController,
  listeners: Listeners,
): Promise<TaskOutcome> {
  const { events, system } = context.hub;
  const startedAt = system.clock.elapsed();
  const outcome = await outcomeOf(context, item, abort, listeners);
  events.emit("activityRan", item, outcome, system.clock.elapsed() - startedAt, abort.signal);
  return outcome;
}

async function outcomeOf(
  { hub, program }: WorkerContext,
  item: WorkItem,
  abort: AbortController,
  listeners: Listeners,
): Promise<TaskOutcome> {
  const { clock } = hub.system;
  const code = program.activity(item.name);
  if (!code) return failedActivity(item, unknownFunction(item.name, "activity"), clock.now());
  const timeoutMs = Math.min(item.timeoutMs ?? Infinity, hub.settings.functionTimeoutMs);
  try {
    const call = code({
      instanceId: item.instanceId,
      runId: item.runId,
      version: item.version,
      input: item.input,
      attempt: item.attempt,
      idempotencyKey: `${item.executionId}-${item.firstTaskId}`,
      signal: abort.signal,
      traceParent: item.traceParent,
      ...listeners,
    });
    const result = await within(clock, timeoutMs, `The activity '${item.name}'`, call);
    return { type: "TaskCompleted", timestamp: clock.now(), taskId: item.taskId, result };
  } catch (error) {
    if (error instanceof TimeoutError) abort.abort(error);
    return failedActivity(item, describeFailure(error), clock.now());
  }
}

export function terminated(): Error {
  return new Error("The orchestration was terminated.");
}

export function cancelled(): CanceledError {
  return new CanceledError("The activity");
}
