import { isCancelled } from "../../model/cancelled-activities";
import {
  type EntityAddress,
  entityInstanceId,
  type EntityRequest,
  type LockRelease,
} from "../../model/entity-protocol";
import type {
  Action,
  ExecutionCompleted,
  Failure,
  ParentLink,
  TaskOutcome,
  TaskScheduled,
  TimerCreated,
} from "../../model/history";
import type { Outbound } from "../../model/messages";
import type { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun } from "../../model/orchestration-run";
import type { Run } from "../../model/run";
import { entityRequest, orderedStamp, unorderedStamp } from "../outbound";
import type { Change, Step, Task } from "../step";
import { leaveLimits } from "./limits";

// What a run's actions and its end mean outside its history: tasks for its chain, and messages for other instances.

export type Outcome = Pick<ExecutionCompleted, "status" | "result" | "failure">;

/** `lock` is the run's, once the actions have taken and released theirs. */
type Effects = Pick<OrchestrationRun, "lock"> & Pick<Change, "tasks" | "outbound">;

export function effectsOf(step: Step, run: OrchestrationRun, actions: readonly Action[]): Effects {
  const tasks: Task[] = [];
  const outbound: Outbound[] = [];
  let { lock } = run;
  for (const action of actions) {
    if (action.type === "TaskScheduled" || action.type === "TimerCreated") {
      tasks.push(taskFor(step, run, action, !step.settings.localActivities));
    } else if (action.type === "SubOrchestrationInstanceCreated") {
      const { id, instanceId: to, name, version, input, timeoutMs, tags, rewinds: rewind } = action;
      const { app, traceParent } = run;
      const child = {
        name,
        version,
        input,
        timeoutMs,
        tags,
        rewind,
        app,
        traceParent,
        sentAt: step.system.clock.now(),
      };
      outbound.push({ to, message: { kind: "startChild", parent: asParent(step, run, id), ...child } });
    } else if (action.name === "release") {
      const { id } = JSON.parse(action.input) as LockRelease;
      outbound.push(release(step, action.instanceId, id));
      if (lock?.id === id) lock = undefined;
    } else {
      const request = JSON.parse(action.input) as EntityRequest;
      if (request.lockset) lock = { id: request.id, entities: request.lockset };
      const dueAt = request.due === undefined ? undefined : Date.parse(request.due);
      outbound.push(entityRequest(step, action.instanceId, request, dueAt));
    }
  }
  return { lock, tasks, outbound };
}

export function taskFor(step: Step, run: Run, action: TaskScheduled | TimerCreated, viaQueue: boolean): Task {
  const { runId, executionId, version, app, traceParent } = run;
  if (action.type === "TimerCreated")
    return { kind: "timer", id: action.id, executionId, fireAt: action.fireAt };
  const { id, name, input, timeoutMs, attempt = { number: 1, firstId: id } } = action;
  const call = { taskId: id, name, input, timeoutMs, attempt: attempt.number, firstTaskId: attempt.firstId };
  const item = {
    instanceId: step.instance.instanceId,
    runId,
    executionId,
    version,
    app,
    traceParent,
    ...call,
  };
  return { kind: "activity", id, item, viaQueue, isCancelled: isCancelled(run.cancelled, item) };
}

export function terminateChildren(step: Step, run: Run, open: OpenTasks, reason?: string): Outbound[] {
  return open.children().map(({ taskId, childId }) => ({
    to: childId,
    message: { kind: "terminateChild", parent: asParent(step, run, taskId), reason },
  }));
}

export function cancelChildren(step: Step, run: Run, cancelledWork: readonly Action[]): Outbound[] {
  return cancelledWork.flatMap((action): Outbound[] => {
    if (action.type !== "SubOrchestrationInstanceCreated") return [];
    const reason = `its parent '${step.instance.instanceId}' called it off`;
    return [
      {
        to: action.instanceId,
        message: { kind: "cancelChild", parent: asParent(step, run, action.id), reason },
      },
    ];
  });
}

/** The run's locks and permits go back, and its parent is told. */
export function owedAtEnd(step: Step, run: OrchestrationRun, outcome: Outcome): Outbound[] {
  const releases = [...releaseLocks(step, run), ...leaveLimits(step, run)];
  return run.parent ? [...releases, tellParent(run.parent, outcome, step.system.clock.now())] : releases;
}

export function releaseLocks(step: Step, { lock }: OrchestrationRun): Outbound[] {
  return lock?.entities.map((entity) => release(step, entityInstanceId(entity), lock.id)) ?? [];
}

/** Gives back locks that were granted to an execution that is over, and so has no sequence to send them in. */
export function returnLocks(
  system: Step["system"],
  lockId: string,
  lockset: readonly EntityAddress[],
): Outbound[] {
  return lockset.map((entity) => ({
    to: entityInstanceId(entity),
    message: { kind: "release", stamp: unorderedStamp(system), lockId },
  }));
}

export function tellParent(parent: ParentLink, outcome: Outcome, timestamp: number): Outbound {
  const { instanceId: to, executionId, taskId } = parent;
  return { to, message: { kind: "outcome", executionId, outcome: asChild(outcome, taskId, timestamp) } };
}

function asChild(outcome: Outcome, taskId: number, timestamp: number): TaskOutcome {
  const { status, result } = outcome;
  if (status === "Completed") return { type: "SubOrchestrationInstanceCompleted", timestamp, taskId, result };
  const errorMessage = `The sub-orchestration was ${status.toLowerCase()}${result ? `: ${result}` : "."}`;
  const ended = {
    errorType: `${status}Error`,
    errorMessage,
    ...(status === "Canceled" && { isNonRetriable: true }),
  };
  const failure: Failure = outcome.failure ?? ended;
  const reason = result ?? failure.errorMessage;
  const details = `Message: ${failure.errorMessage}, StackTrace: ${failure.stackTrace ?? ""}`;
  return { type: "SubOrchestrationInstanceFailed", timestamp, taskId, reason, details, failure };
}

function asParent({ instance }: Step, { executionId, name, version }: Run, taskId: number): ParentLink {
  return { instanceId: instance.instanceId, executionId, taskId, name, version };
}

function release(step: Step, to: string, lockId: string): Outbound {
  return { to, message: { kind: "release", stamp: orderedStamp(step, to), lockId } };
}
