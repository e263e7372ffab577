import type { DurableOrchestrationStatus, EntitySummary } from "../../api/client";
import { EntityId } from "../../api/entity-id";
import { OrchestrationRuntimeStatus } from "../../api/runtime-status";
import { fromJson } from "../../api/values";
import type { EntityAddress } from "../../model/entity-protocol";
import type { EntityStatus, InstanceStatus } from "../hub-requests";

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
    input: fromJson(status.input) ?? null,
    output: fromJson(status.output) ?? null,
    runtimeStatus: OrchestrationRuntimeStatus[status.runtimeStatus],
    customStatus: fromJson(status.customStatus) ?? null,
    ...(status.waitingFor.length > 0 && { waitingFor: status.waitingFor }),
    history,
  };
}

export function toEntitySummary(status: EntityStatus): EntitySummary {
  return {
    entityId: toEntityId(status.entity),
    lastOperationTime: new Date(status.updatedAt),
    state: fromJson(status.state),
    lockedBy: status.lockedBy,
  };
}

/** The HTTP API can make an entity whose key is empty, which the constructor would refuse. */
function toEntityId({ name, key }: EntityAddress): EntityId {
  return Object.assign(new EntityId(name, "key"), { key });
}
