import type { Exit } from "./driver";
import type { Scheduler } from "./scheduler";

/** What an inspection learns from the code, and history does not say. A worker keeps none of it. */
export class Findings {
  /** For a later attempt, or a timer before one: the id of the attempt before it. */
  readonly retryOf = new Map<number, number>();
  /** The ids of the actions that the code has cancelled. */
  readonly cancelled = new Set<number>();
  /** A sentence on where the code and the history part, if they do. */
  mismatch: string | undefined;
}

/** Where the code stands at the end of a history. */
export interface Inspection {
  readonly findings: Findings | undefined;
  readonly exit?: Exit;
  readonly awaitedEvents: readonly string[];
  /** The names of the updates that have a handler. */
  readonly updates: readonly string[];
}

export function inspect({ tracker, events, updates }: Scheduler, exit: Exit | undefined): Inspection {
  const { findings } = tracker;
  if (exit) return { findings, exit, awaitedEvents: [], updates: [] };
  const awaited = new Set(events.listeners.take().map(({ eventName }) => eventName));
  return { findings, awaitedEvents: [...awaited], updates: updates?.waiting.handledNames ?? [] };
}
