import {
  type EntityAddress,
  entityInstanceId,
  type EntityRequest,
  type LockRelease,
} from "../../model/entity-protocol";
import type {
  Action,
  ExecutionCompleted,
  ParentLink,
  TaskOutcome,
  TaskScheduled,
  TimerCreated,
} from "../../model/history";
import { type MessageOrder, stampInOrder } from "../../model/message-order";
import type { Outbound } from "../../model/messages";
import type { OpenTasks } from "../../model/open-tasks";
import type { OrchestrationRun, Run } from "../../model/run";
import { entityRequest, unorderedStamp } from "../outbound";
import type { Instance, Step, Task } from "../step";

// What a run's actions and its end mean outside its history: tasks for its chain, and messages for other instances.

export type Outcome = Pick<ExecutionCompleted, "status" | "result" | "failure">;

export interface Effects {
  /** With the locks that the actions take and release. */
  readonly lock: OrchestrationRun["lock"];
  readonly tasks: readonly Task[];
  readonly outbound: readonly Outbound[];
}

export function effectsOf(
  step: Step,
  order: MessageOrder,
  run: OrchestrationRun,
  actions: readonly Action[],
): Effects {
  const { instance, settings, system } = step;
  const tasks: Task[] = [];
  const outbound: Outbound[] = [];
  let { lock } = run;
  for (const action of actions) {
    if (action.type === "TaskScheduled" || action.type === "TimerCreated") {
      tasks.push(taskFor(instance, run, action, !settings.localActivities));
    } else if (action.type === "SubOrchestrationInstanceCreated") {
      const { id, instanceId: to, name, version, input, rewinds: rewind } = action;
      const { app, traceParent } = run;
      const parent = asParent(instance, run, id);
      outbound.push({
        to,
        message: { kind: "startChild", parent, name, version, app, input, rewind, traceParent },
      });
    } else if (action.name === "release") {
      const { id } = JSON.parse(action.input) as LockRelease;
      outbound.push(release(system, order, action.instanceId, id));
      if (lock?.id === id) lock = undefined;
    } else {
      const request = JSON.parse(action.input) as EntityRequest;
      if (request.lockset) lock = { id: request.id, entities: request.lockset };
      const dueAt = request.due === undefined ? undefined : Date.parse(request.due);
      outbound.push(entityRequest(order, system, { to: action.instanceId, request, dueAt }));
    }
  }
  return { lock, tasks, outbound };
}

export function taskFor(
  { instanceId }: Instance,
  { runId, executionId, version, app, traceParent }: Run,
  action: TaskScheduled | TimerCreated,
  viaQueue: boolean,
): Task {
  const { id } = action;
  if (action.type === "TimerCreated") return { kind: "timer", id, executionId, fireAt: action.fireAt };
  const {
    name,
    input,
    timeoutMs,
    attempt: { number: attempt, firstId } = { number: 1, firstId: id },
  } = action;
  const call = { taskId: id, name, input, attempt, firstTaskId: firstId, timeoutMs };
  const item = { instanceId, runId, executionId, version, app, traceParent, ...call };
  return { kind: "activity", id, item, viaQueue };
}

export function terminateChildren(
  instance: Instance,
  run: Run,
  open: OpenTasks,
  reason: string | undefined,
): Outbound[] {
  return open.children().map(({ taskId, childId }) => ({
    to: childId,
    message: { kind: "terminateChild", parent: asParent(instance, run, taskId), reason },
  }));
}

/** The run's locks go back, and its parent is told. */
export function owedAtEnd(
  system: Step["system"],
  order: MessageOrder,
  run: OrchestrationRun,
  outcome: Outcome,
): Outbound[] {
  const releases = releaseLocks(system, order, run);
  return run.parent ? [...releases, tellParent(run.parent, outcome, system.clock.now())] : releases;
}

export function releaseLocks(
  system: Step["system"],
  order: MessageOrder,
  { lock }: OrchestrationRun,
): Outbound[] {
  return lock?.entities.map((entity) => release(system, order, entityInstanceId(entity), lock.id)) ?? [];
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

export function tellParent(
  parent: ParentLink,
  { status, result, failure }: Outcome,
  timestamp: number,
): Outbound {
  const { taskId } = parent;
  if (status === "Completed")
    return toParent(parent, { type: "SubOrchestrationInstanceCompleted", timestamp, taskId, result });
  const cause = failure ?? {
    errorType: "TerminatedError",
    errorMessage: `The sub-orchestration was terminated${result ? `: ${result}` : "."}`,
  };
  const reason = result ?? cause.errorMessage;
  const details = `Message: ${cause.errorMessage}, StackTrace: ${cause.stackTrace ?? ""}`;
  return toParent(parent, {
    type: "SubOrchestrationInstanceFailed",
    timestamp,
    taskId,
    reason,
    details,
    failure: cause,
  });
}

function toParent({ instanceId, executionId }: ParentLink, outcome: TaskOutcome): Outbound {
  return { to: instanceId, message: { kind: "outcome", executionId, outcome } };
}

function asParent({ instanceId }: Instance, { executionId, name, version }: Run, taskId: number): ParentLink {
  return { instanceId, executionId, taskId, name, version };
}

function release(
  { clock, random }: Step["system"],
  order: MessageOrder,
  to: string,
  lockId: string,
): Outbound {
  return { to, message: { kind: "release", stamp: stampInOrder(order, to, clock.now(), random), lockId } };
}
