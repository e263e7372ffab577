import { isDeepStrictEqual } from "node:util";
import type { TableClient, TableEntity, TableEntityResult } from "@azure/data-tables";
import { endpointsOf } from "../../storage/azure/azure-storage";
import { createTableClient } from "../../storage/azure/azure-table";
import type { Connection } from "../../storage/azure/connection";
import { plainValue } from "../../storage/azure/table-entities";
import { ByName } from "../../storage/by-name";
import { errorText } from "../../system/logger";
import type { Escape } from "./expressions";

// Table bindings use the SDK rather than the storage port, which has neither fractions nor free-form filters.

interface Keys {
  readonly partitionKey: string | undefined;
  readonly rowKey: string | undefined;
}

type Properties = Record<string, unknown>;

const BARE_LITERAL = /^(-?\d+(\.\d+)?|true|false)$/;

/** Keeps a caller's text a value: it may stand between quotes, or be a number or a boolean. */
export const escapeForFilter: Escape = (value, before) => {
  const betweenQuotes = before.split("'").length % 2 === 0;
  if (betweenQuotes) return escapeQuotes(value);
  if (BARE_LITERAL.test(value)) return value;
  throw new Error("In a table filter, an expression that is not a number or a boolean must stand in quotes.");
};

export class TableBindings {
  readonly #clients: ByName<TableClient>;

  constructor(connection: Connection) {
    this.#clients = new ByName((name) => createTableClient(name, endpointsOf(connection)("table")));
  }

  /** With both keys, one entity or undefined. Otherwise a list. */
  async read(
    tableName: string,
    query: Keys & { filter: string | undefined; take: number },
  ): Promise<unknown> {
    const { partitionKey, rowKey, take } = query;
    const conditions = [
      partitionKey !== undefined && `PartitionKey eq '${escapeQuotes(partitionKey)}'`,
      rowKey !== undefined && `RowKey eq '${escapeQuotes(rowKey)}'`,
      query.filter && `(${query.filter})`,
    ];
    const filter = conditions.filter(Boolean).join(" and ") || undefined;
    const found: Properties[] = [];
    try {
      const table = this.#clients.get(tableName);
      for await (const entity of table.listEntities({ queryOptions: { filter } })) {
        if (found.push(fromEntity(entity)) >= take) break;
      }
    } catch (error) {
      if (statusOf(error) !== 404) throw tableFailure(tableName, error);
    }
    return partitionKey !== undefined && rowKey !== undefined ? found[0] : found;
  }

  async write(tableName: string, defaults: Keys, items: readonly unknown[]): Promise<void> {
    const entities = items.map((item) => toEntity(item, defaults));
    try {
      const table = this.#clients.get(tableName);
      for (const entity of entities) await insert(table, entity);
    } catch (error) {
      throw tableFailure(tableName, error);
    }
  }
}

/** An output only adds rows. Finding the very same row is no conflict, since an activity may run again. */
async function insert(table: TableClient, entity: TableEntity): Promise<void> {
  try {
    await table.createEntity(entity).catch(async (error: unknown) => {
      if (statusOf(error) !== 404) throw error;
      await table.createTable();
      return table.createEntity(entity);
    });
  } catch (error) {
    const existing = statusOf(error) === 409 && (await table.getEntity(entity.partitionKey, entity.rowKey));
    if (!existing || !isDeepStrictEqual(fromEntity(existing), fromEntity(entity))) throw error;
  }
}

function toEntity(item: unknown, defaults: Keys): TableEntity {
  const { PartitionKey, partitionKey, RowKey, rowKey, ...rest } = JSON.parse(
    JSON.stringify(item ?? {}),
  ) as Properties;
  const keys = [PartitionKey ?? partitionKey ?? defaults.partitionKey, RowKey ?? rowKey ?? defaults.rowKey];
  if (typeof item !== "object" || !keys.every((key) => typeof key === "string" || typeof key === "number")) {
    throw new TypeError("A table output takes objects with a PartitionKey and a RowKey.");
  }
  const columns = Object.entries(rest)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value]);
  return { ...Object.fromEntries(columns), partitionKey: String(keys[0]), rowKey: String(keys[1]) };
}

function fromEntity(entity: Partial<TableEntityResult<Properties>>): Properties {
  const {
    partitionKey,
    rowKey,
    etag: _etag,
    timestamp: _timestamp,
    "odata.metadata": _metadata,
    ...columns
  } = entity;
  const asJson = (value: unknown): unknown =>
    value instanceof Date ? value.toISOString() : plainValue(value);
  const plain = Object.entries(columns).map(([name, value]) => [name, asJson(value)]);
  return { PartitionKey: partitionKey, RowKey: rowKey, ...Object.fromEntries(plain) };
}

function escapeQuotes(text: string): string {
  return text.replaceAll("'", "''");
}

function statusOf(error: unknown): number | undefined {
  return (error as { statusCode?: number }).statusCode;
}

/** A plain error, as the SDK's own carries the signed request. */
function tableFailure(tableName: string, error: unknown): Error {
  return new Error(`The binding to table ${tableName} failed: ${errorText(error)}`);
}
