import type { Clock } from "./clock";
import type { Logger } from "./logger";
import type { Machine } from "./machine";
import type { Random } from "./random";

/** All the engine takes from its process besides storage, so that it can run under a seed. */
export interface System {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** What people know this process by. */
  readonly processName?: string;
  readonly machine?: Machine;
}
