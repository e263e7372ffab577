import type { IndexEntry, RunName } from "../../model/index-entry";
import { tolerating } from "../../storage/errors";
import { MAX_TRANSACTION_ROWS } from "../../storage/limits";
import type { Page, Row, Table } from "../../storage/port";
import type { System } from "../../system/system";
import { readJson, readText } from "../columns";
import { entryIn } from "./manifest";
import { CLAIMS, runDigest, timeKey } from "./sections";

// The rows of a shard that leave work to the sweep, in the order in which it falls due.

/** The section after that of claims, so that one query finds both. */
const CHORES = "due.";
/** Longer than a request can be under way or an entry can wait, with room for clocks that differ. */
const LATE_WRITE_MS = 10 * 60_000;

/** Says that a run's row may have changed without the index. */
export interface Reminder {
  readonly run: RunName;
  readonly rowKey: string;
  /** Until then, the change may still land. */
  readonly keepUntil: number;
}

export interface Chore {
  /** Rises from each to the next. */
  readonly key: string;
  readonly reminder?: Reminder;
  /** A run whose start may never have been sent. */
  readonly claim?: IndexEntry;
}

export class Chores {
  constructor(
    private readonly table: Table,
    private readonly shards: readonly string[],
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

  /** Deletes the manifests that are due, and gives the other chores. It goes through the shards in turn. */
  async doPage(from: string | undefined): Promise<Page<Chore>> {
    const { shards, table, system } = this;
    const [, shard = "", continuation] = /^(\d+)(?: (.+))?$/s.exec(from ?? shards[0] ?? "") ?? [];
    const where = [
      { column: "PartitionKey", operator: "eq", value: shard },
      { column: "RowKey", operator: "gt", value: CLAIMS },
      { column: "RowKey", operator: "lt", value: CHORES + timeKey(system.clock.now() + 1) },
    ] as const;
    const page = await tolerating(table.query({ where, continuation }), "notFound");
    const rows = page?.items ?? [];
    await this.deleteManifests(shard, rows);
    const items = rows.map(({ rowKey, columns }) => ({
      key: `${shard} ${rowKey}`,
      reminder: readJson<Reminder>(columns.Reminder),
      claim: entryIn(columns),
    }));
    const next =
      page?.continuation === undefined ? shards[shards.indexOf(shard) + 1] : `${shard} ${page.continuation}`;
    return { items, continuation: next };
  }

  /** A manifest loses its chore if its run comes back, and then this fails as a whole. The next sweep does the rest. */
  private async deleteManifests(shard: string, rows: readonly Row[]): Promise<void> {
    const changes = rows.flatMap(({ rowKey, columns }) => {
      const manifestKey = readText(columns.ManifestKey);
      return manifestKey
        ? [rowKey, manifestKey].map((key) => ({ kind: "delete", rowKey: key }) as const)
        : [];
    });
    while (changes.length > 0)
      await tolerating(this.table.transact(shard, changes.splice(0, MAX_TRANSACTION_ROWS)), "notFound");
  }
}
