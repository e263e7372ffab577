import { format } from "node:util";
import type { OrchestrationLog } from "../api/orchestration";
import { unmarked } from "./async/promise-hooks";
import type { SpinGuard } from "./spin-guard";

type Writer = (...values: unknown[]) => void;
export type LogSink = Record<"log" | keyof OrchestrationLog, Writer>;

/** How many lines an episode writes at once, after its code has begun to repeat itself. */
const LINES_OF_A_LOOP = 1000;

/** By `df`, which is all that the host has of an execution. */
const valves = new WeakMap<object, LogValve>();

/** Keeps back the lines of what may be an endless loop until the episode ends, and drops them if it was one. */
export class LogValve {
  #repeatedLines = 0;
  #keptBack: [write: Writer, line: string][] | undefined;

  constructor(
    readonly guard: SpinGuard,
    private readonly isShut = false,
  ) {}

  attachTo(df: object): void {
    valves.set(df, this);
  }

  pass(write: Writer, values: unknown[]): void {
    if (this.isShut) return;
    const { hasRepeated, hasRepeatedWinner } = this.guard;
    const mustKeepBack = hasRepeatedWinner || (hasRepeated && ++this.#repeatedLines > LINES_OF_A_LOOP);
    // Formatted now, since the code may go on to change the values.
    if (mustKeepBack) (this.#keptBack ??= []).push([write, format(...values)]);
    else write(...values);
  }

  endEpisode(): void {
    const lines = this.#keptBack ?? [];
    this.#keptBack = undefined;
    this.#repeatedLines = 0;
    if (!this.guard.hasStoppedLoop) for (const [write, line] of lines) write(line);
  }
}

/** `context.df.log`. Without a sink it writes nothing. */
export function createOrchestrationLog(
  df: { readonly isReplaying: boolean },
  sink?: LogSink,
  traceReplayEvents = false,
): OrchestrationLog {
  const valve = valves.get(df);
  const writer = (level: keyof LogSink): Writer => {
    const write = sink?.[level]?.bind(sink);
    return (...values) => {
      valve?.guard.noteCall("log", df.isReplaying);
      if (!write || (df.isReplaying && !traceReplayEvents)) return;
      // What a log hook does with promises is not the orchestrator's doing.
      unmarked(() => (valve ? valve.pass(write, values) : write(...values)));
    };
  };
  return Object.assign(writer("log"), {
    trace: writer("trace"),
    debug: writer("debug"),
    info: writer("info"),
    warn: writer("warn"),
    error: writer("error"),
  });
}
