import {
  type EntityCustomStatus,
  entityInput,
  type EntityValue,
  readEntityInput,
} from "../../model/entity-state";
import type { Failure, HistoryEvent } from "../../model/history";
import { type EntityJob, JobQueue, mayRun } from "../../model/job-queue";
import type { Run } from "../../model/ledger";
import { admit, ageOrder, isDuplicate, takeEarly } from "../../model/message-order";
import { type Message, reportsLoss, type StampedMessage } from "../../model/messages";
import { NOTE_LIFE_MS } from "../../store/notes";
import type { WorkerContext } from "../context";
import { type Change, type Handler, isWithinChain, type Parcel } from "../sessions/change";
import { recheckEarlyMessages } from "../sessions/nudges";
import type { StoredInstance } from "../sessions/stored-instance";
import { EntityBatch } from "./entity-batch";
import { type MissingCode, missingCode, putOff } from "./missing-code";

const STATE_ROWS = 3;

/** Turns an entity's messages into batches of operations, each stored by one commit. */
export class EntityHandler implements Handler {
  private value: EntityValue | undefined;
  private missing: MissingCode | undefined;
  private readonly isKept = (job: EntityJob): boolean => this.missing?.keeps(job) ?? false;

  constructor(
    private readonly context: WorkerContext,
    private readonly instance: StoredInstance,
  ) {}

  get hasWork(): boolean {
    const { run } = this.instance.ledger;
    return run?.queue?.some((job) => !this.isKept(job) && mayRun(job, run.lockedBy)) ?? false;
  }

  /** An entity wants every message, and its marks tell the duplicates. */
  isExpected(): boolean {
    return this.instance.hasHistory;
  }

  async handle(parcels: readonly Parcel[], isSuspect: boolean): Promise<Change | undefined> {
    const { instance, context } = this;
    const { ledger, instanceId } = instance;
    const { settings, system } = context.hub;
    // A predecessor this old may have gone to an entity that has since been purged and forgotten.
    if (!instance.hasHistory) ledger.order.horizon = (system.clock.now() - NOTE_LIFE_MS) * 1000;
    ledger.commit = Math.max(ledger.commit, instance.hasHistory ? 0 : (instance.record?.commit ?? 0));
    const continues = this.hasWork && isWithinChain(parcels);
    ageOrder(ledger.order, system.clock.now(), settings.entityMessageReorderWindowMs);
    const ready = parcels.flatMap((parcel) =>
      parcel.messages.flatMap((message) => this.admit(parcel, message)),
    );
    if (!continues && !parcels.some(({ verdict }) => verdict === "recorded")) return undefined;

    const run = (ledger.run ??= this.newRun());
    const jobs = run.queue ?? [];
    for (const message of [...ready, ...takeEarly(ledger.order, settings.entityMessageReorderWindowMs)]) {
      if (message.kind === "request") jobs.push({ request: message.request });
      else if (message.kind === "release") jobs.push({ releases: message.lockId });
    }
    this.missing = await missingCode(context, run);
    const runBatch = (poison: Failure | undefined, isAccused = false): Promise<Change> => {
      if (isAccused)
        run.singleBatchesLeft ??= Math.min(jobs.length, settings.maxEntityOperationBatchSize) || undefined;
      return this.runBatch(run, jobs, poison);
    };
    const change = await (isSuspect || run.singleBatchesLeft
      ? context.suspects.runStep(instanceId, attemptAt(ledger.commit, jobs, run), runBatch)
      : context.suspects.beside(() => runBatch(undefined)));

    run.singleBatchesLeft = Math.min((run.singleBatchesLeft ?? 1) - 1, run.queue?.length ?? 0) || undefined;
    run.waitingFor = [];
    if (this.missing && run.queue?.some(this.isKept)) putOff(context, ledger, run, this.missing.obstacle);
    else run.putOff = undefined;
    // An entity holds no tasks, and this commit's chain takes on all else that earlier ones owed.
    ledger.anchors = {};
    recheckEarlyMessages(instanceId, ledger, system);
    return change;
  }

  private admit(parcel: Parcel, message: Message): StampedMessage[] {
    const { order } = this.instance.ledger;
    if (!("stamp" in message) || isDuplicate(order, message.stamp)) return [];
    if (message.kind === "nudge" && !this.instance.ledger.run && !reportsLoss(message)) return [];
    parcel.verdict = "recorded";
    return admit(order, message);
  }

  private async runBatch(run: Run, jobs: EntityJob[], poison: Failure | undefined): Promise<Change> {
    const { instance, context } = this;
    const { settings } = context.hub;
    const queue = new JobQueue(
      jobs.filter((job) => !this.isKept(job)),
      run.lockedBy,
    );
    const before = this.value ?? (await this.readValue());
    const batch = new EntityBatch(context, instance.instanceId, instance.ledger, before, run.updatedAt);
    await batch.run(queue, run.singleBatchesLeft ? 1 : settings.maxEntityOperationBatchSize, poison);

    const { value } = batch;
    const isNew = instance.length !== STATE_ROWS;
    this.value = value;
    const remaining = new Set(queue.remaining);
    run.queue = jobs.filter((job) => remaining.has(job) || this.isKept(job));
    run.lockedBy = queue.lockedBy;
    run.updatedAt = batch.now();
    run.customStatus = JSON.stringify({
      entityExists: value.exists || undefined,
      queueSize: run.queue.length || undefined,
      lockedBy: run.lockedBy?.instanceId,
    } satisfies EntityCustomStatus);
    const isUnchanged = !isNew && value.exists === before.exists && value.state === before.state;
    return isUnchanged ? { events: [] } : { restart: true, events: this.stateRows(run, value) };
  }

  /** Microsoft's form: each state is the input of a new execution. Three rows always fit one transaction. */
  private stateRows(run: Run, value: EntityValue): HistoryEvent[] {
    const { instanceId } = this.instance;
    const timestamp = run.updatedAt;
    const executionId = this.context.hub.system.random.id();
    run.executionId = executionId;
    return [
      { type: "OrchestratorStarted", timestamp },
      {
        type: "ExecutionStarted",
        timestamp,
        instanceId,
        executionId,
        name: instanceId,
        input: entityInput(value),
      },
      { type: "OrchestratorCompleted", timestamp },
    ];
  }

  private async readValue(): Promise<EntityValue> {
    const events = await this.instance.readEvents();
    return readEntityInput(events.find((event) => event.type === "ExecutionStarted")?.input);
  }

  private newRun(): Run {
    const { clock, random } = this.context.hub.system;
    const runId = random.id();
    return {
      runId,
      executionId: runId,
      generation: 0,
      rewinds: 0,
      name: this.instance.instanceId,
      status: "Running",
      waitingFor: [],
      createdAt: clock.now(),
      updatedAt: clock.now(),
      actionCount: 0,
    };
  }
}

/** Names the operation that would run first, since uncommitted messages can come in another order each time. */
function attemptAt(commit: number, jobs: EntityJob[], { lockedBy }: Run): string {
  return `${commit}/${JSON.stringify(new JobQueue(jobs, lockedBy).take())}`;
}
