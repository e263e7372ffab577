import { isSameCall } from "../../model/claims";
import type { InstanceRecord } from "../../model/instance-record";
import type { Run } from "../../model/ledger";
import { isDuplicate } from "../../model/message-order";
import { type Message, reportsLoss } from "../../model/messages";
import { clearWorkerHolds, showHold } from "../../store/holds";
import type { WorkerContext } from "../context";
import type { Need } from "../obstacles";
import { isWithinChain, type Parcel } from "../sessions/change";
import type { StoredInstance } from "../sessions/stored-instance";

/**
 * Whether this worker may handle the parcels. If it must leave them to another, it offers the partition to one
 * and says so in the status. A terminate runs no code, so any worker may apply it.
 */
export async function passGate(
  context: WorkerContext,
  instance: StoredInstance,
  parcels: readonly Parcel[],
  claim: InstanceRecord | undefined,
): Promise<"accepted" | "onlyToTerminate" | "rejected"> {
  const { hub, obstacles, waits } = context;
  const { instanceId } = instance;
  // A live chain shows that the run has passed already.
  const subject = claim ?? (isWithinChain(parcels) ? undefined : runThatMayNeedItsCode(instance, parcels));
  const obstacle = subject && (await obstacles.find(needOf(subject)));
  if (!obstacle) {
    instance.record &&= await clearWorkerHolds(hub, instance.record);
    return "accepted";
  }
  if (terminates(instance, parcels, subject)) return "onlyToTerminate";

  context.offerPartition(instanceId, obstacle);
  for (const parcel of parcels) {
    parcel.verdict = "forAnotherWorker";
    parcel.pauseSeconds = waits.putOff(instanceId, obstacle, parcel.delivery?.count ?? 0);
  }
  await instance.sendWhatWasLeft();
  instance.record &&= await showHold(hub, instance.record, obstacle.hold);
  return "rejected";
}

function needOf(subject: Run | InstanceRecord): Need {
  const { name, version, app } = subject;
  return { kind: "orchestrator", name, version, app, hasRun: "actionCount" in subject && !subject.opening };
}

function runThatMayNeedItsCode(
  { currentRun, ledger }: StoredInstance,
  parcels: readonly Parcel[],
): Run | undefined {
  if (!currentRun?.end) return currentRun;
  const recoversTasks = (message: Message): boolean =>
    message.kind === "nudge" &&
    (reportsLoss(message) || (ledger.anchors[message.recovers ?? ""]?.length ?? 0) > 0);
  return parcels.some(({ messages }) => messages.some(recoversTasks)) ? currentRun : undefined;
}

function terminates(
  { ledger }: StoredInstance,
  parcels: readonly Parcel[],
  subject: Run | InstanceRecord,
): boolean {
  const isTerminate = (message: Message): boolean =>
    message.kind === "terminateChild"
      ? isSameCall(subject.parent, message.parent)
      : message.kind === "terminate" &&
        message.runId === subject.runId &&
        !isDuplicate(ledger.order, message.stamp);
  return parcels.some(({ verdict, messages }) => !verdict && messages.some(isTerminate));
}
