import type { EntityFailure } from "../api/entity-listing";
import { RequestError } from "../api/request-error";
import { type EntityAddress, entityAddress, entityInstanceId } from "../model/entity-protocol";
import {
  entitySummary,
  type FailedOperation,
  FAILURE_KEPT_MS,
  readEntityInput,
  readEntitySummary,
} from "../model/entity-state";
import type { Payload } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import type { Comparison, Page, RowQuery } from "../storage/port";
import { unlessDamaged } from "../store/damage";
import type { Hub } from "../store/hub";
import { compare, startingWith, toDate } from "./filters";
import type { Paging } from "./hub-requests";
import { checkNameLength } from "./refusals";
import { consistently, readPage } from "./statuses";

const NOT_INTERNAL: readonly Comparison[] = [
  { column: "PartitionKey", operator: "lt", value: "@@" },
  { column: "PartitionKey", operator: "ge", value: "@A" },
];

/** Leaves to storage the bulk of a hub: the entities that have nothing to tell but whether they exist. */
const MAY_BE_LOCKED = [true, false].flatMap((exists) =>
  compare("CustomStatus", "ne", entitySummary(exists, {})),
);

export interface EntityStatus {
  readonly entity: EntityAddress;
  readonly exists: boolean;
  readonly state: Payload;
  readonly lockedBy: string | undefined;
  readonly queuedOperations: number;
  readonly waitingFor: readonly string[];
  readonly lastFailure: EntityFailure | undefined;
  readonly updatedAt: number;
}

export interface EntityQuery extends Paging {
  readonly name?: string;
  readonly keyPrefix?: string;
  /** True finds those with no state as well. */
  readonly locked?: boolean;
  readonly includeStateless?: boolean;
  readonly updatedFrom?: number;
  readonly updatedTo?: number;
  readonly fetchState?: boolean;
}

/** Reads entities. */
export class HubEntities {
  constructor(
    private readonly hub: Hub,
    private readonly read: (instanceId: string) => Promise<InstanceRecord | undefined>,
  ) {}

  /** Undefined if it has no state, unless that is asked for and there is something else to show. */
  get(
    entity: EntityAddress,
    options: Pick<EntityQuery, "includeStateless"> = {},
  ): Promise<EntityStatus | undefined> {
    return consistently(async () => {
      const record = await this.read(entityInstanceId(entity));
      return record && this.matches(record, options) ? toEntityStatus(this.hub, record, true) : undefined;
    });
  }

  /** A page may be short or empty and still continue. */
  async query(query: EntityQuery): Promise<Page<EntityStatus>> {
    return readPage(this.hub, entityConditions(query), query, async (record) => {
      if (!this.matches(record, query)) return undefined;
      const status = await unlessDamaged(toEntityStatus(this.hub, record, query.fetchState ?? false));
      return status ?? toEntityStatus(this.hub, record, false);
    });
  }

  private matches({ customStatus }: InstanceRecord, { locked, includeStateless }: EntityQuery): boolean {
    const { entityExists, lockedBy, queueSize, lastFailure } = readEntitySummary(customStatus);
    const isLocked = lockedBy !== undefined;
    if (locked !== undefined && locked !== isLocked) return false;
    if (entityExists || locked) return true;
    const hasJustFailed = this.hub.system.clock.now() - (lastFailure?.at ?? -Infinity) < FAILURE_KEPT_MS;
    return includeStateless === true && (isLocked || queueSize !== undefined || hasJustFailed);
  }
}

export function entityConditions(query: EntityQuery): RowQuery["where"] {
  const { name, keyPrefix = "", locked, updatedFrom, updatedTo } = query;
  checkNameLength(name, "An entity name");
  checkNameLength(keyPrefix, "A key prefix");
  if (keyPrefix && !name) throw new RequestError("invalid", "A search by key needs the entity's name too.");
  return [
    ...startingWith(name ? entityInstanceId({ name, key: keyPrefix }) : "@"),
    NOT_INTERNAL,
    ...(locked ? MAY_BE_LOCKED : []),
    ...compare("LastUpdatedTime", "ge", toDate(updatedFrom)),
    ...compare("LastUpdatedTime", "le", toDate(updatedTo)),
  ];
}

async function toEntityStatus(hub: Hub, record: InstanceRecord, fetchState: boolean): Promise<EntityStatus> {
  const {
    entityExists = false,
    lockedBy,
    queueSize = 0,
    lastFailure,
  } = readEntitySummary(record.customStatus);
  const input = fetchState && entityExists ? await hub.instances.text(record, "input") : undefined;
  return {
    entity: entityAddress(record.instanceId),
    exists: entityExists,
    state: readEntityInput(input).state,
    lockedBy,
    queuedOperations: queueSize,
    waitingFor: record.waitingFor,
    lastFailure: lastFailure && toEntityFailure(lastFailure),
    updatedAt: record.updatedAt,
  };
}

function toEntityFailure({ at, ...failure }: FailedOperation): EntityFailure {
  return { ...failure, time: new Date(at) };
}
