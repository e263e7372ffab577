import { isStaying, Roster } from "../ownership/roster";
import type { HubAccess } from "../store/hub";
import { sleep } from "../system/clock";
import { errorText } from "../system/logger";
import type { Pump } from "./pump";
import { WakeQueue } from "./wake-queue";

const INTERVAL_MS = 2000;
/** A process whose run has just ended may be draining, so any other gets the first turn. */
const YIELD_MS = 2 * INTERVAL_MS;

/**
 * Where an instance is always running, starts the pump whenever the hub has no worker. A wake gets the first try,
 * as it brings an invocation, but a host that has been idle can take a minute to see it. Never rejects.
 */
export async function standBy(hub: HubAccess, pump: Pump, stopping: AbortSignal): Promise<void> {
  const { clock, logger, random } = hub.system;
  const wakes = new WakeQueue(hub);
  const roster = new Roster(hub);
  const hasWorker = async (): Promise<boolean> => pump.isRunning || (await roster.read()).some(isStaying);
  while (!stopping.aborted) {
    try {
      if (!(await hasWorker())) {
        await wakes.send("check");
        // Uneven, or instances that start together would each start a worker.
        const waitMs = INTERVAL_MS * (1 + random.fraction()) + (pump.isUnfinished ? YIELD_MS : 0);
        await sleep(clock, waitMs, stopping);
        if (!(await hasWorker())) pump.startUnasked();
      }
    } catch (error) {
      logger.warn("Could not tell whether the task hub has a worker", { error: errorText(error) });
    }
    await sleep(clock, INTERVAL_MS, stopping);
  }
}
