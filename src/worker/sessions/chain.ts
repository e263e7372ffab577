import type { TaskOutcome } from "../../model/history";
import { type IdRanges, toRanges } from "../../model/id-ranges";
import type { MessageOf, WorkItem } from "../../model/messages";
import type { CancelTimer } from "../../system/clock";
import { pLimit } from "../../system/concurrency";
import { errorText } from "../../system/logger";
import { runActivity, terminated } from "../activities/run-activity";
import type { WorkerContext } from "../context";
import type { Delivery } from "../queues/delivery";
import type { Change, HeldTask, HeldTimer } from "./change";

/** A timer due sooner than this waits in memory. */
const SHORT_TIMER_MS = 5000;
const PARALLEL_SENDS = 16;

interface Held {
  readonly task: HeldTask;
  cancelTimer?: CancelTimer;
  /** Set once the activity has begun here. */
  begun?: { readonly abort: AbortController; readonly running: Promise<void> };
}

/**
 * An unbroken run of one worker's commits to one instance, and the tasks they scheduled that no queue holds.
 * The anchor is a message that the first commit recorded. It stays in its queue until nothing is owed, so
 * if this worker dies it comes back, and whoever receives it has the tasks dispatched again.
 */
export class Chain {
  /** Outcomes that wait for a commit. Their tasks stay held until then. */
  readonly outcomes: MessageOf<"outcome">[] = [];
  private readonly held = new Map<number, Held>();
  private readonly sendSlots = pLimit(PARALLEL_SENDS);
  private cause: unknown;
  private state: "live" | "leaving" | "broken" = "live";

  constructor(
    private readonly context: WorkerContext,
    private readonly instanceId: string,
    readonly anchor: Delivery,
    private readonly listener: { changed(): void; ended(chain: Chain): void },
  ) {}

  get isLive(): boolean {
    return this.state === "live";
  }

  get isEmpty(): boolean {
    return this.held.size === 0;
  }

  /** The ids that the anchor covers once `change` is committed along with the first `outcomeCount` outcomes. */
  idsAfter(change: Change, outcomeCount: number): IdRanges {
    const ids = new Set(change.dropHeld ? [] : this.held.keys());
    for (const { outcome } of this.outcomes.slice(0, outcomeCount)) ids.delete(outcome.taskId);
    for (const id of change.cancelledTimers ?? []) ids.delete(id);
    for (const task of change.tasks ?? []) ids.add(task.id);
    return toRanges(ids);
  }

  /** Lets go of the first `count` outcomes, which are now recorded or found to be unwanted. */
  confirm(count: number): void {
    for (const { outcome } of this.outcomes.splice(0, count)) this.held.delete(outcome.taskId);
  }

  /** Acts on a committed change. */
  dispatch(change: Change): void {
    if (change.dropHeld) this.dropHeld(change.dropHeld === "abort");
    for (const id of change.cancelledTimers ?? []) {
      this.held.get(id)?.cancelTimer?.();
      this.held.delete(id);
    }
    for (const task of change.tasks ?? []) {
      this.held.get(task.id)?.cancelTimer?.();
      const held: Held = { task };
      this.held.set(task.id, held);
      if (task.kind === "timer") this.startTimer(held, task);
      else if (task.viaQueue || !this.context.program.activity(task.item.name))
        void this.sendWorkItem(held, task.item);
      else this.addToBacklog(held, task.item);
    }
  }

  /** Commits no more. What is held goes to the queues, running activities as they finish, and then the anchor is deleted. */
  leave(): void {
    if (this.state !== "live") return;
    this.state = "leaving";
    this.watchRunning();
    for (const job of this.context.activities.withdraw(this)) void job.spill();
    for (const held of this.held.values()) {
      if (!held.cancelTimer || held.task.kind !== "timer") continue;
      held.cancelTimer();
      void this.sendTimer(held, held.task);
    }
    this.sendOutcomes();
  }

  /**
   * Ends a chain whose commit was refused or is in doubt. Running activities finish and send their outcomes.
   * The anchor is then handed back, never deleted, since it may cover more than this worker knows.
   */
  break(cause?: unknown): void {
    if (this.state === "broken") return;
    this.cause = cause;
    const wasLive = this.state === "live";
    this.state = "broken";
    if (wasLive) {
      this.watchRunning();
      this.context.activities.withdraw(this);
      const finished = new Set(this.outcomes.map(({ outcome }) => outcome.taskId));
      for (const [id, held] of this.held) {
        held.cancelTimer?.();
        if (!held.begun && !finished.has(id)) this.held.delete(id);
      }
      this.listener.changed();
    }
    this.sendOutcomes();
  }

