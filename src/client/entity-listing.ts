import { EntityId } from "../api/entity-id";
import type { EntitySummary, ListEntitiesOptions } from "../api/entity-listing";
import { fromJson } from "../api/values";
import type { EntityAddress } from "../model/entity-protocol";
import { checkOptions, optionalText, optionalTime, OPTIONS } from "./client-arguments";
import type { EntityQuery, EntityStatus } from "./hub-entities";

export function toEntityQuery(options: ListEntitiesOptions): EntityQuery {
  checkOptions(options, [
    "name",
    "keyPrefix",
    "locked",
    "includeStateless",
    "lastOperationTimeFrom",
    "lastOperationTimeTo",
    "fetchState",
    ...OPTIONS.page,
  ]);
  return {
    name: optionalText(options.name, "name")?.toLowerCase(),
    keyPrefix: optionalText(options.keyPrefix, "keyPrefix"),
    locked: options.locked ?? undefined,
    includeStateless: options.includeStateless ?? false,
    updatedFrom: optionalTime(options.lastOperationTimeFrom, "lastOperationTimeFrom"),
    updatedTo: optionalTime(options.lastOperationTimeTo, "lastOperationTimeTo"),
    fetchState: options.fetchState ?? false,
    pageSize: options.pageSize,
    continuation: options.continuationToken || undefined,
  };
}

export function toEntitySummary(status: EntityStatus): EntitySummary {
  return {
    entityId: toEntityId(status.entity),
    lastOperationTime: new Date(status.updatedAt),
    entityExists: status.exists,
    state: fromJson(status.state),
    lockedBy: status.lockedBy,
    queuedOperations: status.queuedOperations,
    lastFailure: status.lastFailure,
  };
}

/** The HTTP API can make an entity whose key is empty, which the constructor would refuse. */
function toEntityId({ name, key }: EntityAddress): EntityId {
  return Object.assign(new EntityId(name, "key"), { key });
}
