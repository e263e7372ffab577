import { RequestError } from "../api/request-error";
import { rewindClaim } from "../model/claims";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import { tolerating } from "../storage/errors";
import type { Hub } from "../store/hub";
import { sendStart } from "../store/starter";
import type { OnRun, WithKey } from "./hub-requests";
import { checkSameRun, KeyedRequest } from "./receipts";
import { existing, ofRun } from "./refusals";

/**
 * Wins the Instances row, and then tells the partition's owner. The claim is conditional on the row that `check`,
 * which may refuse, was shown. A key stands for one failure, so its repeat leaves a later failure alone.
 */
export async function rewindInstance(
  hub: Hub,
  instanceId: string,
  reason: string | undefined,
  { runId, idempotencyKey }: OnRun & WithKey,
  check: (failed: InstanceRecord) => Promise<void>,
): Promise<void> {
  const { instances, system } = hub;
  const keyed = KeyedRequest.of(hub, idempotencyKey, ["rewind", instanceId], []);
  let record = await instances.get(instanceId);
  // Read second, since another try writes its receipt before it changes the row.
  let receipt = await keyed?.find();
  checkSameRun(receipt, runId);
  if (receipt?.isDone) return;
  let failure: Partial<Pick<InstanceRecord, "runId" | "rewinds">> | undefined = receipt;
  while (!record || record.runId !== failure?.runId || record.rewinds <= (failure.rewinds ?? 0)) {
    const failed = checkFailed(existing(instanceId, ofRun(record, receipt?.runId ?? runId)));
    if (!receipt) await check(failed);
    receipt ??= await keyed?.open({ instanceId, runId: failed.runId, rewinds: failed.rewinds });
    failure = receipt ?? failed;
    // A crash after the claim leaves an unacknowledged Pending row, which `Revival` rewinds.
    const claiming = instances.write(rewindClaim(failed, reason, system.clock.now()), failed);
    record = (await tolerating(claiming, "conflict", "notFound")) ?? (await instances.get(instanceId));
  }
  await sendStart(hub, record);
  // A crash before this has a repeat refused as not found if the run is purged first.
  if (receipt) await keyed?.close(receipt);
}

function checkFailed(record: InstanceRecord): InstanceRecord {
  const { instanceId, status } = record;
  if (status === "Failed") return record;
  throw new RequestError(
    isFinal(status) ? "finished" : "conflict",
    `Only a failed instance can be rewound, and '${instanceId}' is ${status}.`,
  );
}
