import type { HistoryChange, HistoryEvent } from "../model/history";
import { emptyLedger, type Ledger, ledgerText, readLedger, withoutRun } from "../model/ledger";
import { StorageError } from "../storage/errors";
import { allRows } from "../storage/paging";
import type { Columns, Page, RowChange, Table } from "../storage/port";
import type { System } from "../system/system";
import { readNumber, readText } from "./columns";
import { checkingForDamage, unlessDamaged } from "./damage";
import { eventColumns, readEvent } from "./event-rows";
import { Fence, inTransactions, RowExistsError, SENTINEL } from "./fence";
import { escapeKey, eventRowKey, unescapeKey } from "./keys";
import { blobFolder, blobsOf, type LargeValues } from "./large-values";

interface EventRow {
  readonly position: number;
  readonly columns: Columns;
}

/** An instance's sentinel row: the fence between writers, and the only word on how long the history is. */
export interface Head {
  readonly instanceId: string;
  /** Undefined when there is no history. */
  readonly etag: string | undefined;
  readonly executionId: string;
  /** Rows at or past this position are left over, or belong to an unfinished commit. */
  readonly length: number;
  readonly ledger: Ledger;
  /** The row as it is stored. */
  readonly columns: Columns;
}

export interface HistoryPart {
  readonly events: HistoryEvent[];
  /** Roughly what the rows take in memory. */
  readonly bytes: number;
}

/** Reads what Microsoft's engine stored differently. */
export interface InheritedHistories {
  /** Works out the length and the ledger that a sentinel lacks. Writes nothing: the next commit stores them. */
  deriveHead(stored: Head): Promise<Head>;
  /** Whether the Instances row may name this blob too, so that it must outlive its history. */
  isSharedBlob(blobName: string): boolean;
}

export function emptyHead(instanceId: string): Head {
  return { instanceId, etag: undefined, executionId: "", length: 0, ledger: emptyLedger(), columns: {} };
}

/** The History table. Every write is conditional on the sentinel, so two workers never both extend a history. */
export class HistoryStore {
  constructor(
    private readonly table: Table,
    private readonly largeValues: LargeValues,
    private readonly system: System,
    private readonly storeInputs: boolean,
    private readonly inherited?: InheritedHistories,
  ) {}

  /** Fails with a `DamageError` if the ledger cannot be read. */
  async readHead(instanceId: string): Promise<Head> {
    return this.withLedger(await this.readSentinel(instanceId));
  }

  /** For deleting an instance whatever its state: a ledger that cannot be read counts as empty. */
  async readHeadToDelete(instanceId: string): Promise<Head> {
    const stored = await this.readSentinel(instanceId);
    return (await unlessDamaged(this.withLedger(stored))) ?? stored;
  }

  /** Fails with `conflict` if the history has been replaced since `head` was read, or with a `DamageError`. */
  readEvents(head: Head, from = 0, count = head.length): Promise<HistoryPart> {
    return checkingForDamage(
      () => this.readRows(head, from, Math.min(from + count, head.length)),
      () => this.isUnchanged(head),
    );
  }

  /** One page of the ids that have a history. */
  async instanceIds(continuation: string | undefined): Promise<Page<string>> {
    const where = [{ column: "RowKey", operator: "eq", value: SENTINEL }] as const;
    const page = await this.table.query({ where, select: ["ExecutionId"], continuation });
    return { ...page, items: page.items.map(({ partitionKey }) => unescapeKey(partitionKey)) };
  }

  /** Stores `change` and `head.ledger` as one commit. When it fails, the commit may still have landed. */
  async commit(head: Head, change: HistoryChange): Promise<{ head: Head; bytes: number }> {
    const { instanceId, ledger } = head;
    const executionId = ledger.run?.executionId ?? "";
    const start = change.restart ? 0 : head.length;
    const length = start + change.events.length;
    const folder = blobFolder(instanceId);
    const hadBlobs = head.columns.PerdureHasBlobs === true;
    const replacedBlobs = change.restart && hadBlobs ? await this.largeValues.list(`${folder}history-`) : [];

    const placed = change.events.map((event, offset) => ({ position: start + offset, event }));
    if (change.amended) placed.push(change.amended);
    const rows: EventRow[] = [];
    let bytes = 0;
    for (const { position, event } of placed) {
      const whole = eventColumns(event, executionId, this.storeInputs);
      const prefix = `${folder}history-${eventRowKey(position)}-${event.type}-`;
      rows.push({ position, columns: await this.largeValues.spill(prefix, whole) });
      bytes += bytesInMemory(whole);
    }
    const hasBlobs = (hadBlobs && !change.restart) || rows.some(({ columns }) => blobsOf(columns).length > 0);
    const spilled = await this.largeValues.spill(`${folder}sentinel-`, {
      ExecutionId: executionId,
      IsCheckpointComplete: true,
      CheckpointCompletedTimestamp: new Date(this.system.clock.now()),
      PerdureLength: length,
      PerdureHasBlobs: hasBlobs || undefined,
      PerdureLedger: ledgerText(ledger),
    });
    // A first commit can land after its run was purged, blob and all, and must then be known without its ledger.
    const needsMark = head.etag === undefined && blobsOf(spilled).length > 0;
    const sentinel = needsMark ? { ...spilled, PerdureFirstCommitOf: ledger.run?.runId } : spilled;

    const written = await this.write(head, rows, { ...head.columns, PerdureLength: start }, sentinel);
    const unshared = replacedBlobs.filter((blobName) => !this.inherited?.isSharedBlob(blobName));
    await this.largeValues.discard([...blobsOf(head.columns), ...unshared]);
    return { head: { instanceId, executionId, length, ledger, ...written }, bytes };
  }

