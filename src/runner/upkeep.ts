// What a process does for its hub besides running work.
import { tidyHub } from "../client/tidy";
import { creatingIfMissing } from "../storage/errors";
import type { Hub } from "../store/hub";
import { restoreFormatRecord } from "../store/resources";
import { warnIfFails } from "../system/logger";
import type { Peers } from "../worker/peers";
import type { Program } from "../worker/program";
import { recoverFromLosses, repairHub } from "../worker/repairs";
import { checkSchedules } from "../worker/schedules/check";

/** Tells the hub which functions this process has, and warns if another app has been there. */
export async function introduce({ catalogue }: Hub, { list }: Program, peers: Peers): Promise<void> {
  if (!list) return;
  await Promise.all([catalogue.register(list), list.app === undefined ? undefined : catalogue.read()]);
  peers.warnOfSharing();
}

/** Never rejects. Makes no request for an app without schedules. */
export function lookAfterSchedules(hub: Hub, program: Program): Promise<void> {
  return attempt(hub, "check the schedules", checkSchedules(hub, program));
}

/** Never rejects. */
export async function maintain(hub: Hub, signal: AbortSignal): Promise<void> {
  const tidy = creatingIfMissing({ create: () => repairHub(hub, signal) }, () => tidyHub(hub, signal));
  const recovery = restoreFormatRecord(hub).then(() => recoverFromLosses(hub, signal));
  await Promise.all([attempt(hub, "recover from a loss", recovery), attempt(hub, "tidy the task hub", tidy)]);
}

/** For jobs that come round again, so that a failure need only be logged. */
export function attempt({ system }: Hub, what: string, job: Promise<unknown>): Promise<void> {
  return warnIfFails(system.logger, `Could not ${what}`, job);
}
