import type { EntityId } from "../../api/entity-id";
import { DurableLock } from "../../api/locks";
import { fromJson } from "../../api/values";
import {
  entityAddress,
  entityInstanceId,
  type EntityRequest,
  type EntityResponse,
  type LockRelease,
} from "../../model/entity-protocol";
import type { EventSent, Payload } from "../../model/history";
import type { Waiter } from "../action-tracker";
import { describeLocks, quote } from "../descriptions";
import { reviveFailure } from "../failures";
import type { Scheduler } from "../scheduler";
import { TaskNode } from "./task-node";

/** Tells a response from an external event, even when it answers an earlier execution. */
const REQUEST_ID_PREFIX = "entity-request:";

export function isEntityResponse(eventName: string): boolean {
  return eventName.startsWith(REQUEST_ID_PREFIX);
}

type RequestBody = Omit<EntityRequest, "id" | "parent" | "parentExecution">;

export function createRequest(
  { tracker, started, now }: Scheduler,
  target: string,
  { op, signal, input, ...rest }: RequestBody,
): { action: EventSent; requestId: string } {
  const id = tracker.takeId();
  const requestId = `${REQUEST_ID_PREFIX}${started.executionId}:${id}`;
  const sender = { parent: started.instanceId, parentExecution: started.executionId };
  const request: EntityRequest = { op, signal, input, id: requestId, ...sender, ...rest };
  return {
    action: {
      type: "EventSent",
      timestamp: now,
      id,
      instanceId: target,
      name: "op",
      input: JSON.stringify(request),
    },
    requestId,
  };
}

export class EntityCall extends TaskNode {
  override isWork = true;
  #request: Waiter | undefined;

  constructor(
    private readonly target: string,
    private readonly op: string,
    private readonly input: Payload,
    private readonly onAnswered: () => void,
  ) {
    super();
  }

  override stop(): void {
    if (!this.scheduler) this.onAnswered();
    super.stop();
  }

  /** An operation that has been sent cannot be called back, so its answer is waited for. */
  protected interrupt(scheduler: Scheduler): void {
    if (this.#request && !scheduler.tracker.withdraw(this.#request)) return;
    this.onAnswered();
    this.failAsCancelled(scheduler);
  }

  protected begin(scheduler: Scheduler): void {
    const { action, requestId } = createRequest(scheduler, this.target, { op: this.op, input: this.input });
    this.#request = scheduler.tracker.ask({
      action,
      requestId,
      label: () => `call ${quote(this.op)} to entity ${quote(this.target)}`,
      onAnswer: (answer) => {
        this.onAnswered();
        const response = "input" in answer ? (fromJson(answer.input) as EntityResponse | null) : undefined;
        const { failure, exceptionType, result: json } = response ?? {};
        if (this.cancellation) {
          const hasSucceeded = !failure && typeof exceptionType !== "string";
          if (hasSucceeded)
            this.cancellation.lateResults.push({ taskName: this.op, result: fromJson(json || undefined) });
          return this.failAsCancelled(scheduler);
        }
        if (failure) return this.fail(reviveFailure(failure, this.op, action.id), scheduler, action.id);
        const result = fromJson(json || undefined);
        if (typeof exceptionType === "string") this.fail(new Error(result as string), scheduler, action.id);
        else this.complete(result, scheduler);
      },
    });
  }
}

export class LockRequest extends TaskNode<DurableLock> {
  readonly lock: DurableLock;
  /** Sorted, so that two orchestrations never each hold what the other is waiting for. */
  readonly targets: readonly string[];
  #request: Waiter | undefined;

  constructor(entities: readonly EntityId[], onRelease: () => void) {
    super();
    const byTarget = new Map(entities.toReversed().map((entity) => [entityInstanceId(entity), entity]));
    this.targets = [...byTarget.keys()].sort();
    this.lock = new DurableLock(
      this.targets.flatMap((target) => byTarget.get(target) ?? []),
      onRelease,
    );
  }

  sendReleases({ tracker, started, now }: Scheduler): void {
    if (this.#request?.requestId === undefined) return;
    const release: LockRelease = { parent: started.instanceId, id: this.#request.requestId };
    const input = JSON.stringify(release);
    for (const instanceId of this.targets) {
      tracker.send({
        type: "EventSent",
        timestamp: now,
        id: tracker.takeId(),
        instanceId,
        name: "release",
        input,
      });
    }
  }

  /** After a failure, which gave the locks up. Undefined if they had not been asked for. */
  requestAgain(scheduler: Scheduler): Waiter | undefined {
    if (!this.#request || scheduler.tracker.unrecorded.has(this.#request.action.id)) return undefined;
    scheduler.tracker.stopWaiting(this.#request);
    this.begin(scheduler);
    return this.#request;
  }

  override stop(): void {
    if (!this.scheduler) this.lock.release();
    super.stop();
  }

  /** The grant may be days away. If it does come, the run gives the locks back. */
  protected interrupt(scheduler: Scheduler): void {
    if (this.#request && scheduler.tracker.withdraw(this.#request)) this.#request = undefined;
    if (this.#request) scheduler.tracker.stopWaiting(this.#request);
    this.lock.release();
    this.failAsCancelled(scheduler);
  }

  protected begin(scheduler: Scheduler): void {
    const [first = ""] = this.targets;
    this.#request = scheduler.tracker.ask({
      ...createRequest(scheduler, first, { op: null, lockset: this.targets.map(entityAddress) }),
      label: () => describeLocks(this.targets),
      onAnswer: () => {
        if (this.state === "pending") this.complete(this.lock, scheduler);
      },
    });
  }
}
