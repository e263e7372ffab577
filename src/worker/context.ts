import type { Obstacle } from "../model/obstacle";
import type { Hub } from "../store/hub";
import type { PermitRows } from "../store/permit-rows";
import type { ActivityPool } from "./activities/activity-pool";
import type { Leftovers } from "./activities/leftovers";
import type { RunWatch } from "./activities/run-watch";
import type { SentItems } from "./activities/sent-items";
import type { BackgroundTasks } from "./background-tasks";
import type { Kinds } from "./kinds/kind";
import type { Obstacles } from "./obstacles";
import type { Program } from "./program";
import type { Repairs } from "./repairs";
import type { Suspects } from "./suspects";
import type { Waits } from "./waits";

/** What the parts of one worker share. */
export interface WorkerContext {
  readonly hub: Hub;
  readonly program: Program;
  readonly activities: ActivityPool;
  readonly leftovers: Leftovers;
  readonly runWatch: RunWatch;
  readonly permitRows: PermitRows;
  readonly sentItems: SentItems;
  readonly suspects: Suspects;
  readonly obstacles: Obstacles;
  readonly waits: Waits;
  readonly repairs: Repairs;
  readonly background: BackgroundTasks;
  readonly kinds: Kinds;
  /** How far the Instances row may lag behind a chain that goes on. */
  readonly statusLagMs: number;
  /** Asks for the instance's partition to go to a worker that the obstacle does not stop. */
  offerPartition(instanceId: string, obstacle: Obstacle): void;
}
