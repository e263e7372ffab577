import { type BacklogReading, firstPageFor } from "../../model/job-backlog";
import {
  entityInput,
  entitySummary,
  type EntityValue,
  queueSize,
  readEntityInput,
  readEntitySummary,
} from "../../model/entity-state";
import type { HistoryEvent } from "../../model/history";
import { type Message, type Outbound, reportsLoss } from "../../model/messages";
import type { Obstacle } from "../../model/obstacle";
import { type EntityJob, type EntityLock, type EntityRun, isSignal, type Run } from "../../model/run";
import { nudge } from "../outbound";
import { type Change, type Decision, type Instance, lastCommit, type NeedsHistory, type Step } from "../step";
import { admitMessages, unclaimedRun } from "../unclaimed";
import { Batch, type Operate } from "./batch";
import { JobQueue, mayRun } from "./job-queue";
import { emptyBacklog, OpenBacklog } from "./open-backlog";
import { pageOut } from "./paging";

const STATE_ROWS = 3;

type EntityStep = Step<EntityRun, EntityMemory> & EntityFacts;

export interface EntityMemory {
  readonly value: EntityValue;
  readonly whereCodeIs: EntityFacts["code"]["is"];
}

/** What was loaded for a step. */
export interface EntityFacts {
  /** A worker that lacks the code still stores the operations, in order, for one that has it. */
  readonly code:
    | { readonly is: "here" }
    /** Every job waits for another worker. */
    | { readonly is: "elsewhere"; readonly obstacle: Obstacle }
    /** No worker has ever had it, so a caller is told at once. A signal has nobody to tell, and waits. */
    | { readonly is: "nowhere"; readonly obstacle: Obstacle };
  readonly backlogReading: BacklogReading;
  readonly operate: Operate;
  /** For how long to put off work that has been put off `tries` times. */
  readonly pauseSeconds: (obstacle: Obstacle, tries: number) => number;
}

/** The waiting jobs that a step can see. */
interface Waiting {
  readonly backlog: OpenBacklog;
  /** The ledger's, and then the new ones. */
  readonly tail: readonly EntityJob[];
}

/** Queues an entity's new operations, and runs a batch of them for one commit to store. */
export async function decideEntity(step: EntityStep): Promise<Decision<EntityMemory> | NeedsHistory> {
  const { instance, history, accusation, settings, code } = step;
  const { dispositionOf, waiting, hasNews } = queueJobs(step);
  if (!hasNews) return { dispositionOf, memory: step.memory };
  const before = history ? valueIn(history) : step.memory?.value;
  if (!before) return { needsHistory: "whole" };

  const batchSize = settings.maxEntityOperationBatchSize;
  const found: EntityRun = instance.run ?? { kind: "entity", ...unclaimedRun(step) };
  const jobCount = waiting.backlog.jobs.length + waiting.tail.length;
  const singleBatches = found.singleBatchesLeft ?? (accusation ? Math.min(jobCount, batchSize) : 0);
  const runnable = runnableJobs(step, waiting);
  const batch = new Batch(step, before, found.updatedAt);
  await batch.run(runnable, singleBatches > 0 ? 1 : batchSize);

  const { value } = batch;
  const { sideRows, ...left } = jobsLeft(step, waiting, runnable);
  const isSame = value.exists === before.exists && value.state === before.state;
  const isUnchanged = isSame && instance.historyLength === STATE_ROWS;
  const executionId = isUnchanged ? found.executionId : step.system.random.id();
  const obstacle = code.is !== "here" && someMustWait(left, code.is) ? code.obstacle : undefined;
  const { putOff, reminder } = obstacle ? putOffJobs(step, found, obstacle) : {};
  const lastFailure = batch.lastFailure ?? readEntitySummary(found.customStatus).lastFailure;
  const run: EntityRun = {
    ...found,
    ...left,
    executionId,
    customStatus: entitySummary(value.exists, left, lastFailure),
    waitingFor: obstacle ? [obstacle.hold] : [],
    updatedAt: batch.now(),
    singleBatchesLeft: Math.min(Math.max(singleBatches - 1, 0), queueSize(left)) || undefined,
    putOff,
  };
  const outbound = reminder ? [...batch.outbound, reminder] : batch.outbound;
  const events = isUnchanged ? [] : stateRows(instance, run, value);
  // An entity has no tasks, so this commit's chain takes on all that earlier ones owed.
  const change = { run, restart: !isUnchanged, events, sideRows, outbound, earlierTasks: "forget" } as const;
  return { dispositionOf, change, obstacle, memory: { value, whereCodeIs: code.is } };
}

export function hasRunnableJobs({ run }: Instance<EntityRun>, memory: EntityMemory | undefined): boolean {
  const whereCodeIs = memory?.whereCodeIs ?? "here";
  const { queue = [], backlog, lockedBy } = run ?? {};
  if (queue.some((job) => !mustWait(job, whereCodeIs) && mayRun(job, lockedBy))) return true;
  if (!backlog || whereCodeIs === "elsewhere") return false;
  return firstPageFor(backlog, { lockedBy, skipsSignals: whereCodeIs === "nowhere" }) < backlog.end;
}

