import type { Failure, TaskOutcome } from "../../model/history";
import { type WorkItem, workItem } from "../../model/messages";
import { droppedActivity, failedActivity } from "../../step/failures";
import { versionVerdict } from "../../step/orchestration/versions";
import { unorderedStamp } from "../../step/outbound";
import { asAsker, ask, limitsOn } from "../../step/permits";
import { MAX_RECEIVE_COUNT } from "../../storage/limits";
import type { Queue } from "../../storage/port";
import { clearWorkerHolds, showHold } from "../../store/holds";
import { sleep } from "../../system/clock";
import { DISPATCH_LOG, errorText } from "../../system/logger";
import type { WorkerContext } from "../context";
import type { Delivery } from "../queues/delivery";
import type { QueueConsumer, Received } from "../queues/queue-reader";
import { isSuspect } from "../suspects";
import { HeldSlot } from "./held-slot";
import { ItemPermits, LONGEST_REST_IN_MEMORY_MS } from "./item-permits";
import { Reporter } from "./reporter";
import { runActivity } from "./run-activity";

/** One delivery of a work item, with what it holds. */
interface Job {
  readonly item: WorkItem;
  readonly delivery: Delivery;
  readonly slot: HeldSlot;
  readonly reporter: Reporter;
  readonly permits: ItemPermits | undefined;
}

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
    const slot = new HeldSlot(activities);
    const permits = item.permits && new ItemPermits(this.context, item.permits);
    this.running.add(delivery);
    try {
      const isWanted = !permits || (await permits.claim(delivery));
      const reporter = new Reporter(this.context, item);
      const fate = isWanted ? await this.serve({ item, delivery, slot, reporter, permits }) : "done";
      slot.giveUp();
      if (fate === "putBack") return;
      await permits?.giveBack();
      delivery.finish();
    } catch (error) {
      const fields = { instanceId: item.instanceId, name: item.name, error: errorText(error) };
      hub.system.logger.warn("An activity goes back to its queue", fields, DISPATCH_LOG);
      repairs.lookInto(error);
      delivery.retryLater(error);
    } finally {
      slot.giveUp();
      this.running.delete(delivery);
    }
  }

  private async serve(job: Job): Promise<"done" | "putBack"> {
    const { item, slot, reporter } = job;
    const verdict = await this.admit(job);
    if (verdict === "done" || verdict === "putBack") return verdict;
    const outcome = verdict === "run" ? await this.runOrSuspect(job) : verdict;
    slot.giveUp();
    // A crash before the delete runs the activity again. Of its two outcomes, history takes the first.
    if (outcome) await this.context.hub.queues.sendTo(item.instanceId, reporter.finish(outcome));
    return "done";
  }

  /** Gives an outcome if the item has one without being run. */
  private async admit(job: Job): Promise<"run" | "done" | "putBack" | TaskOutcome> {
    const { hub, obstacles, runWatch, waits } = this.context;
    const { item, delivery } = job;
    const { instanceId, name, version, app } = item;
    if (await runWatch.isCalledOff(item)) return "done";
    // Any worker can say that a cancelled item never began.
    if (await runWatch.isCancelled(item)) return droppedActivity(item, hub.system.clock.now());
    const obstacle = await obstacles.find({ kind: "activity", name, version, app });
    if (!obstacle) {
      await runWatch.change(item, (row) => clearWorkerHolds(hub, row));
      return job.permits ? this.waitOutRest(job, job.permits) : this.askLimits(item);
    }
    await runWatch.change(item, (row) => showHold(hub, row, obstacle.hold));
    delivery.leaveToOthers(waits.putOff(instanceId, obstacle, delivery.count), waits.isAnyoneAble(obstacle));
    return "putBack";
  }

  /** The worker that scheduled the item may not have known its limits. */
  private async askLimits(item: WorkItem): Promise<"run" | "done" | TaskOutcome> {
    const { hub, program } = this.context;
    const limits = limitsOn(program.limits, item);
    if (!limits) return "run";
    if ("errorType" in limits) return failedActivity(item, limits, hub.system.clock.now());
    // A crash before the delete asks again, and the activity may then run twice.
    await hub.queues.send(ask(asAsker(item), limits, () => unorderedStamp(hub.system)));
    return "done";
  }

  private async waitOutRest({ delivery, slot }: Job, permits: ItemPermits): Promise<"run" | "putBack"> {
    const restMs = await permits.restLeftMs();
    if (restMs <= 0) return "run";
    slot.giveUp();
    const isLong = restMs > LONGEST_REST_IN_MEMORY_MS;
    if (!isLong) await sleep(this.context.hub.system.clock, restMs, this.stopped);
    if (!isLong && !this.stopped.aborted) await slot.regain();
    if (!isLong && !this.stopped.aborted) return "run";
    delivery.putBack(isLong ? Math.floor((restMs - LONGEST_REST_IN_MEMORY_MS / 2) / 1000) : 0);
    return "putBack";
  }

  private runOrSuspect(job: Job): Promise<TaskOutcome | undefined> {
    const { item, delivery, slot } = job;
    const { suspects, hub } = this.context;
    if (!isSuspect(delivery.count)) return this.run(job);
    const runSuspect = async (poison: Failure | undefined): Promise<TaskOutcome | undefined> => {
      if (this.stopped.aborted) throw new Error("The worker is stopping.");
      return poison ? failedActivity(item, poison, hub.system.clock.now()) : this.run(job);
    };
    const subject = `${item.executionId}/${item.taskId}`;
    return suspects.run(subject, hub.settings.functionTimeoutMs, runSuspect, slot.giveUp);
  }

  /** Gives nothing if the run has been called off. */
  private async run({ item, reporter, permits }: Job): Promise<TaskOutcome | undefined> {
    const { runWatch } = this.context;
    if (await runWatch.isCalledOff(item)) return undefined;
    if (await runWatch.isCancelled(item)) return droppedActivity(item, this.context.hub.system.clock.now());
    const begin = (onBegin?: () => void): Promise<TaskOutcome> => {
      const abort = new AbortController();
      const running = runActivity(this.context, item, abort, { emit: reporter.emit, onBegin });
      void runWatch.abortIfCalledOff(item, abort, running);
      return this.context.activities.timed(running);
    };
    return permits ? permits.begin(begin) : begin();
  }
}
