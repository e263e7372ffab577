import type { Settings } from "../../config/settings";
import type { ExecutionOptions } from "../../replay/episode";

export function executionOptions(settings: Settings): ExecutionOptions {
  return {
    maxActions: settings.maxOrchestrationActions,
    defaultVersion: settings.defaultVersion,
    defaultHttpPollingIntervalMs: settings.http.defaultPollingIntervalMs,
  };
}
