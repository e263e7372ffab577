import { LRUCache } from "lru-cache";
import { childStartId } from "../model/claims";
import type { ParentLink } from "../model/history";
import type { InstanceDraft, TagColumns } from "../model/instance-record";
import type { Row, RowChange, Table } from "../storage/port";
import { readRecord } from "../store/instance-rows";

const MOST_EXPECTED_CHILDREN = 10_000;

/**
 * Hands on the tags that Microsoft's engine gave a run. Their home is the Instances row, whose store keeps them for as
 * long as the run has the id. This gets them to a child's first row, and to the start event of each execution.
 */
export class Tags {
  /** A child's row is written right after its message is received, and by the same process. */
  private readonly ofChildren = new LRUCache<string, TagColumns>({ max: MOST_EXPECTED_CHILDREN });
  /** A worker reads a run's row before it commits, so a hub without tags pays no request for them. */
  private hasMetAny = false;

  constructor(private readonly instancesTable: Table) {}

  notice({ columns }: Row): void {
    this.hasMetAny ||= saysSomething(columns);
  }

  expectChild(parent: ParentLink, tags: TagColumns): void {
    if (!saysSomething(tags)) return;
    this.hasMetAny = true;
    this.ofChildren.set(childStartId(parent), tags);
  }

  ofNewRun({ parent }: InstanceDraft): TagColumns | undefined {
    return parent && this.ofChildren.get(childStartId(parent));
  }

  /** The History table, with a run's tags added to each start event that is written. */
  keptIn(history: Table): Table {
    return {
      name: history.name,
      create: () => history.create(),
      get: (partitionKey, rowKey) => history.get(partitionKey, rowKey),
      query: (query) => history.query(query),
      write: (partitionKey, write) => history.write(partitionKey, write),
      delete: (partitionKey, rowKey, etag) => history.delete(partitionKey, rowKey, etag),
      transact: async (partitionKey, changes) =>
        history.transact(partitionKey, await this.tagged(partitionKey, changes)),
    };
  }

  /** A run's claim is written before its first commit, so the row is never an earlier run's. */
  private async tagged(partitionKey: string, changes: readonly RowChange[]): Promise<readonly RowChange[]> {
    if (!this.hasMetAny || !changes.some(isStart)) return changes;
    const row = await this.instancesTable.get(partitionKey, "");
    const record = row && readRecord(row);
    if (!record?.microsoftTags || record.purging) return changes;
    return changes.map((change) =>
      change.kind !== "delete" && isStart(change)
        ? { ...change, columns: { ...change.columns, ...record.microsoftTags } }
        : change,
    );
  }
}

function isStart(change: RowChange): boolean {
  return change.kind !== "delete" && change.columns.EventType === "ExecutionStarted";
}

/** Microsoft's engine writes the text `null` for a run without tags. */
function saysSomething({ Tags: tags }: Row["columns"]): boolean {
  return tags !== undefined && tags !== "null";
}