  /** For a stop that has run out of time. A returned anchor would also repeat the tasks that the queues have. */
  handBack(): void {
    if (this.state !== "leaving") return this.anchor.putBack(0);
    for (const held of this.held.values()) {
      if (held.begun && held.task.kind === "activity") void this.sendWorkItem(held, held.task.item);
    }
  }

  private addToBacklog(held: Held, item: WorkItem): void {
    const { activities, background } = this.context;
    activities.add(this, {
      run: () => {
        const abort = new AbortController();
        const running = runActivity(this.context, item, abort).then((outcome) =>
          this.finished(held, outcome),
        );
        held.begun = { abort, running };
        background.add("run an activity", running);
        return running;
      },
      spill: () => this.sendWorkItem(held, item),
    });
  }

  /** For when this chain will no longer be the one that commits the run's termination. */
  private watchRunning(): void {
    for (const { task, begun } of this.held.values()) {
      if (begun && task.kind === "activity")
        void this.context.runWatch.abortIfCalledOff(task.item, begun.abort, begun.running);
    }
  }

  private startTimer(held: Held, timer: HeldTimer): void {
    const { clock } = this.context.hub.system;
    const delayMs = timer.fireAt - clock.now();
    if (delayMs > SHORT_TIMER_MS) return void this.sendTimer(held, timer);
    held.cancelTimer = clock.after(delayMs, () => {
      held.cancelTimer = undefined;
      this.finished(held, fired(timer));
    });
  }

  private finished(held: Held, outcome: TaskOutcome): void {
    if (this.held.get(held.task.id) !== held) return;
    this.outcomes.push({ kind: "outcome", executionId: held.task.executionId, outcome });
    if (this.isLive) this.listener.changed();
    else this.sendOutcomes();
  }

  private dropHeld(abort: boolean): void {
    this.context.activities.withdraw(this);
    for (const held of this.held.values()) {
      held.cancelTimer?.();
      if (abort) held.begun?.abort.abort(terminated());
    }
    this.held.clear();
    this.outcomes.length = 0;
  }

  private sendWorkItem(held: Held, item: WorkItem): Promise<void> {
    return this.handOver([held], () => this.context.hub.queues.sendWorkItem(item));
  }

  private sendTimer(held: Held, timer: HeldTimer): Promise<void> {
    const message = { kind: "outcome", executionId: timer.executionId, outcome: fired(timer) } as const;
    return this.handOver([held], () =>
      this.context.hub.queues.sendTo(this.instanceId, [message], timer.fireAt),
    );
  }

  private sendOutcomes(): void {
    const messages = this.outcomes.splice(0);
    const tasks = messages.flatMap(({ outcome }) => this.held.get(outcome.taskId) ?? []);
    if (tasks.length > 0)
      void this.handOver(tasks, () => this.context.hub.queues.sendTo(this.instanceId, messages));
    else this.endIfDone();
  }

  /** Passes tasks to a queue. A crash before or after the send leaves them to the anchor. */
  private handOver(tasks: readonly Held[], send: () => Promise<void>): Promise<void> {
    const isHeld = (held: Held): boolean => this.held.get(held.task.id) === held;
    const sending = this.sendSlots(async () => {
      try {
        if (tasks.some(isHeld)) await send();
      } catch (error) {
        const fields = { instanceId: this.instanceId, error: errorText(error) };
        this.context.hub.system.logger.warn("Could not send a task to its queue", fields);
        this.context.repairs.lookInto(error);
        this.break(error);
      }
      for (const held of tasks) if (isHeld(held)) this.held.delete(held.task.id);
      this.endIfDone();
    });
    this.context.background.add("send a task", sending);
    return sending;
  }

  private endIfDone(): void {
    if (this.held.size > 0) return;
    if (this.state === "live") return this.listener.changed();
    if (this.state === "leaving") this.anchor.finish();
    else this.anchor.retryLater(this.cause);
    this.listener.ended(this);
  }
}

function fired({ id, fireAt }: HeldTimer): TaskOutcome {
  return { type: "TimerFired", timestamp: fireAt, taskId: id, fireAt };
}
