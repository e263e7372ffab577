import { createHash } from "node:crypto";
import { PURGE_MEMORY_MS } from "../model/message-order";
import { creatingIfMissing, tolerating } from "../storage/errors";
import { allRows } from "../storage/paging";
import type { Columns, Page, Row, RowWrite, Table } from "../storage/port";
import type { Clock } from "../system/clock";
import { readJson, timeOrZero } from "./columns";
import { blobsOf, type LargeValues } from "./large-values";
import { PurgeHorizon } from "./purge-horizon";

/** How long a note is kept. */
export const NOTE_LIFE_MS = PURGE_MEMORY_MS;

export interface NoteKinds {
  /** The starts that a purged child has had, so that a repeated one does not bring it back. */
  tombstone: {
    /** The latest first. */
    readonly childStarts: readonly string[];
    /** When each was purged. Format 1 does not say. */
    readonly purgedAt?: readonly number[];
    /** Starts from up to this time may be missing. */
    readonly forgottenUpTo?: number;
  };
  /** A run was purged so soon that a copy of its claim may still land. */
  purgedRun: Record<string, never>;
  /** What the first try of a request with an idempotency key has settled for all its tries. */
  receipt: {
    /** Random. What the request leaves behind is known by it. */
    readonly id: string;
    readonly at: number;
    /** The hub's, at that time. */
    readonly format: number;
    /** Of what the request asks for. */
    readonly digest: string;
    readonly instanceId: string;
    readonly runId?: string;
    readonly rewinds?: number;
    readonly dueAt?: number;
    /** Some try has gone all the way. Recorded only where nothing else is sure to show it. */
    readonly isDone?: boolean;
  };
  /** The run that a start with an idempotency key has had. It is written before that run gives up its row. */
  keyedRun: { readonly runId: string };
  /** How often a suspect began to run alone without finishing, and in which worker it last did. */
  crashes: { readonly count: number; readonly workerId: string };
  /** Who last set out to send a claim's start again, how often that was tried, and when it may next be. */
  revival: {
    readonly sender: string;
    readonly tries: number;
    readonly nextAt: number;
    readonly wasSent: boolean;
  };
  /** How far a scan has got: the page, and the last key on it that has been dealt with. */
  cursor: { readonly continuation?: string; readonly after?: string };
  /** A large message has been handled, so its blob is gone for a good reason. */
  handled: Record<string, never>;
  /** Work that no running worker can do, and one of the instances that it holds up. */
  hold: { readonly hold: string; readonly instanceId: string };
  /** A message that could not be read. */
  lostMessage: { readonly cause: string };
  /** Who last used a slot of a limit. `permit-rows.ts` reads and writes these. */
  permit: {
    /** The queue message that holds a concurrency permit, or the latest to take a turn at a rate. */
    readonly holder: string;
    readonly delivery?: number;
    readonly serial: number;
    /** The work has finished or, for a rate, begun. */
    readonly isDone?: boolean;
    /** For a rate: the holder begins within this long of its write, or not at all. */
    readonly withinMs?: number;
  };
  /** A table or queue that was deleted, and how far the recovery of its instances has got. */
  lostResource: {
    readonly name: string;
    readonly cause: string;
    readonly foundAt: number;
    readonly continuation?: string;
    readonly isRecovered?: boolean;
    /** Until then some process is at work on the page. */
    readonly busyUntil?: number;
  };
}

export interface StoredNote<Kind extends keyof NoteKinds> {
  readonly note: NoteKinds[Kind];
  readonly etag: string;
  readonly blobs: readonly string[];
  /** By the table service's clock. */
  readonly writtenAt: number;
}

const KINDS: readonly (keyof NoteKinds)[] = [
  "tombstone",
  "purgedRun",
  "receipt",
  "keyedRun",
  "crashes",
  "revival",
  "cursor",
  "handled",
  "hold",
  "lostMessage",
  "lostResource",
  "permit",
];

/** Small records that belong to no history, and expire. */
export class Notes {
  readonly purgeHorizons: Readonly<Record<"child" | "entity", PurgeHorizon>>;

  constructor(
    private readonly table: Table,
    private readonly largeValues: LargeValues,
    private readonly clock: Clock,
  ) {
    this.purgeHorizons = {
      child: new PurgeHorizon(table, clock, "child"),
      entity: new PurgeHorizon(table, clock, "entity"),
    };
  }

