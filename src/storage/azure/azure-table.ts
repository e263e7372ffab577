import type { TableClient, TableServiceClientOptions, TransactionAction } from "@azure/data-tables";
import { StorageError } from "../errors";
import {
  checkChange,
  checkEtag,
  checkKeys,
  checkQuery,
  checkResourceName,
  checkTransaction,
  escapeNonAscii,
} from "../limits";
import type { Page, Row, RowChange, RowQuery, RowWrite, Table, TimedRow } from "../port";
import { type Endpoint, expected, type Send } from "./endpoint";
import { unless } from "./failures";
import { toEntity, toFilter, toRow, toSelection } from "./table-entities";

const ROW_NOT_FOUND = ["ResourceNotFound", "EntityNotFound"];

/**
 * Each costs every request some CPU. Bodies are text, abort signals are Node's own, nothing reads a request's id,
 * and the SDK gives each call a span anyway.
 */
const SPARE_POLICIES = [
  "formDataPolicy",
  "multipartPolicy",
  "wrapAbortSignalLikePolicy",
  "setClientRequestIdPolicy",
  "tracingPolicy",
];

export class AzureTable implements Table {
  readonly #send: Send<TableClient>;

  constructor(
    readonly name: string,
    endpoint: Endpoint,
  ) {
    this.#send = endpoint.senderFor(name, () => withoutSparePolicies(createTableClient(name, endpoint)));
  }

  async create(): Promise<void> {
    checkResourceName("table", this.name);
    await this.#send((table, options) => table.createTable(options));
  }

  async get(partitionKey: string, rowKey: string): Promise<TimedRow | undefined> {
    checkKeys(partitionKey, rowKey);
    const entity = await this.#send((table, options) =>
      unless(ROW_NOT_FOUND, table.getEntity(partitionKey, rowKey, options)),
    );
    return entity && { writtenAt: Date.parse(entity.timestamp ?? ""), ...toRow(entity) };
  }

  async query(query: RowQuery): Promise<Page<Row>> {
    checkQuery(query);
    if (query.continuation !== undefined) checkContinuation(query.continuation);
    const queryOptions = { filter: toFilter(query.where), select: toSelection(query.select) };
    const paging = { maxPageSize: query.pageSize, continuationToken: query.continuation };
    return this.#send(async (table, options) => {
      for await (const page of table.listEntities({ ...options, queryOptions }).byPage(paging)) {
        const items = page.map(toRow);
        return page.continuationToken ? { items, continuation: page.continuationToken } : { items };
      }
      return { items: [] };
    }, "batchMs");
  }

  async write(partitionKey: string, write: RowWrite): Promise<string> {
    checkChange(partitionKey, write);
    const entity = toEntity(partitionKey, write.rowKey, write.columns);
    const reply = await this.#send((table, options): Promise<{ etag?: string }> => {
      if (write.kind === "insert") return table.createEntity(entity, options);
      if (write.kind === "upsert") return table.upsertEntity(entity, "Replace", options);
      return table.updateEntity(entity, "Replace", { ...options, etag: write.etag });
    });
    return expected(reply.etag, "ETag");
  }

  async delete(partitionKey: string, rowKey: string, etag = "*"): Promise<void> {
    checkKeys(partitionKey, rowKey);
    checkEtag(etag);
    await this.#send((table, options) => table.deleteEntity(partitionKey, rowKey, { ...options, etag }));
  }

  async transact(partitionKey: string, changes: readonly RowChange[]): Promise<(string | undefined)[]> {
    checkTransaction(partitionKey, changes);
    const actions = changes.map((change) => toAction(partitionKey, change));
    return this.#send(async (table, options) => {
      const { subResponses } = await table.submitTransaction(actions, options);
      // The SDK goes by a part's body, not its status, and so misses a refusal that has no JSON.
      const refusal = subResponses.find(({ status }) => status >= 300);
      if (refusal) throw Object.assign(new Error("The transaction failed."), { statusCode: refusal.status });
      return changes.map(({ kind }, index) => {
        const { etag } = expected(subResponses[index], "answer for a row");
        return kind === "delete" ? undefined : expected(etag, "ETag");
      });
    }, "batchMs");
  }
}

function withoutSparePolicies(client: TableClient): TableClient {
  client.pipeline.removePolicy({ phase: "Retry" });
  for (const name of SPARE_POLICIES) client.pipeline.removePolicy({ name });
  return client;
}

export function createTableClient(name: string, endpoint: Endpoint): TableClient {
  const sdk: typeof import("@azure/data-tables") = require("@azure/data-tables");
  const { sharedKey, credential } = endpoint.authorization;
  const options: TableServiceClientOptions = {
    allowInsecureConnection: endpoint.uri.startsWith("http:"),
    additionalPolicies: [
      {
        position: "perCall",
        policy: {
          // Azurite garbles a character that straddles two network chunks, and ends a line at U+2028.
          name: "asciiBodies",
          sendRequest(request, next) {
            if (typeof request.body === "string") request.body = escapeNonAscii(request.body);
            return next(request);
          },
        },
      },
    ],
  };
  if (credential) return new sdk.TableClient(endpoint.uri, name, credential, options);
  if (!sharedKey) return new sdk.TableClient(endpoint.signedUri, name, options);
  const signer = new sdk.AzureNamedKeyCredential(sharedKey.accountName, sharedKey.accountKey);
  return new sdk.TableClient(endpoint.uri, name, signer, options);
}

function toAction(partitionKey: string, change: RowChange): TransactionAction {
  if (change.kind === "delete") return ["delete", { partitionKey, rowKey: change.rowKey }];
  const entity = toEntity(partitionKey, change.rowKey, change.columns);
  if (change.kind === "insert") return ["create", entity];
  if (change.kind === "upsert") return ["upsert", entity, "Replace"];
  return ["update", entity, "Replace", { etag: change.etag }];
}

/**
 * Users hand tokens back, and the SDK fails on a damaged one as it does on a broken connection. Only the
 * SDK's wrapping is checked: the keys inside are opaque, and Azure encodes them differently from Azurite.
 */
function checkContinuation(continuation: string): void {
  const token = Buffer.from(continuation, "base64").toString();
  if (/^\{"nextPartitionKey":"[^"\\\p{Control}]+"(?:,"nextRowKey":"[^"\\\p{Control}]+")?\}$/u.test(token))
    return;
  throw new StorageError("invalid", "The continuation token did not come from a query.");
}
