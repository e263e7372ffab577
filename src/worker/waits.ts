import type { Obstacle } from "../model/obstacle";
import { HOLDS } from "../model/holds";
import type { Hub } from "../store/hub";
import { growingCache } from "../system/growing-cache";
import { DISPATCH_LOG } from "../system/logger";
import type { BackgroundTasks } from "./background-tasks";
import type { Peers } from "./peers";

/** Short enough for a message to show during each turn that another worker has at its partition. */
const SHORTEST_PAUSE_SECONDS = 3;
/** Each pause is about a tenth of the wait so far. */
const PAUSE_GROWTH = 1.1;
const USUAL_LONGEST_PAUSE_SECONDS = 30;
/** On demand each try may start an instance, and damage can block a whole hub until a person comes. */
const LONGEST_PAUSE_SECONDS = 300;
const REPORT_INTERVAL_MS = 60_000;
/** As many as health shows. */
const MOST_REPORTS_PER_INTERVAL = 50;

/** Paces the work that this worker cannot do, and reports what nobody is about to do. */
export class Waits {
  private readonly reportedAt = growingCache<number>(1000);
  private interval = { endsAt: -Infinity, reports: 0 };

  constructor(
    private readonly hub: Hub,
    private readonly peers: Peers,
    private readonly background: BackgroundTasks,
  ) {}

  /** Reports the wait, and gives its `pauseSeconds`. */
  putOff(instanceId: string, obstacle: Obstacle, tries: number): number {
    this.report(instanceId, obstacle);
    return this.pauseSeconds(obstacle, tries);
  }

  isAnyoneAble({ suits }: Obstacle): boolean {
    return this.peers.live.some(suits);
  }

  /** For work that has now been put off `tries` times. */
  pauseSeconds({ hold, suits }: Obstacle, tries: number): number {
    if (this.peers.live.some(suits)) return SHORTEST_PAUSE_SECONDS;
    const { settings, system } = this.hub;
    const isRepair = hold.startsWith(HOLDS.repair);
    const seconds = Math.floor(
      (isRepair ? USUAL_LONGEST_PAUSE_SECONDS : SHORTEST_PAUSE_SECONDS) * PAUSE_GROWTH ** tries,
    );
    if (settings.workerMode === "resident" || settings.hasStandingInstance)
      return Math.min(seconds, isRepair ? LONGEST_PAUSE_SECONDS : USUAL_LONGEST_PAUSE_SECONDS);
    if (seconds < LONGEST_PAUSE_SECONDS) return seconds;
    // Long waits all end in the same second, so that one instance serves them.
    return LONGEST_PAUSE_SECONDS - (Math.floor(system.clock.now() / 1000) % LONGEST_PAUSE_SECONDS);
  }

  report(instanceId: string, { hold, suits }: Obstacle): void {
    if (this.peers.live.some(suits)) return;
    const { notes, system } = this.hub;
    const now = system.clock.elapsed();
    const reportedAt = this.reportedAt.get(hold);
    if (reportedAt !== undefined && now - reportedAt < REPORT_INTERVAL_MS) return;
    if (now >= this.interval.endsAt) this.interval = { endsAt: now + REPORT_INTERVAL_MS, reports: 0 };
    if (++this.interval.reports > MOST_REPORTS_PER_INTERVAL) return;
    this.reportedAt.set(hold, now);
    const level = hold.startsWith(HOLDS.repair) ? "error" : "warn";
    if (reportedAt === undefined)
      system.logger[level](`Work is waiting for ${hold}`, { instanceId }, DISPATCH_LOG);
    // Only for the health report. After a crash the next worker to meet the work writes it.
    this.background.add("report a wait", notes.set("hold", hold, { hold, instanceId }));
  }
}
