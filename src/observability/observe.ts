import type { Environment } from "../config/app-settings";
import type { Hub } from "../store/hub";
import type { Program } from "../worker/program";
import { EventGridNotifier } from "./event-grid";
import { logLifecycle } from "./lifecycle-log";
import { recordMetrics } from "./metrics";
import { traceActivities, traceOrchestrations } from "./tracing";

export interface ObserveOptions {
  readonly env: Environment;
  /** Whether the logger shows debug lines. */
  readonly logsSteps?: boolean;
}

export interface Observed {
  /** For the worker to run in place of the one given. */
  readonly program: Program;
  readonly notifier: EventGridNotifier | undefined;
}

/** Has what this process's worker does logged, traced, measured and announced, as the hub's settings ask. */
export function observe(hub: Hub, program: Program, { env, logsSteps = false }: ObserveOptions): Observed {
  const { eventGrid, tracing } = hub.settings;
  logLifecycle(hub, logsSteps);
  recordMetrics(hub);
  if (tracing.distributedTracingEnabled) traceOrchestrations(hub);
  return {
    program: tracing.distributedTracingEnabled ? traceActivities(program) : program,
    notifier: eventGrid && new EventGridNotifier(hub, eventGrid, env),
  };
}
