import type { WorkItem } from "../../model/messages";
import type { Clock } from "../../system/clock";
import { Lanes } from "./lanes";
import type { Profile, RunTimes } from "./run-times";

/** An activity that has yet to finish once may turn out slow, so one that is known to be short goes first. */
const DOUBT_OF_THE_UNKNOWN = 10;

/** A scheduled activity that only this process knows of. Neither method rejects. */
export interface LocalJob {
  readonly item: WorkItem;
  /** How many tasks were scheduled with it, itself included. */
  readonly groupSize: number;
  run(): Promise<void>;
  /** Sends it to the work-item queue instead. */
  spill(): Promise<void>;
}

/** Jobs waiting for a slot. Profiles take turns, and within each so do the owners of its jobs. */
export class Backlog {
  size = 0;
  private readonly lanesByProfile = new Map<Profile, Lanes<LocalJob>>();

  constructor(
    private readonly clock: Clock,
    private readonly times: RunTimes,
    private readonly slots: number,
  ) {}

  get hasShortJobs(): boolean {
    for (const profile of this.lanesByProfile.keys()) if (this.times.isShort(profile)) return true;
    return false;
  }

  add(owner: object, job: LocalJob): void {
    const profile = this.times.profileOf(job.item.name, job.groupSize);
    const lanes = this.lanesByProfile.get(profile) ?? new Lanes();
    lanes.add(owner, job, this.clock.elapsed());
    this.lanesByProfile.set(profile, lanes);
    this.size++;
  }

  takeNext(): LocalJob | undefined {
    for (const [profile, lanes] of this.lanesByProfile) {
      this.lanesByProfile.delete(profile);
      this.lanesByProfile.set(profile, lanes);
      return this.take(profile, (each) => each.takeNext());
    }
    return undefined;
  }

  /** Of the short profiles, that with the least work, counting what of it already runs. */
  takeShortest(): LocalJob | undefined {
    const now = this.clock.elapsed();
    let shortest: Profile | undefined;
    let leastMs = Infinity;
    for (const profile of this.lanesByProfile.keys()) {
      const groupMs = profile.groupSize * profile.meanMs(now) * (profile.isKnown ? 1 : DOUBT_OF_THE_UNKNOWN);
      const workMs = groupMs * (profile.running + 1);
      if (workMs < leastMs && this.times.isShort(profile)) [shortest, leastMs] = [profile, workMs];
    }
    return shortest && this.take(shortest, (lanes) => lanes.takeNext());
  }

  /** A job that has waited since `time` or longer, and that this worker will not get to soon. */
  takeOverdue(time: number, lanesKept: number): LocalJob | undefined {
    for (const [profile, { size }] of this.lanesByProfile) {
      // Short jobs can count on half of the slots. More than those get through in a slot time needs other workers.
      const isWithinShare =
        size * profile.meanMs(this.clock.elapsed()) <= (this.slots / 2) * this.times.slotTimeMs;
      if (isWithinShare && this.times.isShort(profile)) continue;
      const job = this.take(profile, (lanes) => lanes.takeOverdue(time, lanesKept));
      if (job) return job;
    }
    return undefined;
  }

  takeOverdueShort(time: number): LocalJob | undefined {
    for (const profile of this.lanesByProfile.keys()) {
      const job = this.times.isShort(profile) && this.take(profile, (lanes) => lanes.takeOverdue(time, 0));
      if (job) return job;
    }
    return undefined;
  }

  withdraw(owner: object, matches?: (job: LocalJob) => boolean): LocalJob[] {
    return Array.from(this.lanesByProfile.keys()).flatMap(
      (profile) => this.take(profile, (lanes) => lanes.withdraw(owner, matches)) ?? [],
    );
  }

  private take<Taken>(profile: Profile, from: (lanes: Lanes<LocalJob>) => Taken): Taken | undefined {
    const lanes = this.lanesByProfile.get(profile);
    if (!lanes) return undefined;
    const sizeBefore = lanes.size;
    const taken = from(lanes);
    this.size -= sizeBefore - lanes.size;
    if (lanes.size === 0) this.lanesByProfile.delete(profile);
    return taken;
  }
}
