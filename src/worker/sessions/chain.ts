import { invariant } from "../../api/invariant";
import type { ActivityId } from "../../model/cancelled-activities";
import type { MessageOf, WorkItem } from "../../model/messages";
import { droppedActivity } from "../../step/failures";
import type { ChainState, Task, TaskChanges } from "../../step/step";
import type { CancelTimer } from "../../system/clock";
import { pLimit } from "../../system/concurrency";
import { errorText } from "../../system/logger";
import type { LocalJob } from "../activities/backlog";
import { Reporter } from "../activities/reporter";
import { cancelled, runActivity, terminated } from "../activities/run-activity";
import type { WorkerContext } from "../context";
import type { Held } from "../queues/delivery";

/** A timer due sooner than this waits in memory. */
const SHORT_TIMER_MS = 5000;
const PARALLEL_SENDS = 16;

type Timer = Extract<Task, { kind: "timer" }>;

/** What this worker is doing about a task. */
interface Handle {
  readonly id: number;
  isCancelled?: boolean;
  state:
    /** For an activity slot, or for its turn to be sent to a queue. */
    | { readonly name: "waiting" }
    | { readonly name: "timing"; readonly timer: Timer; readonly cancel: CancelTimer }
    | {
        readonly name: "running";
        readonly item: WorkItem;
        readonly abort: AbortController;
        readonly done: Promise<void>;
      }
    /** Its outcome waits for a commit, or is on its way to the queue. Until it is there, `item` can take its place. */
    | { readonly name: "finished"; readonly item?: WorkItem };
}

/** What a task has to say to the next step. */
interface News {
  readonly taskId: number;
  readonly message: MessageOf<"outcome" | "progress">;
  /** For a running activity's progress, which its reporter sends again if the chain does not store it. */
  readonly acknowledge?: (isStored: boolean) => void;
}

/**
 * An unbroken run of one worker's commits to one instance. It carries out the tasks that they schedule, until each
 * has its outcome recorded or is in a queue. If this worker dies the anchor comes back, and they are dispatched again.
 */
export class Chain {
  /** How far the Instances row is behind the commits: not at all, by less than the allowed lag, or by more. */
  row: "current" | "lagging" | "due" = "current";
  private state:
    /** It may commit. */
    | { readonly name: "live" }
    /** It has ended in good order. Its tasks go to the queues, and then the anchor is deleted. */
    | { readonly name: "leaving" }
    /** A commit was refused or is in doubt. Running activities send their outcomes, and the anchor is handed back. */
    | { readonly name: "broken"; readonly cause: unknown } = { name: "live" };
  private readonly handles = new Map<number, Handle>();
  private readonly news: News[] = [];
  /** Tasks that no stored commit schedules yet. Nothing of them may reach a queue, where it could outlive a crash. */
  private readonly unsaved = new Map<Handle, (() => void) | undefined>();
  private readonly sendSlots = pLimit(PARALLEL_SENDS);
  private cancelStatusTimer: CancelTimer | undefined;

  constructor(
    private readonly context: WorkerContext,
    private readonly instanceId: string,
    readonly anchor: Held,
    private readonly listener: { changed(): void; ended(): void },
  ) {}

  get isLive(): boolean {
    return this.state.name === "live";
  }

  get isEmpty(): boolean {
    return this.handles.size === 0;
  }

  get hasOutcomes(): boolean {
    return this.news.length > 0;
  }

  snapshot(): ChainState {
    const outcomes = this.news.map(({ message }) => message);
    return { anchorId: this.anchor.id, taskIds: [...this.handles.keys()], outcomes };
  }

  /** Whether the first `count` outcomes are all from pipelined activities. */
  areOutcomesPipelined(count: number): boolean {
    return this.news.slice(0, count).every(({ taskId, message }) => {
      const state = message.outcome && this.handles.get(taskId)?.state;
      return state?.name === "finished" && state.item && this.context.program.isPipelined?.(state.item.name);
    });
  }

  /** Every commit so far is stored. */
  saved(): void {
    const spills = Array.from(this.unsaved.values());
    this.unsaved.clear();
    for (const spill of spills) spill?.();
  }

