import {
  type EntityAddress,
  entityInstanceId,
  type EntityRequest,
  type LockRelease,
} from "../../model/entity-protocol";
import type {
  Action,
  EventSent,
  ExecutionCompleted,
  Failure,
  ParentLink,
  TaskOutcome,
  TaskScheduled,
  TimerCreated,
} from "../../model/history";
import type { Ledger, Run } from "../../model/ledger";
import { nextStamp, stampInOrder } from "../../model/message-order";
import type { Outbound } from "../../model/messages";
import type { Hub } from "../../store/hub";
import type { System } from "../../system/system";
import type { HeldTask } from "../sessions/change";
import { requestLetter } from "../sessions/entity-requests";

/** Turns what one run does into tasks for its chain and letters in its outbox. */
export class Effects {
  readonly tasks: HeldTask[] = [];

  constructor(
    private readonly hub: Hub,
    private readonly instanceId: string,
    private readonly ledger: Ledger,
    private readonly run: Run,
  ) {}

  act(action: Action): void {
    if (action.type === "TaskScheduled" || action.type === "TimerCreated") {
      this.schedule(action, !this.hub.settings.localActivities);
    } else if (action.type === "EventSent") {
      this.sendToEntity(action);
    } else {
      const { id, instanceId, name, version, input, rewinds } = action;
      const { app, traceParent } = this.run;
      const parent = this.asParent(id);
      this.ledger.outbox.push({
        to: instanceId,
        message: { kind: "startChild", parent, name, version, app, input, rewind: rewinds, traceParent },
      });
    }
  }

  schedule(action: TaskScheduled | TimerCreated, viaQueue: boolean): void {
    const { id } = action;
    const { runId, executionId, version, app, traceParent } = this.run;
    if (action.type === "TimerCreated") {
      this.tasks.push({ kind: "timer", id, executionId, fireAt: action.fireAt });
      return;
    }
    const item = {
      instanceId: this.instanceId,
      runId,
      executionId,
      taskId: id,
      name: action.name,
      version,
      app,
      input: action.input,
      attempt: action.attempt?.number ?? 1,
      firstTaskId: action.attempt?.firstId ?? id,
      timeoutMs: action.timeoutMs,
      traceParent,
    };
    this.tasks.push({ kind: "activity", id, executionId, item, viaQueue });
  }

  releaseLocks(): void {
    const { lock } = this.run;
    if (lock) for (const entity of lock.entities) this.release(entityInstanceId(entity), lock.id);
  }

  tellParent({ status, result, failure }: Pick<ExecutionCompleted, "status" | "result" | "failure">): void {
    const { parent } = this.run;
    if (!parent) return;
    const timestamp = this.hub.system.clock.now();
    const { taskId } = parent;
    const { outbox } = this.ledger;
    if (status === "Completed")
      outbox.push(toParent(parent, { type: "SubOrchestrationInstanceCompleted", timestamp, taskId, result }));
    else if (failure) outbox.push(childFailure(parent, result ?? failure.errorMessage, failure, timestamp));
    else outbox.push(terminatedChild(parent, result, timestamp));
  }

  terminateChild(taskId: number, childId: string, reason: string | undefined): void {
    this.ledger.outbox.push({
      to: childId,
      message: { kind: "terminateChild", parent: this.asParent(taskId), reason },
    });
  }

  private sendToEntity({ instanceId: to, name, input }: EventSent): void {
    if (name === "release") return this.release(to, (JSON.parse(input) as LockRelease).id);
    const request = JSON.parse(input) as EntityRequest;
    if (request.lockset) this.run.lock = { id: request.id, entities: request.lockset };
    const dueAt = request.due === undefined ? undefined : Date.parse(request.due);
    this.ledger.outbox.push(requestLetter(this.ledger.order, to, request, dueAt, this.hub.system));
  }

  private release(to: string, lockId: string): void {
    const { clock, random } = this.hub.system;
    const stamp = stampInOrder(this.ledger.order, to, clock.now(), random);
    this.ledger.outbox.push({ to, message: { kind: "release", stamp, lockId } });
    if (this.run.lock?.id === lockId) this.run.lock = undefined;
  }

  private asParent(taskId: number): ParentLink {
    const { executionId, name, version } = this.run;
    return { instanceId: this.instanceId, executionId, taskId, name, version };
  }
}

export function childFailure(
  parent: ParentLink,
  reason: string,
  failure: Failure,
  timestamp: number,
): Outbound {
  const details = `Message: ${failure.errorMessage}, StackTrace: ${failure.stackTrace ?? ""}`;
  const { taskId } = parent;
  return toParent(parent, {
    type: "SubOrchestrationInstanceFailed",
    timestamp,
    taskId,
    reason,
    details,
    failure,
  });
}

export function terminatedChild(parent: ParentLink, reason: string | undefined, timestamp: number): Outbound {
  const errorMessage = `The sub-orchestration was terminated${reason ? `: ${reason}` : "."}`;
  return childFailure(
    parent,
    reason ?? errorMessage,
    { errorType: "TerminatedError", errorMessage },
    timestamp,
  );
}

function toParent({ instanceId, executionId }: ParentLink, outcome: TaskOutcome): Outbound {
  return { to: instanceId, message: { kind: "outcome", executionId, outcome } };
}

/** Gives back locks that were granted to an execution that is over. */
export function returnLocks(
  lockId: string,
  lockset: readonly EntityAddress[],
  { clock, random }: System,
): Outbound[] {
  return lockset.map((entity) => ({
    to: entityInstanceId(entity),
    message: { kind: "release", stamp: nextStamp(undefined, clock.now(), random), lockId },
  }));
}
