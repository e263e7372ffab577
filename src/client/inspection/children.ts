import { isSameCall } from "../../model/claims";
import type { SubOrchestrationCreated } from "../../model/history";
import type { InstanceRecord, RuntimeStatus } from "../../model/instance-record";
import type { Hub } from "../../store/hub";

/** A sub-orchestration as it stands now. `ChildJson` describes the fields. */
export interface Child {
  readonly id: number;
  readonly instanceId: string;
  readonly runtimeStatus: RuntimeStatus | null;
  readonly isReplaced?: true;
}

export async function readChild(
  hub: Hub,
  executionId: string,
  call: SubOrchestrationCreated,
): Promise<Child> {
  const { id, instanceId } = call;
  const record = await hub.instances.get(instanceId);
  const absent = { id, instanceId, runtimeStatus: null };
  if (!record || record.purging) return absent;
  if (isChildOf(record, executionId, call)) return { id, instanceId, runtimeStatus: record.status };
  const isEarlierAttempt = record.parent?.executionId === executionId && record.parent.taskId < id;
  return isEarlierAttempt ? absent : { isReplaced: true, ...absent };
}

/** Undefined unless the child's row still has what this call gave it. */
export async function storedChildInput(
  hub: Hub,
  executionId: string,
  call: SubOrchestrationCreated,
): Promise<string | undefined> {
  const record = await hub.instances.get(call.instanceId);
  if (!record || record.purging || !isChildOf(record, executionId, call)) return undefined;
  // `continueAsNew` replaces the input.
  const isOriginal = record.executionId === record.runId && !record.inherited;
  return isOriginal ? hub.instances.text(record, "input") : undefined;
}

function isChildOf(record: InstanceRecord, executionId: string, { id }: SubOrchestrationCreated): boolean {
  const { parent, generation, rewinds } = record;
  // A rewind gives the same run to a later call.
  const isRewound =
    generation === 0 && rewinds > 0 && parent?.executionId === executionId && parent.taskId > id;
  return isRewound || isSameCall(parent, { executionId, taskId: id });
}
