import { unescape } from "node:querystring";
import { entryOf, isFirstClaim, isSameEntry, withIndexFields } from "../model/index-entry";
import type { InstanceDraft, InstanceRecord, TagColumns } from "../model/instance-record";
import { isFault } from "../storage/errors";
import type { Page, Row, RowQuery, Table } from "../storage/port";
import { checkingForDamage } from "./damage";
import type { HubAccess } from "./hub";
import { readRecord, recordColumns } from "./instance-rows";
import { escapeKey } from "./keys";
import { blobFolder, type LargeValues, MAX_COLUMN_LENGTH } from "./large-values";
import { type RunIndex, WAITS_MS } from "./run-index/run-index";

const ROW_KEY = "";

/** Reads what Microsoft's engine stored differently. */
export interface InheritedRecords {
  completeRecord(row: Row): Promise<InstanceRecord>;
  /** The value in a blob that a row names. */
  valueIn(blobName: string, text: string): string | undefined;
  /** Only a child that Microsoft's engine started has any. */
  tagsOfNewRun(draft: InstanceDraft): TagColumns | undefined;
}

/** The Instances table. Every write is conditional, and the index follows it. */
export class InstanceStore {
  constructor(
    private readonly table: Table,
    private readonly index: RunIndex,
    private readonly largeValues: LargeValues,
    private readonly hub: HubAccess,
    private readonly inherited?: InheritedRecords,
  ) {}

  async get(instanceId: string): Promise<InstanceRecord | undefined> {
    const row = await this.table.get(escapeKey(instanceId), ROW_KEY);
    return row && (this.inherited ? this.inherited.completeRecord(row) : readRecord(row));
  }

  async query(query: RowQuery): Promise<Page<InstanceRecord>> {
    const { items, continuation } = await this.table.query(query);
    return { items: items.map(readRecord), continuation };
  }

  /** Inserts the row, or replaces `previous`. Fails with `conflict` or `notFound` if it has changed. */
  async write(draft: InstanceDraft, previous: InstanceRecord | undefined): Promise<InstanceRecord> {
    const write = (): Promise<InstanceRecord> => this.writeRow(draft, previous);
    const entry = entryOf(draft);
    if (!entry || isSameEntry(entry, entryOf(previous))) return write();
    if (!isFirstClaim(draft, previous)) return this.index.guard(entry, write);
    const claim = await (previous ? this.index.guard(previous, write) : write());
    // I3. A crash before this leaves it to the worker that starts the run.
    this.index.note(claim, "lazily", { isNew: true });
    return claim;
  }

  /** I1. Like `write`, for a worker that keeps its anchor until the index shows the row. */
  async publish(draft: InstanceDraft, previous: InstanceRecord | undefined): Promise<InstanceRecord> {
    const record = await this.writeRow(draft, previous);
    if (record.revision === previous?.revision) return record;
    const isFirst = previous?.revision === undefined;
    // Any later, and whoever made the claim has entered it.
    const isNew = isFirst && this.hub.system.clock.now() - record.createdAt < WAITS_MS.lazily;
    this.index.note(record, isFirst ? "lazily" : "soon", { isNew });
    return record;
  }

  async delete(record: InstanceRecord): Promise<void> {
    const remove = (): Promise<void> => this.table.delete(escapeKey(record.instanceId), ROW_KEY, record.etag);
    // A purge guards all of its steps at once.
    await (entryOf(record) && !record.purging ? this.index.guard(record, remove) : remove());
  }

  /** Of an instance's blobs, those that may go with `record`. Others made for a row may be a new start's. */
  blobsToPurge(record: InstanceRecord, blobNames: readonly string[]): string[] {
    const named = this.blobsOnlyOf(record);
    return blobNames.filter(
      (name) => named.includes(name) || !name.startsWith(rowBlobPrefix(record.instanceId)),
    );
  }

  /** The text of a record's input or output. Fails with `conflict` if the row has been replaced since, or with a `DamageError`. */
  async text(record: InstanceRecord, field: "input" | "output"): Promise<string | undefined> {
    const blobName = this.blobNamedBy(record.instanceId, record[field]);
    if (blobName === undefined) return record[field];
    const text = await checkingForDamage(
      () => this.largeValues.get(blobName),
      async () => (await this.get(record.instanceId))?.[field] === record[field],
    );
    return this.inherited ? this.inherited.valueIn(blobName, text) : text;
  }

  /** Goes by the path alone, so that a hub can move to another account. */
  blobNamedBy(instanceId: string, text: string | undefined): string | undefined {
    if (!text?.startsWith("http") || !text.endsWith(".json.gz")) return undefined;
    const [, path] = text.split(`/${this.largeValues.container.name}/`);
    const blobName = unescape(path ?? "");
    // A reason is users' text, and must not lead to another instance's values.
    const folders = [blobFolder(instanceId), `${instanceId}/`];
    return folders.some((folder) => blobName.startsWith(folder) && !blobName.includes("/", folder.length))
      ? blobName
      : undefined;
  }

  private async writeRow(
    draft: InstanceDraft,
    previous: InstanceRecord | undefined,
  ): Promise<InstanceRecord> {
    const { instanceId } = draft;
    const input = await this.spill(instanceId, "Input", draft.input);
    const output = await this.spill(instanceId, "Output", draft.output);
    const microsoftTags =
      previous?.runId === draft.runId ? previous.microsoftTags : this.inherited?.tagsOfNewRun(draft);
    const indexed = withIndexFields(draft, previous, this.hub.system.clock.now());
    const stored = { ...indexed, input, output, microsoftTags };
    const row = { rowKey: ROW_KEY, columns: recordColumns(stored, this.hub.settings.hubName) };
    try {
      const etag = await this.table.write(
        escapeKey(instanceId),
        previous ? { kind: "replace", etag: previous.etag, ...row } : { kind: "insert", ...row },
      );
      if (previous) await this.largeValues.discard(this.blobsOnlyOf(previous, stored));
      return { ...stored, etag, inherited: undefined };
    } catch (error) {
      const uploaded = this.blobsOnlyOf(stored, draft);
      // A lost reply makes the retry collide with our own write, so the row must say whether they are in use.
      if (uploaded.length > 0 && isFault(error, "conflict", "notFound")) {
        const inUse = this.blobsOnlyOf((await this.get(instanceId)) ?? draft);
        await this.largeValues.discard(uploaded.filter((blobName) => !inUse.includes(blobName)));
      }
      throw error;
    }
  }

  /** The blobs that were made for `record`, and that `other` does not name. */
  private blobsOnlyOf({ instanceId, input, output }: InstanceDraft, other?: InstanceDraft): string[] {
    return [input, output]
      .filter((text) => text !== other?.input && text !== other?.output)
      .flatMap((text) => this.blobNamedBy(instanceId, text) ?? [])
      .filter((blobName) => blobName.startsWith(rowBlobPrefix(instanceId)));
  }

  private async spill(
    instanceId: string,
    column: string,
    text: string | undefined,
  ): Promise<string | undefined> {
    if (text === undefined || text.length <= MAX_COLUMN_LENGTH) return text;
    const blobName = await this.largeValues.put(rowBlobPrefix(instanceId), column, text);
    return this.largeValues.container.url(blobName);
  }
}

function rowBlobPrefix(instanceId: string): string {
  return `${blobFolder(instanceId)}instance-`;
}
