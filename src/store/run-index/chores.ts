import type { RunName } from "../../model/index-entry";
import { tolerating } from "../../storage/errors";
import { MAX_TRANSACTION_ROWS } from "../../storage/limits";
import type { Page, Row, Table } from "../../storage/port";
import type { System } from "../../system/system";
import { readJson, readText } from "../columns";
import { runDigest, timeKey } from "./sections";

// The rows of a shard that leave work to the sweep, in the order in which it falls due.

const CHORES = "chore.";
/** Longer than a request can be under way or an entry can wait, with room for clocks that differ. */
const LATE_WRITE_MS = 10 * 60_000;

/** Says that a run's row may have changed without the index. */
export interface Reminder {
  readonly run: RunName;
  readonly rowKey: string;
  /** Until then, the change may still land. */
  readonly keepUntil: number;
}

export class Chores {
  constructor(
    private readonly table: Table,
    private readonly system: System,
  ) {}

  /** A crash after this only has the sweep look at the run. */
  async remind(shard: string, { instanceId, runId }: RunName): Promise<Reminder> {
    const now = Math.trunc(this.system.clock.now());
    const rowKey = CHORES + timeKey(now) + this.system.random.id();
    const reminder = { run: { instanceId, runId }, rowKey, keepUntil: now + LATE_WRITE_MS };
    await this.table.write(shard, {
      kind: "upsert",
      rowKey,
      columns: { Reminder: JSON.stringify(reminder) },
    });
    return reminder;
  }

  /** The manifest of a run that is gone stays for a while, to keep out an entry that comes late. */
  removalKey(run: RunName): string {
    return CHORES + timeKey(this.system.clock.now() + LATE_WRITE_MS) + runDigest(run);
  }

  /** Deletes the manifests that are due, and gives the reminders. */
  async doPage(shard: string, continuation: string | undefined): Promise<Page<Reminder>> {
    const where = [
      { column: "PartitionKey", operator: "eq", value: shard },
      { column: "RowKey", operator: "gt", value: CHORES },
      { column: "RowKey", operator: "lt", value: CHORES + timeKey(this.system.clock.now() + 1) },
    ] as const;
    const query = this.table.query({ where, continuation, pageSize: MAX_TRANSACTION_ROWS / 2 });
    const page = (await tolerating(query, "notFound")) ?? { items: [] };
    await this.deleteManifests(shard, page.items);
    return {
      ...page,
      items: page.items.flatMap(({ columns }) => readJson<Reminder>(columns.Reminder) ?? []),
    };
  }

  /** A manifest loses its chore if its run comes back, and then this fails as a whole. The next sweep does the rest. */
  private async deleteManifests(shard: string, rows: readonly Row[]): Promise<void> {
    const changes = rows.flatMap(({ rowKey, columns }) => {
      const manifestKey = readText(columns.ManifestKey);
      return manifestKey
        ? [rowKey, manifestKey].map((key) => ({ kind: "delete", rowKey: key }) as const)
        : [];
    });
    if (changes.length > 0) await tolerating(this.table.transact(shard, changes), "notFound");
  }
}
