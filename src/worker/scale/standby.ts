import { sleep } from "../../system/clock";
import { errorText } from "../../system/logger";
import type { HubAccess } from "../ownership/hub-access";
import { Roster } from "../ownership/roster";
import type { Pump } from "./pump";

/** Bounds the pause after the last worker has stopped politely. */
const INTERVAL_MS = 2000;
/** A process whose run has just ended may be draining, so any other gets the first turn. */
const YIELD_MS = 3 * INTERVAL_MS;

/**
 * Where an instance is always running, starts the pump whenever the hub has no worker. A wake would do so too, but
 * the host can take a minute to see it. Never rejects.
 */
export async function standBy(hub: HubAccess, pump: Pump, stopping: AbortSignal): Promise<void> {
  const { clock, logger } = hub.system;
  const roster = new Roster(hub);
  const hasWorker = async (): Promise<boolean> =>
    pump.isRunning || (await roster.read()).some(({ isLeaving, isLate }) => !isLeaving && !isLate);
  while (!stopping.aborted) {
    try {
      if (!(await hasWorker())) {
        if (pump.isUnfinished) await sleep(clock, YIELD_MS, stopping);
        if (!(await hasWorker())) pump.startUnasked();
      }
    } catch (error) {
      logger.warn("Could not tell whether the task hub has a worker", { error: errorText(error) });
    }
    await sleep(clock, INTERVAL_MS, stopping);
  }
}
