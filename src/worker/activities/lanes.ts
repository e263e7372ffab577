interface Waiting<Job> {
  readonly job: Job;
  readonly since: number;
}

/** Taken from the front by moving `next`, since shifting a long array is not constant time. */
interface Lane<Job> {
  readonly jobs: (Waiting<Job> | undefined)[];
  next: number;
}

/** Waiting jobs, in a lane for each owner. The lanes take turns. */
export class Lanes<Job> {
  size = 0;
  private readonly lanes = new Map<object, Lane<Job>>();

  add(owner: object, job: Job, now: number): void {
    const lane = this.lanes.get(owner) ?? { jobs: [], next: 0 };
    lane.jobs.push({ job, since: now });
    this.lanes.set(owner, lane);
    this.size++;
  }

  takeNext(): Job | undefined {
    for (const [owner, lane] of this.lanes) {
      this.lanes.delete(owner);
      this.lanes.set(owner, lane);
      return this.take(owner, lane);
    }
    return undefined;
  }

  /** A job that has waited since `time` or longer, but not the only one in any of the first `lanesKept` lanes. */
  takeOverdue(time: number, lanesKept: number): Job | undefined {
    let position = 0;
    for (const [owner, lane] of this.lanes) {
      const isKept = position++ < lanesKept && lane.jobs.length - lane.next === 1;
      if (!isKept && (lane.jobs[lane.next]?.since ?? Infinity) <= time) return this.take(owner, lane);
    }
    return undefined;
  }

  withdraw(owner: object, matches: (job: Job) => boolean = () => true): Job[] {
    const jobs: Job[] = [];
    const kept: Waiting<Job>[] = [];
    for (const waiting of this.lanes.get(owner)?.jobs ?? []) {
      if (waiting && matches(waiting.job)) jobs.push(waiting.job);
      else if (waiting) kept.push(waiting);
    }
    if (kept.length > 0) this.lanes.set(owner, { jobs: kept, next: 0 });
    else this.lanes.delete(owner);
    this.size -= jobs.length;
    return jobs;
  }

  private take(owner: object, lane: Lane<Job>): Job | undefined {
    const waiting = lane.jobs[lane.next];
    lane.jobs[lane.next++] = undefined;
    if (lane.next === lane.jobs.length) this.lanes.delete(owner);
    this.size--;
    return waiting?.job;
  }
}
