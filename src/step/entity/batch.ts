import {
  entityAddress,
  type EntityAddress,
  entityInstanceId,
  type EntityRequest,
  type EntityResponse,
} from "../../model/entity-protocol";
import type { EntityValue, FailedOperation } from "../../model/entity-state";
import type { Failure } from "../../model/history";
import type { Outbound } from "../../model/messages";
import { shorten } from "../../replay/error-members";
import { withoutSecrets } from "../../replay/error-secrets";
import { entityRequest } from "../outbound";
import type { Step } from "../step";
import type { JobQueue } from "./job-queue";
import { createOperation, type EntityOperation, type OperationEffects } from "./operation";

/** Slow operations are committed in several batches, so that callers and a stopping worker need not wait. */
const LONGEST_BATCH_MS = 5000;
/** The last failure is written with every commit and status from then on. */
const LONGEST_KEPT_TEXT = 500;

/** Runs the app's code for one operation, unless there is `poison`. Gives its failure, and never rejects. */
export type Operate = (
  instanceId: string,
  df: EntityOperation,
  isSignal: boolean,
  poison: Failure | undefined,
) => Promise<Failure | undefined>;

/** Runs an entity's operations for one commit, and gathers their responses and signals. */
export class Batch {
  readonly outbound: Outbound[] = [];
  lastFailure: FailedOperation | undefined;

  constructor(
    private readonly step: Step & { readonly operate: Operate },
    public value: EntityValue,
    private latestTime: number,
  ) {}

  /** The entity's clock never runs backwards, even when it moves to a worker whose own clock is behind. */
  now(): number {
    this.latestTime = Math.max(this.latestTime, this.step.system.clock.now());
    return this.latestTime;
  }

  async run(queue: JobQueue, maxOperations: number): Promise<void> {
    const { clock } = this.step.system;
    const closesAt = clock.elapsed() + LONGEST_BATCH_MS;
    for (let count = 0; count < maxOperations && clock.elapsed() < closesAt; count++) {
      const request = queue.take();
      if (!request) return;
      if (request.lockset) this.lock(queue, request);
      else this.respond(request, await this.responseTo(request));
    }
  }

  private async responseTo(request: EntityRequest): Promise<EntityResponse> {
    const { instance, settings, accusation, system } = this.step;
    const effects: OperationEffects = { value: this.value, result: undefined, signals: [] };
    const df = createOperation(entityAddress(instance.instanceId), request, effects, this.now());
    const failure = await this.step.operate(
      instance.instanceId,
      df,
      request.signal === true,
      accusation?.poison,
    );
    if (!failure || !settings.rollbackEntityOperationsOnExceptions) {
      this.value = effects.value;
      const parent = instance.instanceId;
      for (const { target, op, input, dueAt } of effects.signals)
        this.send(target, { op, signal: true, input, id: system.random.id(), parent }, dueAt);
    }
    if (!failure) return { result: effects.result };
    this.lastFailure = {
      operation: shorten(request.op ?? "", LONGEST_KEPT_TEXT),
      at: this.now(),
      errorType: failure.errorType,
      errorMessage: shorten(withoutSecrets(failure.errorMessage), LONGEST_KEPT_TEXT),
      isSignal: request.signal === true,
    };
    return { result: JSON.stringify(failure.errorMessage), exceptionType: failure.errorType, failure };
  }

  private lock(queue: JobQueue, request: EntityRequest): void {
    queue.lockedBy = { id: request.id, instanceId: request.parent, executionId: request.parentExecution };
    const pos = (request.pos ?? 0) + 1;
    const next = request.lockset?.[pos];
    if (next) this.send(next, { ...request, pos });
    else this.respond(request, {});
  }

  private respond(request: EntityRequest, response: EntityResponse): void {
    const { signal, parent: to, parentExecution: executionId, id: requestId, lockset } = request;
    if (signal || to === undefined || executionId === undefined) return;
    const message = { executionId, requestId, response: JSON.stringify(response), lockset };
    this.outbound.push({ to, message: { kind: "response", ...message } });
  }

  private send(entity: EntityAddress, request: EntityRequest, dueAt?: number): void {
    this.outbound.push(entityRequest(this.step, entityInstanceId(entity), request, dueAt));
  }
}
