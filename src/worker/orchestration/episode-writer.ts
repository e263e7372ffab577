import type { Arrival, ExecutionCompleted, HistoryEvent } from "../../model/history";
import { idsIn, toRanges } from "../../model/id-ranges";
import type { Opening, Run } from "../../model/ledger";
import type { Ending, Episode } from "../../replay/episode";
import { unlessDamaged } from "../../store/damage";
import type { Hub } from "../../store/hub";
import type { Change } from "../sessions/change";
import type { StoredInstance } from "../sessions/stored-instance";
import { Effects } from "./effects";
import type { Termination } from "./intake";
import type { Replayer } from "./replayer";

/** Writes down one episode: its events, its effects, and what it makes of the run. */
export class EpisodeWriter {
  private readonly effects: Effects;
  private readonly events: HistoryEvent[] = [];
  private readonly run: Run;
  /** Where in the history the episode begins. */
  private readonly position: number;
  private cancelledTimers: readonly number[] = [];
  private dropHeld: Change["dropHeld"];
  private isContinued = false;

  constructor(
    private readonly hub: Hub,
    private readonly instance: StoredInstance,
    private readonly replayer: Replayer,
    private readonly now: number,
  ) {
    this.run = replayer.run;
    this.position = this.run.opening ? 0 : instance.length;
    this.effects = new Effects(hub, instance.instanceId, instance.ledger, this.run);
  }

  /** Gives the arrivals, with the execution's start in front if this is its first episode. */
  begin(arrivals: readonly Arrival[], rewindMarker?: Arrival): readonly Arrival[] {
    const { run } = this;
    const all = run.opening ? [this.started(run.opening), ...run.opening.arrivals, ...arrivals] : arrivals;
    const format = run.opening && run.format;
    run.opening = undefined;
    if (run.status === "Pending") run.status = "Running";
    run.updatedAt = this.now;
    this.events.push({ type: "OrchestratorStarted", timestamp: this.now, ...(format && { format }) });
    if (rewindMarker) this.events.push(rewindMarker);
    for (const arrival of all) this.events.push(arrival);
    return all;
  }

  record({ actions, cancelledTimers, customStatus, waitingFor, ending }: Episode): void {
    const { run } = this;
    const cancelled = new Set(cancelledTimers);
    for (const action of actions) {
      this.events.push(action);
      run.actionCount = Math.max(run.actionCount, action.id + 1);
      const isIdleTimer =
        action.type === "TimerCreated" && (ending !== undefined || cancelled.has(action.id));
      if (!isIdleTimer) this.effects.act(action);
    }
    this.cancelledTimers = cancelledTimers;
    run.customStatus = customStatus ?? run.customStatus;
    run.waitingFor = waitingFor;
    if (ending) this.end(ending);
  }

  /** Reads the history only to find children. */
  async terminate({ reason, recursive }: Termination): Promise<void> {
    const open = recursive && this.position > 0 ? await unlessDamaged(this.replayer.openTasks()) : undefined;
    const children = open?.children() ?? [];
    for (const { taskId, childId } of children) this.effects.terminateChild(taskId, childId, reason);
    this.events.push({ type: "ExecutionTerminated", timestamp: this.now, reason });
    this.finish({ status: "Terminated", result: reason });
    this.dropHeld = "abort";
  }

  /** Dispatches lost tasks again. They go through the queue, which counts the deliveries of one that crashes. */
  dispatchLost(): void {
    const { run, replayer } = this;
    if (!run.lost || !replayer.isSound || this.dropHeld) return;
    const keptForRewind: number[] = [];
    for (const id of new Set(idsIn(run.lost))) {
      const action = replayer.openAction(id);
      if (action?.type === "TaskScheduled" || action?.type === "TimerCreated")
        this.effects.schedule(action, true);
      else if (run.end && replayer.open?.tasks.get(id) === "activity") keptForRewind.push(id);
    }
    run.lost = keptForRewind.length > 0 ? toRanges(keptForRewind) : undefined;
  }

  toChange(): Change {
    const { dropHeld, cancelledTimers } = this;
    if (this.isContinued) return { restart: true, events: [], dropHeld };
    if (this.events.length > 0) this.events.push({ type: "OrchestratorCompleted", timestamp: this.now });
    return { events: this.events, tasks: this.effects.tasks, cancelledTimers, dropHeld };
  }

  private started({ input }: Opening): Arrival {
    const { executionId, name, version, parent, sourceInstanceId, createdAt: timestamp } = this.run;
    const { instanceId } = this.instance;
    return {
      type: "ExecutionStarted",
      timestamp,
      instanceId,
      executionId,
      name,
      // An empty one is read back as none, and the first run must see what a replay will.
      version: version || undefined,
      input,
      parent,
      sourceInstanceId,
    };
  }

  private end(ending: Ending): void {
    if (ending.kind === "continued") return this.continueAsNew(ending);
    if (ending.kind === "completed") {
      this.dropHeld = "forget";
      return this.finish({ status: "Completed", result: ending.result });
    }
    const { failure } = ending;
    const result =
      failure.errorType === "VersionMismatch"
        ? `${failure.errorType}: ${failure.errorMessage}`
        : `Orchestrator function '${this.run.name}' failed: ${failure.errorMessage}`;
    this.finish({ status: "Failed", result, failure });
  }

  private finish(outcome: Pick<ExecutionCompleted, "status" | "result" | "failure">): void {
    const { run, now } = this;
    run.end = { at: now, position: this.position + this.events.length };
    run.status = outcome.status;
    run.output = outcome.result;
    run.waitingFor = [];
    this.events.push({ type: "ExecutionCompleted", timestamp: now, id: run.actionCount, ...outcome });
    this.effects.releaseLocks();
    this.effects.tellParent(outcome);
  }

  /** The commit empties the history and keeps the opening in the ledger, so no crash finds it half overwritten. */
  private continueAsNew({ input, carriedEvents }: Extract<Ending, { kind: "continued" }>): void {
    const { run, now } = this;
    this.effects.releaseLocks();
    const suspension: Arrival[] =
      run.status === "Suspended" ? [{ type: "ExecutionSuspended", timestamp: now, reason: run.output }] : [];
    run.opening = { input, arrivals: [...suspension, ...carriedEvents] };
    run.executionId = this.hub.system.random.id();
    run.format = Math.max(run.format ?? 1, this.hub.format.version);
    run.createdAt = now;
    run.actionCount = 0;
    run.lost = undefined;
    this.dropHeld = "forget";
    this.isContinued = true;
  }
}
