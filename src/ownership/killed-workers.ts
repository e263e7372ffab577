import { openLeaseStore } from "./create-ownership";
import type { HubAccess } from "./hub-access";
import { Roster } from "./roster";

/**
 * Gives up the leases of workers whose process is known to have ended, so that an app restarted on a
 * developer's machine need not wait for them to lapse. A mistake costs a live worker one hand-over.
 */
export async function releaseKilledWorkers(hub: HubAccess): Promise<void> {
  const { machine, logger } = hub.system;
  if (!machine) return;
  const roster = new Roster(hub);
  const killed = (await roster.read()).filter(({ process }) => process && machine.hasEnded(process));
  for (const member of killed) {
    const store = openLeaseStore(hub, member);
    const leases = (await store.read()).filter(({ owner }) => owner === member.id);
    // A crash here leaves the rest to the next start, or to lapse.
    for (const { partition } of leases) await store.release({ partition });
    await roster.remove(member.id);
    logger.info("Took over from a killed worker. What it had begun resumes once its messages are visible", {
      withinSeconds: Math.ceil(hub.settings.controlQueueVisibilityTimeoutMs / 1000),
    });
  }
}
