import type { BackgroundTasks } from "../background-tasks";
import type { ActivityPool } from "./activity-pool";
import type { LocalJob } from "./backlog";
import type { RunWatch } from "./run-watch";

/**
 * The jobs that had not begun when their partition went to another worker. In the work-item queue a short one would
 * stand behind every fan-out, so it keeps its place here for as long as this worker runs. Its anchor still covers it.
 */
export class Leftovers {
  constructor(
    private readonly activities: ActivityPool,
    private readonly runWatch: RunWatch,
    private readonly background: BackgroundTasks,
    private readonly stopped: AbortSignal,
  ) {
    stopped.addEventListener("abort", () => this.take(activities.withdraw(this)));
  }

  take(jobs: readonly LocalJob[]): void {
    for (const job of jobs) {
      if (this.stopped.aborted || !this.activities.isShort(job)) void job.spill();
      else this.activities.add(this, { ...job, run: () => this.run(job) });
    }
  }

  private run(job: LocalJob): Promise<void> {
    // The new owner may have ended the run or cancelled the task. In any doubt the queue's reader decides.
    const { runWatch } = this;
    const running = Promise.all([runWatch.isCalledOff(job.item), runWatch.isCancelled(job.item)]).then(
      ([isCalledOff, isCancelled]) =>
        isCalledOff || isCancelled || this.stopped.aborted ? job.spill() : job.run(),
      () => job.spill(),
    );
    this.background.add("run an activity", running);
    return running;
  }
}