/** Names the operation that would run first, since uncommitted messages can come in another order each time. */
export function nextAttempt(step: EntityStep): string | undefined {
  const { waiting, hasNews } = queueJobs(step);
  const first = runnableJobs(step, waiting).take();
  return hasNews ? `${lastCommit(step.instance)}/${JSON.stringify(first)}` : undefined;
}

/** An entity wants every message, and its marks tell the duplicates. */
function queueJobs(
  step: EntityStep,
): Pick<Decision, "dispositionOf"> & { waiting: Waiting; hasNews: boolean } {
  const { instance, chain, memory } = step;
  const isWanted = (message: Message): boolean =>
    message.kind === "nudge" ? instance.run !== undefined || reportsLoss(message) : "stamp" in message;
  const { recorded, ready, dispositionOf } = admitMessages(step, isWanted);
  const tail = [...(instance.run?.queue ?? [])];
  for (const message of ready) {
    if (message.kind === "request") tail.push({ request: message.request });
    else if (message.kind === "release") tail.push({ releases: message.lockId });
  }
  const hasNews = recorded.size > 0 || (chain !== undefined && hasRunnableJobs(instance, memory));
  const stored = instance.run?.backlog ?? emptyBacklog(lastCommit(instance) + 1);
  return { dispositionOf, waiting: { backlog: new OpenBacklog(stored, step.backlogReading), tail }, hasNews };
}

function runnableJobs({ instance, code }: EntityStep, { backlog, tail }: Waiting): JobQueue {
  const jobs = [...backlog.jobs, ...tail].filter((job) => !mustWait(job, code.is));
  const isBehindGap = (job: EntityJob, lockedBy: EntityLock | undefined): boolean =>
    backlog.mayHideEarlier(job, { lockedBy, skipsSignals: code.is === "nowhere" });
  return new JobQueue(jobs, instance.run?.lockedBy, isBehindGap);
}

/** What still waits after a batch, and where it is kept. */
function jobsLeft(
  { instance, code }: EntityStep,
  { backlog, tail }: Waiting,
  { remaining, lockedBy }: JobQueue,
): Pick<EntityRun, "queue" | "backlog" | "lockedBy"> & Pick<Change, "sideRows"> {
  const notRun = new Set(remaining);
  const waits = (job: EntityJob): boolean => notRun.has(job) || mustWait(job, code.is);
  const newest = tail.filter(waits);
  if (instance.hubFormat < 2) return { queue: newest, lockedBy };
  const { queue, added } = pageOut(newest, instance.run?.backlog !== undefined, lockedBy);
  return {
    queue,
    lockedBy,
    ...backlog.after(waits, added, { lockedBy, skipsSignals: code.is === "nowhere" }),
  };
}

function someMustWait({ queue, backlog }: Partial<EntityRun>, whereCodeIs: "elsewhere" | "nowhere"): boolean {
  const paged = whereCodeIs === "elsewhere" ? backlog?.size : backlog?.signals;
  return Boolean(paged || queue?.some((job) => mustWait(job, whereCodeIs)));
}

function mustWait(job: EntityJob, whereCodeIs: EntityMemory["whereCodeIs"]): boolean {
  return whereCodeIs === "elsewhere" || (whereCodeIs === "nowhere" && isSignal(job));
}

/** Sees to it that a nudge brings the waiting jobs up again, unless one is due in time already. */
function putOffJobs(
  { instance, system, pauseSeconds }: EntityStep,
  { putOff }: EntityRun,
  obstacle: Obstacle,
): { putOff?: EntityRun["putOff"]; reminder?: Outbound } {
  const now = system.clock.now();
  const { tries = 0, until = now } = putOff ?? {};
  const dueAt = now + pauseSeconds(obstacle, tries) * 1000;
  if (now < until && until <= dueAt) return { putOff };
  const reminder = nudge(instance.instanceId, system, { dueAt });
  return { putOff: { tries: tries + 1, until: dueAt }, reminder };
}

/** Microsoft's form: each state is the input of a new execution. Three rows always fit one transaction. */
function stateRows({ instanceId }: Instance, run: Run, value: EntityValue): HistoryEvent[] {
  const { executionId, updatedAt: timestamp } = run;
  const input = entityInput(value);
  return [
    { type: "OrchestratorStarted", timestamp },
    { type: "ExecutionStarted", timestamp, instanceId, executionId, name: instanceId, input },
    { type: "OrchestratorCompleted", timestamp },
  ];
}

function valueIn(history: readonly HistoryEvent[]): EntityValue {
  return readEntityInput(history.find((event) => event.type === "ExecutionStarted")?.input);
}