  async get<Kind extends keyof NoteKinds>(kind: Kind, subject: string): Promise<NoteKinds[Kind] | undefined> {
    return (await this.read(kind, subject))?.note;
  }

  async read<Kind extends keyof NoteKinds>(
    kind: Kind,
    subject: string,
  ): Promise<StoredNote<Kind> | undefined> {
    const row = await this.table.get(kind, rowKeyOf(subject));
    const note = row && readJson<NoteKinds[Kind]>((await this.largeValues.restore(row.columns)).Note);
    return row && note && { note, etag: row.etag, writtenAt: row.writtenAt, blobs: blobsOf(row.columns) };
  }

  /** Up to `most` small notes that were written within the last `withinMs`, in no order. */
  async recent<Kind extends keyof NoteKinds>(
    kind: Kind,
    withinMs: number,
    most = Infinity,
  ): Promise<NoteKinds[Kind][]> {
    const where = [
      { column: "PartitionKey", operator: "eq", value: kind },
      { column: "ExpiresAt", operator: "gt", value: new Date(this.clock.now() - withinMs + NOTE_LIFE_MS) },
    ] as const;
    const notes: NoteKinds[Kind][] = [];
    for await (const { columns } of allRows(this.table, { where })) {
      if (notes.push(JSON.parse(String(columns.Note)) as NoteKinds[Kind]) >= most) break;
    }
    return notes;
  }

  /** Gives the new ETag. */
  async set<Kind extends keyof NoteKinds>(
    kind: Kind,
    subject: string,
    note: NoteKinds[Kind],
  ): Promise<string> {
    const columns = await this.columnsOf(note);
    return creatingIfMissing(this.table, () =>
      this.table.write(kind, { kind: "upsert", rowKey: rowKeyOf(subject), columns }),
    );
  }

  /** Gives the new ETag, or nothing if the note is no longer `previous`, which after a lost reply may be this very write's doing. */
  async replace<Kind extends keyof NoteKinds>(
    kind: Kind,
    subject: string,
    note: NoteKinds[Kind],
    previous: Pick<StoredNote<Kind>, "etag"> | undefined,
  ): Promise<string | undefined> {
    const row = { rowKey: rowKeyOf(subject), columns: await this.columnsOf(note) };
    const write: RowWrite = previous
      ? { ...row, kind: "replace", etag: previous.etag }
      : { ...row, kind: "insert" };
    return tolerating(this.table.write(kind, write), "conflict", "notFound");
  }

  /** Gives the new ETag, or nothing if there is a note, which after a lost reply may be this very one. */
  async insert<Kind extends keyof NoteKinds>(
    kind: Kind,
    subject: string,
    note: NoteKinds[Kind],
  ): Promise<string | undefined> {
    const write = { kind: "insert", rowKey: rowKeyOf(subject), columns: await this.columnsOf(note) } as const;
    return tolerating(
      creatingIfMissing(this.table, () => this.table.write(kind, write)),
      "conflict",
    );
  }

  async delete(kind: keyof NoteKinds, subject: string): Promise<void> {
    await tolerating(this.table.delete(kind, rowKeyOf(subject)), "notFound");
  }

  expired(continuation: string | undefined): Promise<Page<Row>> {
    return this.table.query({
      where: [
        KINDS.map((kind) => ({ column: "PartitionKey", operator: "eq", value: kind })),
        { column: "ExpiresAt", operator: "lt", value: new Date(this.clock.now()) },
      ],
      continuation,
    });
  }

  /** Leaves a note that has been written again since `expired` gave it. */
  async deleteExpired({ partitionKey, rowKey, etag, columns }: Row): Promise<void> {
    const writtenAt = timeOrZero(columns.ExpiresAt) - NOTE_LIFE_MS;
    if (partitionKey === "tombstone" && !(await this.purgeHorizons.child.moveOver(writtenAt))) return;
    await tolerating(this.table.delete(partitionKey, rowKey, etag), "conflict", "notFound");
    // A crash before this leaves a blob that nothing refers to.
    await this.largeValues.discard(blobsOf(columns));
  }

  private columnsOf(note: object): Promise<Columns> {
    return this.largeValues.spill("@notes/", {
      Note: JSON.stringify(note),
      ExpiresAt: new Date(this.clock.now() + NOTE_LIFE_MS),
    });
  }
}

function rowKeyOf(subject: string): string {
  return createHash("sha256").update(subject).digest("hex");
}
