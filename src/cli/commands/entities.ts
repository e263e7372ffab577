import type { EntityQuery, EntityStatus, HubEntities } from "../../client/hub-entities";
import { entityInstanceId } from "../../model/entity-protocol";
import { allPages } from "../../storage/paging";
import { hubCommand, type HubOptions, onHub } from "../hub/hub-command";
import { parseCount, parseText } from "../hub/parsers";
import { print, printJson, remark, table } from "../terminal";

const HEADING = ["ENTITY", "STATE", "LAST OPERATION", "LOCKED BY", "QUEUED", "LAST FAILURE"];
const USUAL_LIMIT = 100;

interface EntitiesOptions extends HubOptions {
  readonly keyPrefix?: string;
  readonly locked?: true;
  readonly limit: number;
}

export const entitiesCommand = hubCommand("entities")
  .description("list entities, with their locks, queues and last failures")
  .argument("[name]", "only entities of this name", parseText)
  .option("--key-prefix <text>", "only keys that start with this; needs a name", parseText)
  .option("--locked", "only those that are locked")
  .option("--limit <count>", "stop after this many", parseCount, USUAL_LIMIT)
  .action((name: string | undefined, options: EntitiesOptions) =>
    onHub(options, async ({ entities }) => {
      const { keyPrefix, locked, limit } = options;
      const found = await moreThan(limit, entities, { name, keyPrefix, locked, includeStateless: true });
      const shown = found.slice(0, limit);
      if (options.json) await printJson(shown.map(toJson));
      else if (shown.length === 0) remark("No entities match.");
      else await print(table([HEADING, ...shown.map(toRow)]));
      if (found.length > limit) remark(`These are the first ${limit}. --limit shows more.`);
    }),
  );

/** Or all of them, if there are no more than `count`. */
async function moreThan(count: number, entities: HubEntities, query: EntityQuery): Promise<EntityStatus[]> {
  const found: EntityStatus[] = [];
  for await (const page of allPages((continuation) => entities.query({ ...query, continuation })))
    if (found.push(...page) > count) break;
  return found;
}

function toJson(status: EntityStatus): object {
  return {
    entityId: status.entity,
    entityExists: status.exists,
    lastOperationTime: new Date(status.updatedAt),
    lockedBy: status.lockedBy ?? null,
    queuedOperations: status.queuedOperations,
    lastFailure: status.lastFailure ?? null,
  };
}

function toRow({
  entity,
  exists,
  updatedAt,
  lockedBy,
  queuedOperations,
  lastFailure: failure,
}: EntityStatus): string[] {
  return [
    entityInstanceId(entity),
    exists ? "stored" : "none",
    new Date(updatedAt).toISOString(),
    lockedBy ?? "-",
    String(queuedOperations),
    failure ? `${failure.time.toISOString()} ${failure.operation}: ${failure.errorMessage}` : "-",
  ];
}
