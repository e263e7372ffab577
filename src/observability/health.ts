import { isInternal, kindOf } from "../model/run";
import { openLeaseStore } from "../ownership/create-ownership";
import { Roster } from "../ownership/roster";
import { type QueueState, readBacklog, wantedWorkers } from "../pump/queue-backlog";
import { tolerating } from "../storage/errors";
import type { Hub } from "../store/hub";
import { type Problem, readProblems } from "../store/problems";
import { sharingWarnings } from "../store/sharing";
import { formatWarnings } from "../worker/peers";

export interface Health {
  readonly hubName: string;
  /** What needs a person, in words. Empty when all is well. */
  readonly problems: readonly Problem[];
  /** The number for an autoscaler to aim at. */
  readonly wantedWorkers: number;
  readonly workers: readonly { readonly id: string; readonly version: string | null }[];
  readonly partitions: readonly PartitionHealth[];
  readonly workItemQueue: QueueState;
}

export interface PartitionHealth extends QueueState {
  readonly owner: string | null;
  /** The worker to which the partition is being handed. */
  readonly nextOwner: string | null;
}

/** Reads the hub's state from storage, so any process gives the same answer. It writes nothing. */
export async function health(hub: Hub): Promise<Health> {
  const [backlog, workers, leases, problems] = await Promise.all([
    readBacklog(hub),
    new Roster(hub).read(),
    tolerating(openLeaseStore(hub, { id: "", version: undefined }).read(), "notFound"),
    readProblems(hub),
    tolerating(hub.catalogue.read(), "notFound"),
  ]);
  return {
    hubName: hub.settings.hubName,
    problems: [
      ...problems.map(withoutInternalId),
      ...[...sharingWarnings(hub), ...formatWarnings(hub, workers)].map((cause) => ({ cause })),
    ],
    wantedWorkers: wantedWorkers(backlog, workers.length, hub.settings),
    workers: workers.map(({ id, version }) => ({ id, version: version ?? null })),
    partitions: backlog.controlQueues.map((queue, partition) => ({
      ...queue,
      owner: leases?.[partition]?.owner ?? null,
      nextOwner: leases?.[partition]?.nextOwner ?? null,
    })),
    workItemQueue: backlog.workItemQueue,
  };
}

/** No route or page opens such an id, so the cause says what is held up. */
function withoutInternalId(problem: Problem): Problem {
  const { cause, instanceId = "" } = problem;
  if (!isInternal(instanceId)) return problem;
  const kind = kindOf(instanceId);
  return { cause: `${cause} (the ${kind} ${instanceId.slice(`@@${kind}@`.length)})` };
}
