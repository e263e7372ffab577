import { checkName, timeOf } from "../api/arguments";
import type { SignalOptions } from "../api/entity";
import { EntityId } from "../api/entity-id";
import { checkEntityKey, checkEntityName } from "../api/ids";
import { LockingRulesViolationError, LockState } from "../api/locks";
import { toJson } from "../api/values";
import { entityInstanceId } from "../model/entity-protocol";
import type { Waiter } from "./action-tracker";
import type { Scheduler } from "./scheduler";
import { createRequest, EntityCall, LockRequest } from "./tasks/entity-requests";

/** From the call of `lock` to the release. */
interface CriticalSection {
  readonly request: LockRequest;
  readonly locked: ReadonlySet<string>;
  readonly beingCalled: Set<string>;
}

/** An orchestrator's calls, signals and locks, and the rules that keep them from deadlock. */
export class EntityAccess {
  #section: CriticalSection | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly maySend: () => boolean,
  ) {
    scheduler.checkMayStartChild = () => this.#section && refuse("start a sub-orchestration");
  }

  call(entity: EntityId, op: string, input: unknown): EntityCall {
    const target = checkedTarget(entity);
    checkName(op, "An operation's name");
    const json = toJson(input, "The operation's input");
    const section = this.#section;
    if (section && !section.locked.has(target)) refuse(`call ${target}, which it has not locked`);
    if (section?.beingCalled.has(target)) refuse(`call ${target} twice at the same time`);
    section?.beingCalled.add(target);
    return new EntityCall(target, op, json, () => section?.beingCalled.delete(target));
  }

  signal(entity: EntityId, op: string, input: unknown, options?: SignalOptions): void {
    const target = checkedTarget(entity);
    checkName(op, "An operation's name");
    const json = toJson(input, "The signal's input");
    const due =
      options?.deliverAt === undefined ? undefined : new Date(timeOf(options.deliverAt, "deliverAt"));
    if (this.#section?.locked.has(target)) refuse(`signal ${target}, which it has locked`);
    if (!this.maySend()) return;
    const request = { op, signal: true, input: json, due: due?.toISOString() };
    this.scheduler.tracker.send(createRequest(this.scheduler, target, request).action);
  }

  lock(entities: readonly EntityId[]): LockRequest {
    if (entities.length === 0) throw new RangeError("lock requires at least one EntityId.");
    for (const entity of entities) {
      if (!(entity instanceof EntityId)) throw new TypeError("lock takes only EntityId objects.");
      checkedTarget(entity);
    }
    if (this.#section) refuse("take more locks");
    const request = new LockRequest(entities, () => {
      this.#section = undefined;
      if (this.maySend()) request.sendReleases(this.scheduler);
    });
    this.#section = { request, locked: new Set(request.targets), beingCalled: new Set() };
    return request;
  }

  lockState(): LockState {
    return new LockState(this.#section !== undefined, [...(this.#section?.request.lock.ownedLocks ?? [])]);
  }

  requestLocksAgain(): Waiter | undefined {
    return this.#section?.request.requestAgain(this.scheduler);
  }
}

function checkedTarget(entity: EntityId): string {
  checkName(entity?.name, "An entity's name");
  checkEntityName(entity.name);
  if (typeof entity.key !== "string") throw new TypeError("An entity's key must be a string.");
  checkEntityKey(entity.key);
  return entityInstanceId(entity);
}

function refuse(deed: string): never {
  throw new LockingRulesViolationError(`In a critical section, an orchestrator cannot ${deed}.`);
}
