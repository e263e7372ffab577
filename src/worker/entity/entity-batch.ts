import {
  entityAddress,
  entityInstanceId,
  type EntityRequest,
  type EntityResponse,
} from "../../model/entity-protocol";
import type { EntityValue } from "../../model/entity-state";
import type { Failure } from "../../model/history";
import type { JobQueue } from "../../model/job-queue";
import type { Ledger } from "../../model/ledger";
import { describeFailure } from "../../replay/failures";
import { createOperation, type OperationEffects, type OutgoingSignal } from "../../step/entity/operation";
import { DURABLE_LOG } from "../../system/logger";
import type { WorkerContext } from "../context";
import { within } from "../deadline";
import { requestLetter } from "../sessions/entity-requests";
import { unknownFunction } from "../unknown-function";

/** Slow operations are committed in several batches, so that callers and a stopping worker need not wait. */
const LONGEST_BATCH_MS = 5000;

/** Runs an entity's operations for one commit. Replies and signals go to the ledger's outbox. */
export class EntityBatch {
  constructor(
    private readonly context: WorkerContext,
    private readonly instanceId: string,
    private readonly ledger: Ledger,
    public value: EntityValue,
    private latestTime: number,
  ) {}

  /** The entity's clock never runs backwards, even when it moves to a worker whose own clock is behind. */
  now(): number {
    this.latestTime = Math.max(this.latestTime, this.context.hub.system.clock.now());
    return this.latestTime;
  }

  /** With `poison`, operations fail with it instead of running. */
  async run(queue: JobQueue, maxOperations: number, poison: Failure | undefined): Promise<void> {
    const { clock } = this.context.hub.system;
    const closesAt = clock.elapsed() + LONGEST_BATCH_MS;
    for (let count = 0; count < maxOperations && clock.elapsed() < closesAt; count++) {
      const request = queue.take();
      if (!request) return;
      if (request.lockset) this.lock(queue, request);
      else this.respond(request, poison ? this.failed(request, poison) : await this.operate(request));
    }
  }

  private async operate(request: EntityRequest): Promise<EntityResponse> {
    const { program, hub } = this.context;
    const entity = entityAddress(this.instanceId);
    const code = program.entity(entity.name);
    if (!code) return this.failed(request, unknownFunction(entity.name, "entity"));

    const effects: OperationEffects = { value: this.value, result: undefined, signals: [] };
    try {
      const operation = code(createOperation(entity, request, effects, this.now()));
      await within(hub.system.clock, hub.settings.functionTimeoutMs, "The entity operation", operation);
      this.keep(effects);
      return { result: effects.result };
    } catch (error) {
      if (!hub.settings.rollbackEntityOperationsOnExceptions) this.keep(effects);
      return this.failed(request, describeFailure(error));
    }
  }

  private keep({ value, signals }: OperationEffects): void {
    this.value = value;
    for (const signal of signals) this.signal(signal);
  }

  private failed({ op, signal }: EntityRequest, failure: Failure): EntityResponse {
    const fields = { instanceId: this.instanceId, operation: op ?? "", error: failure.errorMessage };
    // Nobody waits for a signal, so the log is the only place where its failure shows.
    if (signal)
      this.context.hub.system.logger.error("A signalled entity operation failed", fields, DURABLE_LOG);
    return { result: JSON.stringify(failure.errorMessage), exceptionType: failure.errorType, failure };
  }

  private lock(queue: JobQueue, request: EntityRequest): void {
    queue.lockedBy = { id: request.id, instanceId: request.parent, executionId: request.parentExecution };
    const pos = (request.pos ?? 0) + 1;
    const next = request.lockset?.[pos];
    if (next) this.send(entityInstanceId(next), { ...request, pos });
    else this.respond(request, {});
  }

  private respond(
    { signal, parent, parentExecution, id, lockset }: EntityRequest,
    response: EntityResponse,
  ): void {
    if (signal || parent === undefined || parentExecution === undefined) return;
    this.ledger.outbox.push({
      to: parent,
      message: {
        kind: "response",
        executionId: parentExecution,
        requestId: id,
        response: JSON.stringify(response),
        lockset,
      },
    });
  }

  private signal({ target, op, input, dueAt }: OutgoingSignal): void {
    const id = this.context.hub.system.random.id();
    this.send(entityInstanceId(target), { op, signal: true, input, id, parent: this.instanceId }, dueAt);
  }

  private send(to: string, request: EntityRequest, dueAt?: number): void {
    const { order, outbox } = this.ledger;
    outbox.push(requestLetter(order, to, request, dueAt, this.context.hub.system));
  }
}
