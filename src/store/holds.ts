import { HOLDS } from "../model/holds";
import type { InstanceRecord } from "../model/instance-record";
import { tolerating } from "../storage/errors";
import type { Hub } from "./hub";

export function showHold(hub: Hub, record: InstanceRecord, hold: string): Promise<InstanceRecord> {
  const { waitingFor } = record;
  return showWaits(hub, record, waitingFor.includes(hold) ? waitingFor : [hold, ...waitingFor]);
}

/** For a worker that has taken on the work. A hold for repair goes with the next commit's status. */
export function clearWorkerHolds(hub: Hub, record: InstanceRecord): Promise<InstanceRecord> {
  const rest = record.waitingFor.filter((wait) => !wait.startsWith(HOLDS.worker));
  return showWaits(hub, record, rest);
}

/** Only a note in the status. A crash or a conflict here leaves it to the message's next delivery. */
async function showWaits(
  { instances }: Hub,
  record: InstanceRecord,
  waitingFor: readonly string[],
): Promise<InstanceRecord> {
  if (waitingFor.length === record.waitingFor.length || record.purging) return record;
  const write = instances.write({ ...record, waitingFor }, record);
  return (await tolerating(write, "conflict", "notFound")) ?? record;
}
