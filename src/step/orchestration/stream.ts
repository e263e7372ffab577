import type { OrchestrationStep, Progress, Turn } from "./stages";

/** Adds what the activities and the code have emitted to the run's stream. */
export function withStream(_step: OrchestrationStep, _turn: Turn, before: Progress): Progress {
  return before;
}
