import type { Action, Arrival, Failure, HistoryEvent } from "../../model/history";
import type { Run } from "../../model/ledger";
import { OpenTasks } from "../../model/open-tasks";
import type { CompareCall, Episode, Execution } from "../../replay/episode";
import { restoreExecution } from "../../replay/execution";
import { describeFailure } from "../../replay/failures";
import { executionOptions } from "../../step/orchestration/memory";
import type { WorkerContext } from "../context";
import { TimeoutError } from "../deadline";
import type { StoredInstance } from "../sessions/stored-instance";
import { unknownFunction } from "../unknown-function";
import type { Answer } from "./intake";

/** One execution's suspended code and open tasks, rebuilt from history when they are not in memory. */
export class Replayer {
  open: OpenTasks | undefined;
  private execution: Execution | undefined;

  constructor(
    private readonly context: WorkerContext,
    private readonly instance: StoredInstance,
    readonly run: Run,
  ) {}

  /** Whether the code is restored, and agrees with its history. */
  get isSound(): boolean {
    return this.execution !== undefined && !this.execution.replayFailure;
  }

  async openTasks(): Promise<OpenTasks> {
    this.open ??= new OpenTasks(await this.history());
    return this.open;
  }

  async restore(): Promise<void> {
    if (this.execution) return;
    const history = await this.history();
    this.open ??= new OpenTasks(history);
    this.execution = this.replay(history, this.context.program.compareCall);
  }

  /** Restores the code as it stands after a rewind. Gives the history so far, and the rewind's marker. */
  async rewind(
    reason: string | undefined,
    now: number,
  ): Promise<{ history: HistoryEvent[]; marker: Arrival }> {
    const history = await this.history();
    const marker = {
      type: "GenericEvent",
      timestamp: now,
      data: this.replay(history)?.planRewind(reason),
    } as const;
    this.open = new OpenTasks(history);
    this.execution = this.replay([...history, { type: "OrchestratorStarted", timestamp: now }, marker]);
    return { history, marker };
  }

  /** False also when the history has not been read. */
  awaits(answer: Answer): boolean {
    if (answer.executionId !== this.run.executionId || !this.open) return false;
    return answer.kind === "response"
      ? this.open.entityRequests.has(answer.requestId)
      : this.isOpen(answer.outcome.taskId);
  }

  isOpen(taskId: number): boolean {
    const task = this.open?.tasks.get(taskId);
    // History does not record that a timer was cancelled; only the code knows.
    const mayBeCancelled = task === "timer" && this.isSound && !this.run.end;
    return mayBeCancelled ? this.openAction(taskId) !== undefined : task !== undefined;
  }

  openAction(id: number): Action | undefined {
    return this.open?.tasks.has(id) ? this.execution?.openAction(id) : undefined;
  }

  /** Call `restore` or `rewind` first. */
  async advance(now: number, arrivals: readonly Arrival[]): Promise<Episode> {
    if (!this.execution) return failedEpisode(unknownFunction(this.run.name, "orchestrator"));
    const { system, settings } = this.context.hub;
    const startedAt = system.clock.elapsed();
    const episode = this.execution.advance(now, arrivals);
    if (episode.needsReplay) {
      this.forgetCode();
      await this.restore();
      return this.advance(now, arrivals);
    }
    // Code that never yields cannot be interrupted, only failed once it is back.
    if (system.clock.elapsed() - startedAt > settings.functionTimeoutMs) {
      this.execution = undefined;
      return failedEpisode(describeFailure(new TimeoutError("The orchestrator", settings.functionTimeoutMs)));
    }
    for (const action of episode.actions) this.open?.note(action);
    return episode;
  }

  /** The next episode replays from the top. */
  forgetCode(): void {
    this.execution = undefined;
  }

  private async history(): Promise<HistoryEvent[]> {
    return this.run.opening ? [] : this.instance.readEvents();
  }

  private replay(history: HistoryEvent[], compareCall?: CompareCall): Execution | undefined {
    const { hub, program } = this.context;
    const code = program.orchestrator(this.run.name);
    const options = { ...executionOptions(hub.settings), format: this.run.format, compareCall };
    return code && restoreExecution(code, history, options);
  }
}

export function failedEpisode(failure: Failure): Episode {
  return {
    actions: [],
    cancelledTimers: [],
    customStatus: undefined,
    waitingFor: [],
    ending: { kind: "failed", failure },
  };
}
