import type { Queue } from "../../storage/port";
import { type Clock, sleep } from "../../system/clock";
import { pLimit } from "../../system/concurrency";
import { Backlog, type LocalJob } from "./backlog";
import { RunTimes } from "./run-times";
import { ShortTurn } from "./short-turn";
import { Spiller } from "./spiller";

/** How long activities may run back to back before the event loop gets a turn. */
const BURST_MS = 20;

/**
 * This worker's activity slots. The local backlog and the work-item queue take turns at them. Beside slow work,
 * short jobs go ahead of both, in up to half of the slots.
 */
export class ActivityPool {
  private readonly times: RunTimes;
  private readonly backlog: Backlog;
  private readonly spiller: Spiller;
  private readonly shortTurn: ShortTurn;
  private readonly oneSuspectAtATime = pLimit(1);
  private used = 0;
  /** The used slots that only wait for a poll's answer. */
  private reserved = 0;
  /** The used slots whose jobs went ahead. */
  private usedOutOfTurn = 0;
  private serveWaitingPoll: ((slots: number) => void) | undefined;
  /** Work items that gave up their slots to wait for a time, which has now come. */
  private readonly returning: (() => void)[] = [];
  private isQueuesTurn = false;
  /** Set while a suspect runs or waits to, and aborted once all other activities have ended. */
  private cleared: AbortController | undefined;
  private burstStartedAt: number | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly slots: number,
  ) {
    this.times = new RunTimes(clock);
    this.backlog = new Backlog(clock, this.times, slots);
    this.spiller = new Spiller(clock, this.backlog, slots);
    this.shortTurn = new ShortTurn(clock, this.times);
  }

  get running(): number {
    return this.used - this.reserved;
  }

  /** `lane` stands for an instance. Lanes take turns, so a wide fan-out does not delay a small workflow. */
  add(lane: object, job: LocalJob): void {
    this.backlog.add(lane, job);
    this.fill();
  }

  /** Takes back the lane's jobs that have not started, or those of them that match. */
  withdraw(lane: object, matches?: (job: LocalJob) => boolean): LocalJob[] {
    const jobs = this.backlog.withdraw(lane, matches);
    this.fill();
    return jobs;
  }

  isShort({ item, groupSize }: LocalJob): boolean {
    return this.times.isShort(this.times.profileOf(item.name, groupSize));
  }

  /** Waits for free slots and takes up to half of all, for one poll of `queue`. Each must be released. */
  reserve(queue: Queue, most: number, stopped: AbortSignal): Promise<number> {
    this.spiller.queue = queue;
    return new Promise((resolve) => {
      const giveUp = (): void => {
        this.serveWaitingPoll = undefined;
        this.fill();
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

  /** Each item that was received keeps a slot, though only the `runnable` ones are this worker's. */
  polled(wanted: number, received: number, runnable: number): void {
    this.spiller.isQueueBusy = runnable > 0;
    this.reserved -= wanted;
    this.release(wanted - received);
  }

  /** Times an activity from the queue, which has a slot already. */
  async timed<Result>(running: Promise<Result>): Promise<Result> {
    const end = this.times.begin();
    try {
      return await running;
    } finally {
      if (this.times.isBrief(end())) this.shortTurn.hold("queuedJob");
    }
  }

  /** Takes the next slot that is free, ahead of all else. It must be released. */
  regain(): Promise<void> {
    return new Promise((resolve) => {
      this.returning.push(resolve);
      this.fill();
    });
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
    this.shortTurn.remind(undefined);
    while (!this.cleared && this.used < this.slots && this.giveOutSlots());
    this.spiller.follow();
  }

  /** Gives false if nothing may start now. */
  private giveOutSlots(): boolean {
    const { backlog, shortTurn } = this;
    if (this.returning.length > 0) {
      this.used++;
      this.returning.shift()?.();
      return true;
    }
    if (backlog.size === 0 && !this.serveWaitingPoll) return false;
    const free = this.slots - this.used;
    // Whatever short jobs come, the rest keep half of the slots. If there is just one, they keep half of its time.
    const owed = Math.max(
      Math.floor(this.slots / 2) - (this.used - this.usedOutOfTurn),
      shortTurn.isUsedUp ? 1 : 0,
    );
    const { hasShortJobs } = backlog;
    if (free > owed && hasShortJobs) return this.start("outOfTurn");
    // Short jobs that have their half must not also take the slots that free while a poll is out or about to be.
    const isPollNear = (this.reserved > 0 || this.spiller.isQueueBusy) && !this.serveWaitingPoll;
    if (hasShortJobs && isPollNear && this.usedOutOfTurn > 0) return false;

    const unheld = (against: "againstBacklog" | "againstQueue"): number =>
      Math.min(free, hasShortJobs ? owed : Math.max(free - shortTurn.heldSlots(against), owed));
    const mayStartJob = backlog.size > 0 && unheld("againstBacklog") > 0;
    const forPoll = this.serveWaitingPoll ? unheld("againstQueue") : 0;
    if (forPoll > 0 && (this.isQueuesTurn || !mayStartJob)) {
      this.isQueuesTurn = false;
      shortTurn.end();
      this.serveWaitingPoll?.(forPoll);
      return true;
    }
    if (mayStartJob) return this.start("inTurn");
    shortTurn.begin();
    shortTurn.remind(() => this.fill());
    return false;
  }

  private start(how: "inTurn" | "outOfTurn"): boolean {
    const { backlog, shortTurn, times } = this;
    if (backlog.size > 1 && this.isBurstOver()) return false;
    const job = (how === "outOfTurn" ? backlog.takeShortest() : undefined) ?? backlog.takeNext();
    if (!job) return false;
    const outOfTurn = how === "inTurn" ? 0 : 1;
    if (outOfTurn) shortTurn.begin();
    else shortTurn.end();
    this.used++;
    this.usedOutOfTurn += outOfTurn;
    this.isQueuesTurn = true;
    this.spiller.noteStart();
    const profile = times.profileOf(job.item.name, job.groupSize);
    const end = times.begin(profile);
    void job.run().then(() => {
      end();
      // One that went ahead and has turned out slow was the other work's turn.
      if (times.isShort(profile)) shortTurn.hold("localJob");
      else if (outOfTurn) shortTurn.end();
      this.usedOutOfTurn -= outOfTurn;
      this.release(1);
    });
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
}
