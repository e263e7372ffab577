import { type CancelTimer, type Clock, sleep } from "../../system/clock";
import { pLimit } from "../../system/concurrency";
import { Backlog, type LocalJob } from "./backlog";

const SPILL_AFTER_MS = 500;
/** A backlog that drains this fast between checks finishes sooner here than the queue could take it. */
const STARTS_THAT_OUTRUN_THE_QUEUE = 250;
const PARALLEL_SPILLS = 16;
/** How long activities may run back to back before the event loop gets a turn. */
const BURST_MS = 20;

/** This worker's activity slots, shared fairly between the local backlog and the work-item queue. */
export class ActivityPool {
  private readonly backlog = new Backlog();
  private readonly oneSuspectAtATime = pLimit(1);
  private used = 0;
  /** The used slots that only wait for a poll's answer. */
  private reserved = 0;
  private spilling = 0;
  private serveWaitingPoll: ((slots: number) => void) | undefined;
  private isQueuesTurn = false;
  private isQueueBusy = false;
  /** Set while a suspect runs or waits to, and aborted once all other activities have ended. */
  private cleared: AbortController | undefined;
  private startsSinceCheck = 0;
  private isBacklogSlow = false;
  private cancelSpillCheck: CancelTimer | undefined;
  private burstStartedAt: number | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly slots: number,
  ) {}

  get running(): number {
    return this.used - this.reserved;
  }

  /** `lane` stands for an instance. Lanes take turns, so a wide fan-out does not delay a small workflow. */
  add(lane: object, job: LocalJob): void {
    this.backlog.add(lane, job, this.clock.elapsed());
    this.cancelSpillCheck ??= this.clock.after(SPILL_AFTER_MS, () => this.checkBacklog());
    this.fill();
  }

  /** Takes back the lane's jobs that have not started. */
  withdraw(lane: object): LocalJob[] {
    const jobs = this.backlog.withdraw(lane);
    this.fill();
    return jobs;
  }

  /** Waits for free slots and takes up to half of all, for one poll of the queue. Each must be released. */
  reserve(most: number, stopped: AbortSignal): Promise<number> {
    return new Promise((resolve) => {
      const giveUp = (): void => {
        this.serveWaitingPoll = undefined;
        resolve(0);
      };
      stopped.addEventListener("abort", giveUp);
      this.serveWaitingPoll = (free) => {
        const taken = Math.min(free, most, Math.ceil(this.slots / 2));
        stopped.removeEventListener("abort", giveUp);
        this.serveWaitingPoll = undefined;
        this.used += taken;
        this.reserved += taken;
        resolve(taken);
      };
      this.fill();
    });
  }

  polled(wanted: number, received: number): void {
    this.isQueueBusy = received > 0;
    this.reserved -= wanted;
    this.release(wanted - received);
  }

  release(slots: number): void {
    this.used -= slots;
    this.fill();
  }

  /** Starts nothing else until `work` ends, having waited up to `patienceMs` for running activities. */
  alone<Result>(patienceMs: number, work: () => Promise<Result>): Promise<Result> {
    return this.oneSuspectAtATime(async () => {
      this.cleared = new AbortController();
      try {
        if (this.used > 0) await sleep(this.clock, patienceMs, this.cleared.signal);
        return await work();
      } finally {
        this.cleared = undefined;
        this.fill();
      }
    });
  }

  private fill(): void {
    if (this.used === 0) this.cleared?.abort(null);
    while (!this.cleared && this.used < this.slots) {
      if (this.serveWaitingPoll && (this.isQueuesTurn || this.backlog.size === 0)) {
        this.isQueuesTurn = false;
        this.serveWaitingPoll(this.slots - this.used);
      } else if (!this.startLocalJob()) {
        break;
      }
    }
    if (this.backlog.size === 0) {
      this.cancelSpillCheck?.();
      this.cancelSpillCheck = undefined;
      this.startsSinceCheck = 0;
    }
  }

  private startLocalJob(): boolean {
    if (this.backlog.size === 0 || (this.backlog.size > 1 && this.isBurstOver())) return false;
    const job = this.backlog.takeNext();
    if (!job) return false;
    this.used++;
    this.startsSinceCheck++;
    this.isQueuesTurn = true;
    void job.run().then(() => this.release(1));
    return true;
  }

  /** Activities that never wait would otherwise block the event loop until the backlog is empty. */
  private isBurstOver(): boolean {
    if (this.burstStartedAt !== undefined) return this.clock.elapsed() - this.burstStartedAt > BURST_MS;
    this.burstStartedAt = this.clock.elapsed();
    this.clock.after(0, () => {
      this.burstStartedAt = undefined;
      this.fill();
    });
    return false;
  }

  private checkBacklog(): void {
    this.isBacklogSlow = this.startsSinceCheck < STARTS_THAT_OUTRUN_THE_QUEUE;
    this.startsSinceCheck = 0;
    this.cancelSpillCheck = this.clock.after(SPILL_AFTER_MS, () => this.checkBacklog());
    this.spill();
  }

  private spill(): void {
    while (this.isBacklogSlow && this.spilling < PARALLEL_SPILLS) {
      // Behind a busy queue, the jobs next in line here would only wait longer.
      const lanesKept = this.isQueueBusy || this.backlog.size > this.slots ? this.slots : 0;
      const job = this.backlog.takeOverdue(this.clock.elapsed() - SPILL_AFTER_MS, lanesKept);
      if (!job) break;
      this.spilling++;
      void job.spill().then(() => {
        this.spilling--;
        this.spill();
      });
    }
    this.fill();
  }
}
