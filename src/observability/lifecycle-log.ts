import type { Failure, HistoryEvent, Payload } from "../model/history";
import { isInternal } from "../model/run";
import { firingIn, parentInstanceIdIn } from "../model/schedule-state";
import type { CommitNotice } from "../store/events";
import type { Hub } from "../store/hub";
import { DURABLE_LOG, type LogFields, type LogLevel, withSource } from "../system/logger";
import { activityStatus } from "./activity-status";
import { excerpt } from "./excerpt";
import { logScheduleNews } from "./schedule-log";

type Line = readonly [level: LogLevel, message: string, fields?: LogFields];

/** Logs what happens to each instance. Without `withSteps`, an ordinary step builds no line at all. */
export function logLifecycle({ events, settings, system }: Hub, withSteps: boolean): void {
  const logger = withSource(system.logger, DURABLE_LOG);

  function value(label: string, json: Payload): LogFields {
    if (json === undefined) return {};
    return settings.tracing.traceInputsAndOutputs
      ? { [label]: excerpt(json) }
      : { [`${label}Bytes`]: Buffer.byteLength(json) };
  }

  /** On a developer's machine, the log is where one looks for the line that threw. */
  function withFrames(message: string, failure: Failure | undefined): string {
    const frames = system.machine && failure?.stackTrace?.match(/(?<=^ {4})at .*/gm);
    return [message, ...(frames ?? [])].join("\n");
  }

  function milestone(event: HistoryEvent, { run }: CommitNotice): Line | undefined {
    switch (event.type) {
      case "ExecutionStarted": {
        const fields = {
          parentInstanceId: parentInstanceIdIn(event.parent),
          schedule: firingIn(event.parent)?.name,
          ...value("input", event.input),
        };
        return event.executionId === run.runId
          ? ["info", "Orchestration started", fields]
          : ["info", "Orchestration continued as new", fields];
      }
      case "ExecutionCompleted": {
        if (event.status === "Failed")
          return ["error", withFrames("Orchestration failed", event.failure), cause(event.failure)];
        if (event.status === "Canceled") return ["info", "Orchestration canceled", reason(event.result)];
        if (event.status === "Terminated") return ["info", "Orchestration terminated", reason(event.result)];
        const durationMs = event.timestamp - run.createdAt;
        return ["info", "Orchestration completed", { durationMs, ...value("output", event.result) }];
      }
      case "CancelRequested":
        return event.timeoutMs === undefined
          ? ["info", "Orchestration asked to cancel", reason(event.reason)]
          : ["info", "Orchestration reached its deadline", { timeoutMs: event.timeoutMs }];
      case "ExecutionSuspended":
        return ["info", "Orchestration suspended", reason(event.reason)];
      case "ExecutionResumed":
        return ["info", "Orchestration resumed", reason(event.reason)];
      case "GenericEvent":
        return ["info", "Orchestration rewound"];
      default:
        return undefined;
    }
  }

  function step(event: HistoryEvent): Line | undefined {
    switch (event.type) {
      case "TaskScheduled":
        return ["debug", "Activity scheduled", { activity: event.name, ...value("input", event.input) }];
      case "SubOrchestrationInstanceCreated":
        return ["debug", "Sub-orchestration scheduled", { childInstanceId: event.instanceId }];
      case "TimerCreated":
        return ["debug", "Timer created", { fireAt: new Date(event.fireAt).toISOString() }];
      case "TimerFired":
        return ["debug", "Timer fired"];
      case "EventRaised":
        return ["debug", "Event received", { event: event.name, ...value("input", event.input) }];
      case "UpdateReceived":
        return ["debug", "Update received", { update: event.name, ...value("input", event.input) }];
      case "CallbackReceived":
        return ["debug", "Callback received", value("input", event.input)];
      default:
        return undefined;
    }
  }

  events.on("committed", (commit) => {
    const { instanceId, run } = commit;
    if (run.kind === "schedule") logScheduleNews(logger, run);
    if (isInternal(instanceId)) return;
    if (run.kind === "entity") {
      if (withSteps) logger.debug("Entity operations committed", { instanceId, name: run.name });
      return;
    }
    for (const event of commit.events) {
      const line = milestone(event, commit) ?? (withSteps ? step(event) : undefined);
      if (!line) continue;
      const [level, message, fields] = line;
      logger[level](message, { instanceId, name: run.name, version: run.version, ...fields });
    }
  });

  events.on("activityRan", ({ instanceId, name, version, attempt }, outcome, durationMs, signal) => {
    const status = activityStatus(outcome, signal);
    if (status !== "Failed" && !withSteps) return;
    const fields = { instanceId, name, version, attempt, durationMs: Math.round(durationMs) };
    if (status === "Canceled") {
      logger.debug("Activity canceled", fields);
    } else if (outcome.type === "TaskFailed") {
      logger.warn(withFrames("Activity failed", outcome.failure), { ...fields, ...cause(outcome.failure) });
    } else if (outcome.type === "TaskCompleted") {
      logger.debug("Activity completed", { ...fields, ...value("output", outcome.result) });
    }
  });
}

function cause(failure: Failure | undefined): LogFields {
  return failure ? { errorType: failure.errorType, error: excerpt(failure.errorMessage) } : {};
}

function reason(text: string | undefined): LogFields {
  return text ? { reason: excerpt(text) } : {};
}
