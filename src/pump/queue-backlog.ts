import { z } from "zod";
import type { Settings } from "../config/settings";
import type { QueueState } from "../model/health";
import { tolerating } from "../storage/errors";
import { MAX_RECEIVE_COUNT } from "../storage/limits";
import type { Queue, QueueMessage } from "../storage/port";
import type { Hub } from "../store/hub";
import { open } from "../store/message-text";

/** A wait this long is more than polling and rounding explain. */
const LATE_MS = 2000;

const dueTime = z.object({ dueAt: z.number().optional() });

export interface QueueBacklog {
  readonly controlQueues: readonly QueueState[];
  readonly workItemQueue: QueueState;
}

function queuesOf({ queues }: Hub): [workItems: Queue, ...control: Queue[]] {
  return [queues.workItemQueue, ...queues.controlQueues];
}

export async function hasWaitingMessages(hub: Hub): Promise<boolean> {
  const fronts = await Promise.all(queuesOf(hub).map((queue) => tolerating(queue.peek(1), "notFound")));
  // A queue that has been deleted needs a worker too, to repair it.
  return fronts.some((front) => front?.length !== 0);
}

/** Hidden ones count, and so does a queue that has been deleted. */
export async function hasAnyMessages(hub: Hub): Promise<boolean> {
  const lengths = await Promise.all(queuesOf(hub).map((queue) => tolerating(queue.length(), "notFound")));
  return lengths.some((length) => length !== 0);
}

/** A timer has been waiting since it was due, not since it was set. */
async function waitingSince(hub: Hub, { text, insertedAt }: QueueMessage): Promise<number> {
  const opened = await open(hub.largeValues, dueTime, text);
  return Math.max(insertedAt, (opened.kind === "read" && opened.body.dueAt) || 0);
}

export async function readBacklog(hub: Hub): Promise<QueueBacklog> {
  const stateOf = async (queue: Queue): Promise<QueueState> => {
    const look = Promise.all([queue.peek(MAX_RECEIVE_COUNT), queue.length()]);
    const [messages = [], length = 0] = (await tolerating(look, "notFound")) ?? [];
    // A message that was put back does not tell when, and its age would pass for a backlog.
    const first = messages.find((message) => message.dequeueCount === 0);
    const since = first ? await waitingSince(hub, first) : Infinity;
    const waitMs = Math.max(hub.system.clock.now() - since, 0);
    return { name: queue.name, length: Math.max(length, messages.length), waiting: messages.length, waitMs };
  };
  const [workItems, ...control] = queuesOf(hub);
  const [workItemQueue, controlQueues] = await Promise.all([
    stateOf(workItems),
    Promise.all(control.map(stateOf)),
  ]);
  return { controlQueues, workItemQueue };
}

/** How many workers the backlog calls for, given that `workerCount` are running. Sleeping instances need none. */
export function wantedWorkers(backlog: QueueBacklog, workerCount: number, settings: Settings): number {
  const { workItemQueue, controlQueues } = backlog;
  const toRunAll = Math.ceil(workItemQueue.length / settings.maxConcurrentActivityFunctions);
  // Local activities fill slots without being queued, so a late work item means that all workers are full.
  const forActivities =
    workItemQueue.waitMs >= LATE_MS
      ? Math.max(toRunAll, workerCount + 1)
      : Math.min(toRunAll, Math.max(workerCount, 1));
  // One worker reads each partition, so each that falls behind can use one worker and no more.
  const forPartitions = controlQueues.filter(
    ({ waiting, waitMs }) => waiting === MAX_RECEIVE_COUNT && waitMs >= LATE_MS,
  ).length;
  return Math.max(forActivities, forPartitions, controlQueues.some(({ waiting }) => waiting > 0) ? 1 : 0);
}