  /** Deletes every row. Fails with `conflict` or `notFound` if another writer has been there since `head`. */
  async erase(head: Head): Promise<void> {
    const { instanceId } = head;
    const partitionKey = escapeKey(instanceId);
    const rows = allRows(this.table, {
      where: [
        { column: "PartitionKey", operator: "eq", value: partitionKey },
        { column: "RowKey", operator: "lt", value: SENTINEL },
      ],
      select: ["ExecutionId"],
    });
    const deletes: RowChange[] = [];
    for await (const { rowKey } of rows) deletes.push({ kind: "delete", rowKey });

    const emptied = await this.largeValues.spill(`${blobFolder(instanceId)}sentinel-`, {
      PerdureLength: 0,
      PerdureLedger: ledgerText(withoutRun(head.ledger)),
    });
    const fence = this.fenceOf(head);
    // A crash here leaves an empty history, and rows for the next purge to delete.
    for (const transaction of inTransactions(deletes)) await fence.write(transaction, emptied);
    await fence.deleteSentinel();
    await this.largeValues.discard(blobsOf(emptied));
  }

  /** Its ledger is left empty. */
  private async readSentinel(instanceId: string): Promise<Head> {
    const row = await this.table.get(escapeKey(instanceId), SENTINEL);
    if (!row) return emptyHead(instanceId);
    const { etag, columns } = row;
    const executionId = readText(columns.ExecutionId) ?? "";
    const length = readNumber(columns.PerdureLength) ?? 0;
    return { instanceId, etag, executionId, length, ledger: emptyLedger(), columns };
  }

  private async withLedger(stored: Head): Promise<Head> {
    if (stored.etag === undefined) return stored;
    const read = async (): Promise<Head> => {
      const text = readText((await this.largeValues.restore(stored.columns)).PerdureLedger);
      if (text !== undefined) return { ...stored, ledger: readLedger(text, stored.instanceId) };
      return (await this.inherited?.deriveHead(stored)) ?? stored;
    };
    return checkingForDamage(read, () => this.isUnchanged(stored));
  }

  private async isUnchanged({ instanceId, etag }: Head): Promise<boolean> {
    return (await this.table.get(escapeKey(instanceId), SENTINEL))?.etag === etag;
  }

  private async readRows(head: Head, from: number, end: number): Promise<HistoryPart> {
    const part = { events: [] as HistoryEvent[], bytes: 0 };
    if (from >= end) return part;
    const rows = allRows(this.table, {
      where: [
        { column: "PartitionKey", operator: "eq", value: escapeKey(head.instanceId) },
        { column: "RowKey", operator: "ge", value: eventRowKey(from) },
        { column: "RowKey", operator: "lt", value: eventRowKey(end) },
      ],
    });
    for await (const row of rows) {
      if (row.columns.ExecutionId !== head.executionId) break;
      const columns =
        blobsOf(row.columns).length > 0 ? await this.largeValues.restore(row.columns) : row.columns;
      part.events.push(readEvent(columns));
      part.bytes += bytesInMemory(columns);
    }
    if (part.events.length !== end - from) {
      throw new StorageError("conflict", `Rows of '${head.instanceId}' are missing from ${this.table.name}.`);
    }
    return part;
  }

  /** The sentinel is `interim` until the last transaction, and then `final`. */
  private async write(
    head: Head,
    rows: readonly EventRow[],
    interim: Columns,
    final: Columns,
  ): Promise<Pick<Head, "etag" | "columns">> {
    const fence = this.fenceOf(head);
    const end = rows.reduce((highest, { position }) => Math.max(highest, position + 1), 0);
    // A row that cannot exist yet is inserted, which costs Azurite far less than an upsert.
    const writeFrom = async (firstUnused: number): Promise<Pick<Head, "etag" | "columns">> => {
      const used = { PerdureRowsUsed: firstUnused === Infinity ? undefined : Math.max(firstUnused, end) };
      const transactions = inTransactions(
        rows.map(({ position, columns }) => ({
          kind: position < firstUnused ? "upsert" : "insert",
          rowKey: eventRowKey(position),
          columns,
        })),
      );
      const last = transactions.pop() ?? [];
      // A crash here leaves the old ledger, and rows past the stored length that no reader looks at.
      for (const changes of transactions)
        await fence.write(changes, { ...interim, ...used, IsCheckpointComplete: false });
      const columns = { PerdureRowsUsed: used.PerdureRowsUsed, ...final };
      // A crash before this loses nothing, as the messages return. After it, the anchor in the ledger returns.
      await fence.write(last, columns);
      return { etag: fence.etag, columns };
    };
    try {
      return await writeFrom(
        head.etag === undefined ? 0 : (readNumber(head.columns.PerdureRowsUsed) ?? Infinity),
      );
    } catch (error) {
      if (error instanceof RowExistsError) return writeFrom(Infinity);
      throw error;
    }
  }

  private fenceOf({ instanceId, etag }: Head): Fence {
    return new Fence(this.table, this.system.random, escapeKey(instanceId), etag);
  }
}

function bytesInMemory(columns: Columns): number {
  let bytes = 100;
  for (const value of Object.values(columns)) if (typeof value === "string") bytes += value.length;
  return bytes;
}