  /** Acts on a step, which has recorded the first `outcomeCount` outcomes or found them unwanted. */
  proceed(
    outcomeCount: number,
    { earlierTasks, cancelledTimers = [], cancelledActivities = [], tasks = [] }: TaskChanges,
    isSaved: boolean,
  ): void {
    invariant(this.isLive, "only a live chain dispatches tasks");
    for (const { taskId, message, acknowledge } of this.news.splice(0, outcomeCount)) {
      if (message.outcome) this.handles.delete(taskId);
      acknowledge?.(true);
    }
    if (cancelledActivities.length > 0) this.cancel(cancelledActivities);
    if (earlierTasks) this.dropAll(earlierTasks);
    for (const id of cancelledTimers) this.drop(id);
    for (const task of tasks) {
      this.drop(task.id);
      const handle: Handle = { id: task.id, state: { name: "waiting" } };
      this.handles.set(task.id, handle);
      if (!isSaved) this.unsaved.set(handle, undefined);
      if (task.kind === "timer") this.startTimer(handle, task);
      else if (task.isCancelled) this.finishUnbegun(task.item);
      else if (task.viaQueue || !this.context.program.activity(task.item.name))
        void this.sendWorkItem(handle, task.item);
      else this.addToBacklog(handle, task.item, tasks.length);
    }
  }

  rowLags(forMs = this.context.statusLagMs): void {
    if (this.row !== "current") return;
    this.row = "lagging";
    this.cancelStatusTimer = this.context.hub.system.clock.after(forMs, () => {
      this.row = "due";
      this.listener.changed();
    });
  }

  leave(): void {
    if (!this.isLive) return;
    invariant(this.unsaved.size === 0, "a chain leaves with every commit stored");
    this.state = { name: "leaving" };
    this.context.leftovers.take(this.stopCommitting());
    for (const handle of this.handles.values()) {
      const { state } = handle;
      if (state.name !== "timing") continue;
      state.cancel();
      void this.sendTimer(handle, state.timer);
    }
    this.sendOutcomes();
  }

  /** A3: the anchor is never deleted after this, since it may cover more than this worker knows. */
  break(cause?: unknown): void {
    const before = this.state.name;
    if (before === "broken") return;
    this.state = { name: "broken", cause };
    if (before === "live") {
      for (const { id } of this.unsaved.keys()) this.drop(id);
      this.stopCommitting();
      for (const { id, state } of this.handles.values())
        if (state.name === "waiting" || state.name === "timing") this.drop(id);
      this.listener.changed();
    }
    this.sendOutcomes();
  }

  /** For a stop that has run out of time. A returned anchor would also repeat the tasks that the queues have. */
  handBack(): void {
    if (this.state.name !== "leaving") return this.anchor.putBack(0);
    for (const handle of this.handles.values())
      if ("item" in handle.state && handle.state.item) void this.sendWorkItem(handle, handle.state.item);
  }

  /** Gives the activities that have not begun. Another chain may now commit a termination, so the rest watch for one. */
  private stopCommitting(): LocalJob[] {
    const { runWatch, activities } = this.context;
    this.cancelStatusTimer?.();
    for (const { state } of this.handles.values())
      if (state.name === "running") void runWatch.abortIfCalledOff(state.item, state.abort, state.done);
    return activities.withdraw(this);
  }

  /** Those that another worker has hear of it through the Instances row, which therefore must not lag. */
  private cancel(cancelledActivities: readonly ActivityId[]): void {
    const ids = new Set(cancelledActivities.map(({ taskId }) => taskId));
    const { activities, sentItems } = this.context;
    for (const job of activities.withdraw(this, ({ item }) => ids.has(item.taskId)))
      this.finishUnbegun(job.item);
    sentItems.recall(cancelledActivities);
    for (const id of ids) {
      const handle = this.handles.get(id);
      if (handle) handle.isCancelled = true;
      if (handle?.state.name === "running") handle.state.abort.abort(cancelled());
      else if (handle?.state.name !== "finished") this.row = "due";
    }
    if (this.row === "due") this.cancelStatusTimer?.();
  }

  private finishUnbegun(item: WorkItem): void {
    const handle = this.handles.get(item.taskId);
    const outcome = droppedActivity(item, this.context.hub.system.clock.now());
    if (handle) this.finished(handle, [{ kind: "outcome", executionId: item.executionId, outcome }]);
  }

  private addToBacklog(handle: Handle, item: WorkItem, groupSize: number): void {
    const { activities, background, runWatch } = this.context;
    activities.add(this, {
      item,
      groupSize,
      run: () => {
        const abort = new AbortController();
        const reporter = new Reporter(this.context, item, (report) => this.takeProgress(handle, report));
        const done = runActivity(this.context, item, abort, { emit: reporter.emit }).then((outcome) =>
          this.finished(handle, reporter.finish(outcome), item),
        );
        handle.state = { name: "running", item, abort, done };
        if (!this.isLive) void runWatch.abortIfCalledOff(item, abort, done);
        background.add("run an activity", done);
        return done;
      },
      spill: async () => {
        if (this.unsaved.has(handle)) this.unsaved.set(handle, () => void this.sendWorkItem(handle, item));
        else await this.sendWorkItem(handle, item);
      },
    });
  }

