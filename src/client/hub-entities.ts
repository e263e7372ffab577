import { type EntityAddress, entityAddress, entityInstanceId } from "../model/entity-protocol";
import { readEntityInput, readEntitySummary } from "../model/entity-state";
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

export interface EntityStatus {
  readonly entity: EntityAddress;
  readonly state: Payload;
  readonly lockedBy: string | undefined;
  readonly queuedOperations: number;
  readonly updatedAt: number;
}

export interface EntityQuery extends Paging {
  readonly name?: string;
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

  /** Undefined unless the entity exists. */
  get(entity: EntityAddress): Promise<EntityStatus | undefined> {
    return consistently(async () => {
      const record = await this.read(entityInstanceId(entity));
      return record && toEntityStatus(this.hub, record, true);
    });
  }

  async query(query: EntityQuery): Promise<Page<EntityStatus>> {
    return readPage(this.hub, entityConditions(query), query, async (record) => {
      const status = await unlessDamaged(toEntityStatus(this.hub, record, query.fetchState ?? false));
      return status ?? toEntityStatus(this.hub, record, false);
    });
  }
}

export function entityConditions({ name, updatedFrom, updatedTo }: EntityQuery): RowQuery["where"] {
  checkNameLength(name, "An entity name");
  return [
    ...startingWith(name ? `@${name.toLowerCase()}@` : "@"),
    NOT_INTERNAL,
    ...compare("LastUpdatedTime", "ge", toDate(updatedFrom)),
    ...compare("LastUpdatedTime", "le", toDate(updatedTo)),
  ];
}

/** Undefined if the entity has been deleted, or was only ever locked. */
async function toEntityStatus(
  hub: Hub,
  record: InstanceRecord,
  fetchState: boolean,
): Promise<EntityStatus | undefined> {
  const { entityExists, lockedBy, queueSize = 0 } = readEntitySummary(record.customStatus);
  if (!entityExists) return undefined;
  return {
    entity: entityAddress(record.instanceId),
    state: fetchState ? readEntityInput(await hub.instances.text(record, "input")).state : undefined,
    lockedBy,
    queuedOperations: queueSize,
    updatedAt: record.updatedAt,
  };
}
