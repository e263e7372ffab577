/**
 * The part of a storage account that Perdure uses. Each method is one request, retried on transient
 * faults, so a write may be applied twice or be reported as refused after it was applied.
 * Failures are `StorageError`s.
 */
export interface Storage {
  queue(name: string): Queue;
  table(name: string): Table;
  container(name: string): Container;
}

export interface Queue {
  readonly name: string;
  /** Does nothing if the queue exists. */
  create(): Promise<void>;
  /** Sends `text` as it is, never to expire. The delay is whole seconds, at most 7 days. */
  send(text: string, delaySeconds?: number): Promise<MessageReceipt>;
  /** Takes up to 32 visible messages and hides them. */
  receive(count: number, hideSeconds: number): Promise<ReceivedMessage[]>;
  peek(count: number): Promise<QueueMessage[]>;
  /**
   * Hides the message for `seconds` from now (0 shows it). Fails with `notFound` on a stale receipt.
   * A renewal goes ahead of other requests.
   */
  hide(id: string, popReceipt: string, seconds: number, purpose?: "renewal"): Promise<MessageReceipt>;
  /** Fails with `notFound` on a stale receipt or a deleted message. */
  delete(id: string, popReceipt: string): Promise<void>;
  /** Approximate, and counts hidden messages. */
  length(): Promise<number>;
}

export interface QueueMessage {
  readonly id: string;
  readonly text: string;
  readonly dequeueCount: number;
  /** Epoch milliseconds by the service's clock, cut to whole seconds. */
  readonly insertedAt: number;
}

export interface MessageReceipt {
  readonly id: string;
  readonly popReceipt: string;
  /** Epoch milliseconds by the service's clock, cut to whole seconds. */
  readonly visibleAt: number;
}

export type ReceivedMessage = QueueMessage & MessageReceipt;

/** A number is stored as Edm.Int32 and a date as Edm.DateTime. An undefined column is left out. */
export type ColumnValue = string | number | boolean | Date;
export type Columns = Readonly<Record<string, ColumnValue | undefined>>;

export interface Row {
  readonly partitionKey: string;
  readonly rowKey: string;
  readonly etag: string;
  readonly columns: Columns;
}

export interface TimedRow extends Row {
  /** Epoch milliseconds by the service's clock. */
  readonly writtenAt: number;
}

/** Every write replaces the whole row. */
export type RowWrite =
  | { readonly kind: "insert"; readonly rowKey: string; readonly columns: Columns }
  | { readonly kind: "upsert"; readonly rowKey: string; readonly columns: Columns }
  | { readonly kind: "replace"; readonly rowKey: string; readonly columns: Columns; readonly etag: string };

/** A delete inside a transaction cannot be conditional, and fails the transaction if the row is missing. */
export type RowChange = RowWrite | { readonly kind: "delete"; readonly rowKey: string };

export interface Comparison {
  /** A column, `PartitionKey` or `RowKey`. A row without the column never matches. */
  readonly column: string;
  readonly operator: "eq" | "ne" | "gt" | "ge" | "lt" | "le";
  readonly value: ColumnValue;
}

export interface RowQuery {
  /** All must hold; of a nested list, at least one. At most 15 comparisons in all. */
  readonly where: readonly (Comparison | readonly Comparison[])[];
  readonly select?: readonly string[];
  /** At most 1,000, which is also the default. */
  readonly pageSize?: number;
  readonly continuation?: string;
}

/** A page may be short or empty and still continue. */
export interface Page<Item> {
  readonly items: Item[];
  readonly continuation?: string;
}

export interface Table {
  readonly name: string;
  /** Does nothing if the table exists. */
  create(): Promise<void>;
  get(partitionKey: string, rowKey: string): Promise<TimedRow | undefined>;
  /** One page, in key order. */
  query(query: RowQuery): Promise<Page<Row>>;
  /** Gives the new ETag. Fails with `conflict` if the row exists or has changed, or with `notFound`. */
  write(partitionKey: string, write: RowWrite): Promise<string>;
  /** Fails with `conflict` or `notFound`. Without an ETag, any version of the row is deleted. */
  delete(partitionKey: string, rowKey: string, etag?: string): Promise<void>;
  /** All or nothing, for 1 to 100 rows and 4 MiB. Gives the new ETags by position. */
  transact(partitionKey: string, changes: readonly RowChange[]): Promise<(string | undefined)[]>;
}

export interface StoredBlob {
  readonly content: Uint8Array;
  readonly etag: string;
}

export interface BlobEntry {
  readonly name: string;
  readonly leased: boolean;
}

/** An unmet condition fails the write with `conflict`. */
export interface BlobConditions {
  readonly ifAbsent?: boolean;
  readonly etag?: string;
  readonly leaseId?: string;
}

export interface Container {
  readonly name: string;
  /** Does nothing if the container exists. */
  create(): Promise<void>;
  /** The blob's address, without credentials. */
  url(blobName: string): string;
  get(blobName: string): Promise<StoredBlob | undefined>;
  /** Gives the new ETag. */
  put(blobName: string, content: Uint8Array, conditions?: BlobConditions): Promise<string>;
  /** Does nothing if the blob is missing. */
  delete(blobName: string): Promise<void>;
  list(prefix: string, continuation?: string): Promise<Page<BlobEntry>>;
  /** The lease on a blob or, without a name, on the container. */
  lease(blobName?: string): Lease;
}

/** Lease ids are GUIDs. A call fails with `conflict` when another id holds the lease. */
export interface Lease {
  /** For 15 to 60 seconds. Acquiring again with the holder's id renews. */
  acquire(leaseId: string, seconds: number): Promise<void>;
  renew(leaseId: string): Promise<void>;
  change(leaseId: string, newLeaseId: string): Promise<void>;
  release(leaseId: string): Promise<void>;
}