  private startTimer(handle: Handle, timer: Timer): void {
    const { clock } = this.context.hub.system;
    const delayMs = timer.fireAt - clock.now();
    if (delayMs > SHORT_TIMER_MS) return void this.sendTimer(handle, timer);
    const cancel = clock.after(delayMs, () => this.finished(handle, [fired(timer)]));
    handle.state = { name: "timing", timer, cancel };
  }

  private takeProgress(handle: Handle, message: MessageOf<"progress">): Promise<boolean> | undefined {
    if (!this.isCurrent(handle)) return Promise.resolve(true);
    if (!this.isLive) return undefined;
    return new Promise((acknowledge) => {
      this.news.push({ taskId: handle.id, message, acknowledge });
      this.listener.changed();
    });
  }

  private finished(handle: Handle, messages: readonly News["message"][], item?: WorkItem): void {
    if (!this.isCurrent(handle)) return;
    handle.state = { name: "finished", item };
    for (const message of messages) this.news.push({ taskId: handle.id, message });
    if (this.isLive) this.listener.changed();
    else this.sendOutcomes();
  }

  /** False once the task has been dropped, or dispatched again. */
  private isCurrent(handle: Handle): boolean {
    return this.handles.get(handle.id) === handle;
  }

  private drop(id: number): void {
    const state = this.handles.get(id)?.state;
    if (state?.name === "timing") state.cancel();
    this.handles.delete(id);
  }

  private dropAll(how: "forget" | "abort"): void {
    this.context.activities.withdraw(this);
    for (const { id, state } of this.handles.values()) {
      if (how === "abort" && state.name === "running") state.abort.abort(terminated());
      this.drop(id);
    }
    this.takeOutcomes();
  }

  /** Empties the news. The progress of running activities goes back to their reporters. */
  private takeOutcomes(): News[] {
    const news = this.news.splice(0);
    for (const { acknowledge } of news) acknowledge?.(false);
    return news.filter(({ acknowledge }) => !acknowledge);
  }

  private sendWorkItem(handle: Handle, item: WorkItem): Promise<void> {
    const { sentItems } = this.context;
    return this.handOver([handle], async () => {
      await sentItems.send(item);
      if (handle.isCancelled) sentItems.recall([item]);
    });
  }

  private sendTimer(handle: Handle, timer: Timer): Promise<void> {
    return this.handOver([handle], () =>
      this.context.hub.queues.sendTo(this.instanceId, [fired(timer)], timer.fireAt),
    );
  }

  private sendOutcomes(): void {
    const outcomes = this.takeOutcomes().filter(({ taskId }) => this.handles.has(taskId));
    const messages = outcomes.map(({ message }) => message);
    const handles = outcomes.flatMap(({ taskId }) => this.handles.get(taskId) ?? []);
    if (handles.length > 0)
      void this.handOver(handles, () => this.context.hub.queues.sendTo(this.instanceId, messages));
    else this.endIfDone();
  }

  /** Passes tasks to a queue. A crash before or after the send leaves them to the anchor. */
  private handOver(handles: readonly Handle[], send: () => Promise<void>): Promise<void> {
    const sending = this.sendSlots(async () => {
      try {
        if (handles.some((handle) => this.isCurrent(handle))) await send();
      } catch (error) {
        const fields = { instanceId: this.instanceId, error: errorText(error) };
        this.context.hub.system.logger.warn("Could not send a task to its queue", fields);
        this.context.repairs.lookInto(error);
        this.break(error);
      }
      for (const handle of handles) if (this.isCurrent(handle)) this.handles.delete(handle.id);
      this.endIfDone();
    });
    this.context.background.add("send a task", sending);
    return sending;
  }

  private endIfDone(): void {
    const { state } = this;
    if (!this.isEmpty) return;
    if (state.name === "live") return this.listener.changed();
    if (state.name === "leaving") this.anchor.finish();
    else this.anchor.retryLater(state.cause);
    this.listener.ended();
  }
}

function fired({ id, executionId, fireAt }: Timer): MessageOf<"outcome"> {
  const outcome = { type: "TimerFired", timestamp: fireAt, taskId: id, fireAt } as const;
  return { kind: "outcome", executionId, outcome };
}
