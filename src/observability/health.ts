import type { Health, RunsOnHold, Problem, Standby, WorkerHealth } from "../model/health";
import { isInternal, kindOf } from "../model/run";
import { AppLease } from "../ownership/app-lease";
import { openLeaseStore } from "../ownership/create-ownership";
import { type Heartbeat, readHeartbeats } from "../ownership/heartbeats";
import type { PartitionLease } from "../ownership/lease-store";
import { type QueueBacklog, readBacklog, wantedWorkers } from "../pump/queue-backlog";
import { tolerating } from "../storage/errors";
import type { Hub } from "../store/hub";
import { readProblems } from "../store/problems";
import { isIndexBuilt } from "../store/run-index/build";
import { isSharedByAccident, sharingWarnings } from "../store/sharing";
import { formatWarnings } from "../worker/peers";
import { readOnHold } from "./on-hold";

/** More than an app that has scaled to zero needs to start. */
const LONGEST_START_MS = 60_000;
const INDEX_NOTICE =
  "The index of runs is still being built. Until it is, searches and counts may be slow or refused.";

/** Reads the hub's state from storage, so any process of the app gives the same answer. It changes no work. */
export async function health(hub: Hub, { hasRoster = true } = {}): Promise<Health> {
  const { settings } = hub;
  const [backlog, heartbeats, leases = [], recorded, onHold, isIndexed, otherOwner] = await Promise.all([
    readBacklog(hub),
    readHeartbeats(hub),
    tolerating(openLeaseStore(hub, { id: "", version: undefined }).read(), "notFound"),
    readProblems(hub),
    readOnHold(hub),
    isIndexBuilt(hub),
    settings.appLease && new AppLease(hub, settings.appLease).otherOwner(),
    tolerating(hub.catalogue.read(), "notFound"),
  ]);
  const workers = heartbeats.map((heartbeat) => toWorker(heartbeat, leases));
  // On demand, the lease lapses with the last worker, and goes to whichever app starts the next.
  const isLeaseFree = settings.workerMode !== "resident" && workers.length === 0;
  const isStandby = otherOwner && !isLeaseFree && !isSharedByAccident(hub);
  const standby = isStandby ? { primaryApp: otherOwner.appName ?? null } : null;
  const sentences = [
    ...workers.filter(({ state }) => state === "late").map(describeLateWorker),
    ...(hasRoster && workers.length === 0 ? describeLackOfWorkers(hub, backlog) : []),
    ...(onHold.count > 0 ? [describeOnHold(onHold)] : []),
    ...sharingWarnings(hub),
    ...formatWarnings(hub, heartbeats),
  ];
  const problems = [...recorded.map(withoutInternalId), ...sentences.map((cause) => ({ cause }))];
  return {
    hubName: settings.hubName,
    status: problems.length > 0 ? "trouble" : "ok",
    problems,
    notices: [...(standby ? [describeStandby(standby)] : []), ...(isIndexed ? [] : [INDEX_NOTICE])],
    standby,
    onHold,
    wantedWorkers: wantedWorkers(backlog, workers.length, settings),
    workers,
    partitions: backlog.controlQueues.map((queue, partition) => ({
      ...queue,
      owner: leases[partition]?.owner ?? null,
      nextOwner: leases[partition]?.nextOwner ?? null,
    })),
    workItemQueue: backlog.workItemQueue,
  };
}

function toWorker(heartbeat: Heartbeat, leases: readonly PartitionLease[]): WorkerHealth {
  const { id, name, version, isLate, isLeaving, silentMs } = heartbeat;
  return {
    id,
    name: name ?? id,
    version: version ?? null,
    state: isLate ? "late" : isLeaving ? "leaving" : "live",
    silentMs,
    partitions: leases.filter(({ owner }) => owner === id).map(({ partition }) => partition),
  };
}

function describeLateWorker({ name, silentMs, partitions }: WorkerHealth): string {
  const silence = `The worker ${name} has not been heard from for ${seconds(silentMs)}, and may have stopped.`;
  if (partitions.length === 0) return silence;
  const held = `${partitions.length === 1 ? "partition" : "partitions"} ${partitions.join(", ")}`;
  return `${silence} Work in ${held} waits until it is back or another worker takes over.`;
}

/** On demand, having no worker is the usual state of an idle hub. */
function describeLackOfWorkers({ settings }: Hub, { controlQueues, workItemQueue }: QueueBacklog): string[] {
  const waitMs = Math.max(...[...controlQueues, workItemQueue].map((queue) => queue.waitMs));
  if (waitMs >= LONGEST_START_MS)
    return [`No worker is running, and work has waited for ${seconds(waitMs)}.`];
  return settings.workerMode === "resident" ? ["No worker is running."] : [];
}

function describeOnHold({ count, isAtLeast }: RunsOnHold): string {
  const runs = `${isAtLeast ? "At least " : ""}${count} ${count === 1 ? "run is" : "runs are"}`;
  return `${runs} on hold, for lack of a suitable worker or of a repair.`;
}

function describeStandby({ primaryApp }: Standby): string {
  const primary = primaryApp === null ? "Another app" : `The app ${JSON.stringify(primaryApp)}`;
  return `This app is a standby, and runs nothing. ${primary} is the primary, and the workers shown are its own.`;
}

function seconds(ms: number): string {
  return `${Math.round(ms / 1000)} s`;
}

/** No route or page opens such an id, so the cause says what is held up. */
function withoutInternalId(problem: Problem): Problem {
  const { cause, instanceId = "" } = problem;
  if (!isInternal(instanceId)) return problem;
  const kind = kindOf(instanceId);
  return { cause: `${cause} (the ${kind} ${instanceId.slice(`@@${kind}@`.length)})` };
}
