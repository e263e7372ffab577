import type { Failure, TaskOutcome } from "../../model/history";
import { type WorkItem, workItem } from "../../model/messages";
import { versionVerdict } from "../../step/orchestration/versions";
import { MAX_RECEIVE_COUNT } from "../../storage/limits";
import type { Queue } from "../../storage/port";
import { clearWorkerHolds, showHold } from "../../store/holds";
import { DISPATCH_LOG, errorText } from "../../system/logger";
import type { WorkerContext } from "../context";
import type { Delivery } from "../queues/delivery";
import type { QueueConsumer, Received } from "../queues/queue-reader";
import { isSuspect } from "../suspects";
import { Reporter } from "./reporter";
import { droppedActivity, failedActivity, runActivity } from "./run-activity";

/** Runs the activities on the work-item queue, and sends their outcomes to the control queues. */
export class WorkItems implements QueueConsumer<WorkItem> {
  readonly schema = workItem;
  readonly queue: Queue;
  readonly hideSeconds: number;
  private readonly running = new Set<Delivery>();

  constructor(
    private readonly context: WorkerContext,
    private readonly mayRun: () => boolean,
    private readonly stopped: AbortSignal,
  ) {
    this.queue = context.hub.queues.workItemQueue;
    this.hideSeconds = Math.ceil(context.hub.settings.workItemQueueVisibilityTimeoutMs / 1000);
  }

  async room(stopped: AbortSignal): Promise<number> {
    return this.mayRun() ? this.context.activities.reserve(this.queue, MAX_RECEIVE_COUNT, stopped) : 0;
  }

  take(received: Received<WorkItem>[], wanted: number): number {
    const { activities, background, sentItems } = this.context;
    let taken = 0;
    let runnable = 0;
    for (const { delivery, opened } of received) {
      if (opened.kind === "consumed") delivery.finish();
      else if (this.stopped.aborted) delivery.putBack(0);
      else {
        taken++;
        sentItems.forget(opened.body);
        if (this.seemsRunnable(opened.body)) runnable++;
        background.add("run a queued activity", this.handle(delivery, opened.body));
      }
    }
    activities.polled(wanted, taken, runnable);
    return runnable;
  }

  /** Lets other workers have the activities that are still running. */
  handBack(): void {
    for (const delivery of this.running) delivery.putBack(0);
  }

  /** Others' items must not quicken this worker's polls, or it would always be the one to get them. */
  private seemsRunnable({ name, version, app }: WorkItem): boolean {
    const { hub, program } = this.context;
    const isOwnApps = app === undefined || app === hub.catalogue.own?.app;
    return isOwnApps && !!program.activity(name) && versionVerdict(hub.settings, version) !== "Reject";
  }

  private async handle(delivery: Delivery, item: WorkItem): Promise<void> {
    const { hub, activities, repairs } = this.context;
    let slots = 1;
    const giveUpSlot = (): void => {
      activities.release(slots);
      slots = 0;
    };
    this.running.add(delivery);
    try {
      const verdict = await this.admit(delivery, item);
      if (!verdict) return;
      const reporter = new Reporter(this.context, item);
      const outcome =
        verdict === "run"
          ? await this.runOrSuspect(item, delivery, giveUpSlot, reporter)
          : droppedActivity(item, hub.system.clock.now());
      giveUpSlot();
      // A crash before the delete runs the activity again. Of its two outcomes, history takes the first.
      if (outcome) await hub.queues.sendTo(item.instanceId, reporter.finish(outcome));
      delivery.finish();
    } catch (error) {
      const fields = { instanceId: item.instanceId, name: item.name, error: errorText(error) };
      hub.system.logger.warn("An activity goes back to its queue", fields, DISPATCH_LOG);
      repairs.lookInto(error);
      delivery.retryLater(error);
    } finally {
      giveUpSlot();
      this.running.delete(delivery);
    }
  }

  /** Gives nothing, having dealt with the message, if the item is unwanted or another worker's. */
  private async admit(delivery: Delivery, item: WorkItem): Promise<"run" | "drop" | undefined> {
    const { hub, obstacles, runWatch, waits } = this.context;
    const { instanceId, name, version, app } = item;
    if (await runWatch.isCalledOff(item)) {
      delivery.finish();
      return undefined;
    }
    // Any worker can say that a cancelled item never began.
    if (await runWatch.isCancelled(item)) return "drop";
    const obstacle = await obstacles.find({ kind: "activity", name, version, app });
    if (!obstacle) {
      await runWatch.change(item, (row) => clearWorkerHolds(hub, row));
      return "run";
    }
    await runWatch.change(item, (row) => showHold(hub, row, obstacle.hold));
    delivery.leaveToOthers(waits.putOff(instanceId, obstacle, delivery.count), waits.isAnyoneAble(obstacle));
    return undefined;
  }

  private runOrSuspect(
    item: WorkItem,
    delivery: Delivery,
    giveUpSlot: () => void,
    reporter: Reporter,
  ): Promise<TaskOutcome | undefined> {
    const { suspects, hub } = this.context;
    if (!isSuspect(delivery.count)) return this.run(item, reporter);
    const runSuspect = async (poison: Failure | undefined): Promise<TaskOutcome | undefined> => {
      if (this.stopped.aborted) throw new Error("The worker is stopping.");
      return poison ? failedActivity(item, poison, hub.system.clock.now()) : this.run(item, reporter);
    };
    const subject = `${item.executionId}/${item.taskId}`;
    return suspects.run(subject, hub.settings.functionTimeoutMs, runSuspect, giveUpSlot);
  }

  /** Gives nothing if the run has been called off. */
  private async run(item: WorkItem, reporter: Reporter): Promise<TaskOutcome | undefined> {
    const { runWatch } = this.context;
    if (await runWatch.isCalledOff(item)) return undefined;
    if (await runWatch.isCancelled(item)) return droppedActivity(item, this.context.hub.system.clock.now());
    const abort = new AbortController();
    const running = runActivity(this.context, item, abort, reporter.emit);
    void runWatch.abortIfCalledOff(item, abort, running);
    return this.context.activities.timed(running);
  }
}
