import { childStartId, isSameCall, mayReplace, rewindClaim, startClaim } from "../model/claims";
import type { ParentLink } from "../model/history";
import { type InstanceRecord, isClaim } from "../model/instance-record";
import { isStopOfChild, type MessageOf } from "../model/messages";
import { isKnownChild } from "../step/orchestration/admission";
import type { Claims } from "../step/orchestration/stages";
import type { Inbound, Instance } from "../step/step";
import type { ClaimedInstance } from "./claimed-instance";
import type { Hub } from "./hub";
import { rememberKeyedRun } from "./keyed-runs";

/** Makes the claim for each child that is to start, as a client does for its own starts, and says who has the id. */
export async function settleClaims(
  hub: Hub,
  instance: ClaimedInstance,
  inbound: readonly Inbound[],
): Promise<Claims> {
  const messages = inbound.flatMap((each) => each.messages);
  const refused: ParentLink[] = [];
  for (const message of messages) {
    if (message.kind !== "startChild" || instance.record?.purging || isKnownChild(instance, message.parent))
      continue;
    if (refused.some((parent) => isSameCall(parent, message.parent))) continue;
    if (!(await claimForChild(hub, instance, message))) refused.push(message.parent);
  }
  const unheardOf: ParentLink[] = [];
  for (const message of messages) {
    if (!isStopOfChild(message) || isKnownChild(instance, message.parent)) continue;
    if (!(await hasRunAndBeenPurged(hub, instance, message.parent))) unheardOf.push(message.parent);
  }
  return { claim: await unstartedClaim(hub, instance), refused, unheardOf };
}

async function hasRunAndBeenPurged(hub: Hub, { instanceId }: Instance, parent: ParentLink): Promise<boolean> {
  const tombstone = await hub.notes.get("tombstone", instanceId);
  return tombstone?.childStarts.includes(childStartId(parent)) ?? false;
}

/** Gives false if another run has the id. */
async function claimForChild(
  hub: Hub,
  instance: ClaimedInstance,
  start: MessageOf<"startChild">,
): Promise<boolean> {
  const { instanceId } = instance;
  const { parent, name, version, app, input, traceParent, timeoutMs, tags } = start;
  if (instance.run?.end) {
    // A parent can retry its child before the last attempt's row says that it has ended.
    await instance.sendOutbox();
    await instance.publish();
    // That may have found a row from another worker, which had this very message.
    if (isKnownChild(instance, parent)) return true;
  }
  // No commit guards the claim, and an old ledger would not know a start that has run since.
  await instance.checkNotOvertaken();
  const { record } = instance;
  if (record && (await hasRunAndBeenPurged(hub, instance, parent))) return true;
  if (record && !mayReplace(record, hub.settings)) return false;

  const now = hub.system.clock.now();
  // One that ran out of time has cleaned up, and starts afresh.
  const mayRewind = record?.status === "Failed" && instance.run?.cancelledBy !== "deadline";
  const rewinds = start.rewind && mayRewind && record.parent?.instanceId === parent.instanceId;
  const claim = rewinds
    ? { ...rewindClaim(record, undefined, now), parent }
    : startClaim(
        {
          instanceId,
          runId: hub.system.random.id(),
          name,
          version,
          app,
          input,
          parent,
          traceParent,
          timeoutMs,
          tags,
        },
        record,
        now,
        hub.format.version,
      );
  if (record) await rememberKeyedRun(hub, record);
  // A crash after this brings the message back, and it finds the claim to be its own.
  instance.record = await hub.instances.write(claim, record);
  return true;
}

async function unstartedClaim(hub: Hub, instance: ClaimedInstance): Promise<InstanceRecord | undefined> {
  const { record, ledger } = instance;
  if (!record || !isClaim(record)) return undefined;
  if (ledger.run?.runId === record.runId && ledger.run.rewinds >= record.rewinds) return undefined;
  // Asked after the claim is made, since a purge writes its tombstone before it frees the id.
  const isFirst = record.generation === 0 && record.rewinds === 0;
  if (isFirst && record.parent && (await hasRunAndBeenPurged(hub, instance, record.parent))) {
    // A crash before this leaves the claim, and the message that comes back finds it.
    await hub.instances.delete(record);
    instance.record = undefined;
    return undefined;
  }
  return record.takesWorkersVersion ? { ...record, version: hub.settings.defaultVersion } : record;
}
