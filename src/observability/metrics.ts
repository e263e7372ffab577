import { createNoopMeter, type Histogram, metrics } from "@opentelemetry/api";
import { isInternal } from "../model/run";
import type { ReceiveNotice } from "../store/events";
import type { Hub } from "../store/hub";
import { activityStatus } from "./activity-status";

/** In seconds. The SDK's own suit milliseconds. */
const BUCKETS = [0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800, 3600, 86_400];

/** Listens only if an SDK is registered by now: unlike a tracer, a meter does not find a later one. */
export function recordMetrics({ events, settings }: Hub): void {
  const meter = metrics.getMeter("perdure");
  if (meter === createNoopMeter()) return;

  const seconds = (name: string, description: string): Histogram =>
    meter.createHistogram(name, { description, unit: "s", advice: { explicitBucketBoundaries: BUCKETS } });
  const queueWait = seconds("perdure.queue.wait", "From a message being due to its first receive");
  const episodes = seconds("perdure.episode.duration", "From taking an instance's messages to their commit");
  const activities = seconds("perdure.activity.duration", "One run of an activity");
  const orchestrations = seconds("perdure.orchestration.duration", "From an execution's creation to its end");
  const failures = meter.createCounter("perdure.failures", {
    description: "Failed orchestrations and activity attempts",
    unit: "{failure}",
  });
  const labels = (
    type: string,
    { name, version }: { name: string; version?: string },
  ): Record<string, string> => ({
    "durabletask.hub": settings.hubName,
    "durabletask.type": type,
    "durabletask.task.name": name,
    ...(version !== undefined && { "durabletask.task.version": version }),
  });

  events.on("received", (notice) => {
    if (notice.message.dequeueCount > 1) return;
    const queue = { "durabletask.hub": settings.hubName, "messaging.destination.name": notice.queueName };
    queueWait.record(waitMs(notice) / 1000, queue);
  });

  events.on("committed", ({ instanceId, run, durationMs, events: recorded }) => {
    if (isInternal(instanceId)) return;
    const own = labels(run.kind, run);
    episodes.record(durationMs / 1000, own);
    for (const event of recorded) {
      if (event.type !== "ExecutionCompleted") continue;
      const lifeMs = Math.max(0, event.timestamp - run.createdAt);
      orchestrations.record(lifeMs / 1000, { ...own, "durabletask.task.status": event.status });
      if (event.status === "Failed") failures.add(1, { ...own, "error.type": event.failure?.errorType });
    }
  });

  events.on("activityRan", (item, outcome, durationMs, signal) => {
    const own = labels("activity", item);
    const status = activityStatus(outcome, signal);
    activities.record(durationMs / 1000, { ...own, "durabletask.task.status": status });
    if (status === "Failed" && outcome.type === "TaskFailed")
      failures.add(1, { ...own, "error.type": outcome.failure?.errorType });
  });
}

/** By the queue service's clock, which tells whole seconds. A timer's own delay is no wait. */
function waitMs({ message, hideSeconds, body }: ReceiveNotice): number {
  const receivedAt = message.visibleAt - hideSeconds * 1000;
  const { dueAt = 0 } = body as { dueAt?: number };
  return Math.max(0, receivedAt - Math.max(message.insertedAt, dueAt));
}
