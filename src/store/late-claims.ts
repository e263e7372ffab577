import { claimTime } from "../model/claims";
import { type InstanceRecord, isClaim } from "../model/instance-record";
import { tolerating } from "../storage/errors";
import type { Hub } from "./hub";
import { isSecondRunOfKey, rememberKeyedRun } from "./keyed-runs";

// A try at a claim that timed out can land after its retry has run and been purged, and would run it again.

/** Longer than a request can be under way, with room for clocks that differ. */
const LATE_LANDING_MS = 5 * 60_000;

/** For a purge, before it frees the id. */
export async function guardAgainstLateClaim(hub: Hub, record: InstanceRecord): Promise<void> {
  const { notes, system } = hub;
  await rememberKeyedRun(hub, record);
  const isYoung = system.clock.now() - (claimTime(record.runId) ?? 0) < LATE_LANDING_MS;
  // A crash before this leaves the row for the next purge.
  if (isYoung && isClientsInsert(record)) await notes.set("purgedRun", record.runId, {});
}

/** Reads an Instances row for a worker. A claim that has come late is deleted. */
export async function readUnlessLate(hub: Hub, instanceId: string): Promise<InstanceRecord | undefined> {
  const { instances, notes } = hub;
  const record = await instances.get(instanceId);
  const mayBeLate = record && isClaim(record) && record.rewinds === 0 && isClientsInsert(record);
  if (!mayBeLate) return record;
  if (!(await notes.get("purgedRun", record.runId)) && !(await isSecondRunOfKey(hub, record))) return record;
  // A crash before this leaves the claim to the next message that is sent for it.
  await tolerating(instances.delete(record), "notFound");
  return undefined;
}

/** Other claims are conditional on an earlier row, or are a child's, which a tombstone guards. */
function isClientsInsert({ generation, parent }: InstanceRecord): boolean {
  return generation === 0 && !parent;
}
