import { childStartId, isSameCall, mayReplace, rewindClaim, startClaim } from "../../model/claims";
import type { ParentLink } from "../../model/history";
import { type InstanceRecord, isClaim } from "../../model/instance-record";
import { isDuplicate } from "../../model/message-order";
import type { Message, MessageOf } from "../../model/messages";
import type { Hub } from "../../store/hub";
import type { Parcel } from "../sessions/change";
import type { StoredInstance } from "../sessions/stored-instance";

/** With the pauses of `retryLater`, about five minutes. */
const DELIVERIES_TO_WAIT_FOR_A_START = 15;

/** Who gets an instance id, as far as one step's messages bear on it. */
export interface Admission {
  /** A start or rewind that history does not show yet, and that one of the messages is for. */
  readonly claim: InstanceRecord | undefined;
  readonly claimants: readonly Parcel[];
  readonly refused: readonly RefusedChild[];
}

/** A child that cannot start, since another run has the id. */
interface RefusedChild {
  readonly parcel: Parcel;
  readonly parent: ParentLink;
}

/** Makes the claim for a child, as a client does for its own starts. Records nothing in the ledger. */
export async function decideAdmission(
  hub: Hub,
  instance: StoredInstance,
  parcels: readonly Parcel[],
): Promise<Admission> {
  const refused: RefusedChild[] = [];
  for (const parcel of parcels) {
    for (const message of parcel.messages) {
      if (message.kind !== "startChild" || isKnownChild(instance, message.parent)) continue;
      if (instance.record?.purging) parcel.verdict = "tooEarly";
      else if (refused.some(({ parent }) => isSameCall(parent, message.parent))) continue;
      else if (!(await claimForChild(hub, instance, message)))
        refused.push({ parcel, parent: message.parent });
    }
  }
  for (const parcel of parcels) {
    if (await overtookItsStart(hub, instance, parcel)) parcel.verdict = "tooEarly";
  }

  const claim = await unstartedClaim(hub, instance);
  const claimants = parcels.filter(
    ({ verdict, messages }) =>
      claim && !verdict && messages.some((message) => isFor(claim, message, instance)),
  );
  return {
    claim: claimants.length > 0 ? claim : undefined,
    claimants,
    refused: refused.filter(({ parcel }) => !parcel.verdict),
  };
}

function isKnownChild({ ledger, record }: StoredInstance, parent: ParentLink): boolean {
  return (
    isSameCall(record?.parent, parent) ||
    isSameCall(ledger.run?.parent, parent) ||
    childStartId(parent) in ledger.order.received
  );
}

async function hasRunAndBeenPurged(hub: Hub, instanceId: string, parent: ParentLink): Promise<boolean> {
  const tombstone = await hub.notes.get("tombstone", instanceId);
  return tombstone?.childStarts.includes(childStartId(parent)) ?? false;
}

/** Gives false if another run has the id. */
async function claimForChild(
  hub: Hub,
  instance: StoredInstance,
  start: MessageOf<"startChild">,
): Promise<boolean> {
  const { instanceId } = instance;
  const { parent, name, version, app, input, traceParent } = start;
  if (instance.currentRun?.end) {
    // A parent can retry its child before the last attempt's row says that it has ended.
    await instance.sendOutbox();
    await instance.publish();
    // That may have found a row from another worker, which had this very message.
    if (isKnownChild(instance, parent)) return true;
  }
  // No commit guards the claim, and an old ledger would not know a start that has run since.
  await instance.checkNotOvertaken();
  const { record } = instance;
  if (record && (await hasRunAndBeenPurged(hub, instanceId, parent))) return true;
  if (record && !mayReplace(record, hub.settings)) return false;

  const now = hub.system.clock.now();
  const rewinds =
    start.rewind && record?.status === "Failed" && record.parent?.instanceId === parent.instanceId;
  const claim = rewinds
    ? { ...rewindClaim(record, undefined, now), parent }
    : startClaim(
        { instanceId, runId: hub.system.random.id(), name, version, app, input, parent, traceParent },
        record,
        now,
        hub.format.version,
      );
  // A crash after this brings the message back, and it finds the claim to be its own.
  instance.record = await hub.instances.write(claim, record);
  return true;
}

async function overtookItsStart(
  hub: Hub,
  instance: StoredInstance,
  { messages, delivery }: Parcel,
): Promise<boolean> {
  if (!delivery || delivery.count >= DELIVERIES_TO_WAIT_FOR_A_START) return false;
  for (const message of messages) {
    if (message.kind !== "terminateChild" || isKnownChild(instance, message.parent)) continue;
    if (!(await hasRunAndBeenPurged(hub, instance.instanceId, message.parent))) return true;
  }
  return false;
}

async function unstartedClaim(hub: Hub, instance: StoredInstance): Promise<InstanceRecord | undefined> {
  const { record, ledger } = instance;
  if (!record || !isClaim(record)) return undefined;
  if (ledger.run?.runId === record.runId && ledger.run.rewinds >= record.rewinds) return undefined;
  // Asked after the claim is made, since a purge writes its tombstone before it frees the id.
  const isFirst = record.generation === 0 && record.rewinds === 0;
  if (isFirst && record.parent && (await hasRunAndBeenPurged(hub, instance.instanceId, record.parent))) {
    // A crash before this leaves the claim, and the message that comes back finds it.
    await hub.instances.delete(record);
    instance.record = undefined;
    return undefined;
  }
  return record.takesWorkersVersion ? { ...record, version: hub.settings.defaultVersion } : record;
}

function isFor(claim: InstanceRecord, message: Message, { ledger }: StoredInstance): boolean {
  switch (message.kind) {
    case "start":
      return message.runId === claim.runId && message.rewinds === claim.rewinds;
    case "startChild":
    case "terminateChild":
      return isSameCall(claim.parent, message.parent);
    default:
      return "runId" in message && message.runId === claim.runId && !isDuplicate(ledger.order, message.stamp);
  }
}
