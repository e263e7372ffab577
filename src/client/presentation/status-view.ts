import type { DurableOrchestrationStatus } from "../../api/client";
import { OrchestrationRuntimeStatus } from "../../api/runtime-status";
import { fromJson } from "../../api/values";
import type { InstanceStatus } from "../statuses";

export function toOrchestrationStatus(
  status: InstanceStatus,
  history?: unknown[],
): DurableOrchestrationStatus {
  return {
    name: status.name,
    version: status.version,
    instanceId: status.instanceId,
    createdTime: new Date(status.createdAt),
    lastUpdatedTime: new Date(status.updatedAt),
    ...(status.completedAt !== undefined && { completedTime: new Date(status.completedAt) }),
    ...(status.tags && { tags: status.tags }),
    input: fromJson(status.input) ?? null,
    output: fromJson(status.output) ?? null,
    runtimeStatus: OrchestrationRuntimeStatus[status.runtimeStatus],
    customStatus: fromJson(status.customStatus) ?? null,
    ...(status.waitingFor.length > 0 && { waitingFor: status.waitingFor }),
    history,
  };
}
