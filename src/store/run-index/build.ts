import type { IndexEntry } from "../../model/index-entry";
import { FORMAT_VERSION } from "../../model/ledger";
import { isFault, tolerating } from "../../storage/errors";
import type { Columns, Row, RowWrite, Table } from "../../storage/port";
import { pLimit } from "../../system/concurrency";
import { readText } from "../columns";
import type { Hub, UnopenedHub } from "../hub";
import { hubNames } from "../names";
import { rangeOf } from "./sections";

// One row says how far the runs that are older than the index have been entered. Deleting the table builds it anew.

const [PARTITION_KEY, ROW_KEY] = ["build", ""];
const PAGE_SIZE = 200;
const PARALLEL_CHECKS = 8;

/** If not, the index may lack runs. */
export async function isIndexBuilt({ index }: Hub): Promise<boolean> {
  return (await readProgress(index.table))?.columns.IsBuilt === true;
}

/** For a hub that has just been given its format record. A crash before this leaves it to `buildIndex`. */
export async function markBuiltIfEmpty({ settings, storage, trackingStorage }: UnopenedHub): Promise<void> {
  const { instancesTable, indexTable } = hubNames(settings);
  const page = await tolerating(
    trackingStorage.table(instancesTable).query({ where: [], pageSize: 1 }),
    "notFound",
  );
  if (page && (page.items.length > 0 || page.continuation !== undefined)) return;
  const table = storage.table(indexTable);
  await table.create();
  await table.write(PARTITION_KEY, { kind: "upsert", rowKey: ROW_KEY, columns: { IsBuilt: true } });
}

/** Goes on from where any process left off, until `signal` aborts or another process is seen to be at it. */
export async function buildIndex(hub: Hub, signal: AbortSignal): Promise<void> {
  const { index, format, system } = hub;
  // Workers of an earlier format change rows without a word to the index.
  if (format.version < FORMAT_VERSION) return;
  let progress: Pick<Row, "etag" | "columns"> | undefined = await readProgress(index.table);
  if (progress?.columns.IsBuilt === true) return;
  index.forgetManifests();
  do {
    const { Checked, Continuation } = progress?.columns ?? {};
    // A crash before the save has the page done again.
    const next =
      Checked === true
        ? await enterPage(hub, readText(Continuation))
        : await checkPage(hub, readText(Continuation));
    progress = await saveProgress(index.table, progress, next);
  } while (progress && !progress.columns.IsBuilt && !signal.aborted);
  if (progress?.columns.IsBuilt) system.logger.info("The index of the task hub is built");
}

/** First, the entries that are there already: a worker of format 1 may have purged their runs. Gives the progress. */
async function checkPage({ index }: Hub, from: string | undefined): Promise<Columns> {
  const entries: IndexEntry[] = [];
  let Continuation: string | undefined;
  await index.table.create();
  for await (const { position, entry } of index.read(rangeOf({}, from), PAGE_SIZE)) {
    if (entries.length === PAGE_SIZE) {
      Continuation = position;
      break;
    }
    if (entry) entries.push(entry);
  }
  await pLimit(PARALLEL_CHECKS).map(entries, (entry) => index.recheck(entry));
  return { Checked: Continuation === undefined, Continuation };
}

/** Gives the progress. */
async function enterPage(hub: Hub, continuation: string | undefined): Promise<Columns> {
  const { index, instances } = hub;
  const page = await instances
    .query({ where: [], pageSize: PAGE_SIZE, continuation })
    .catch((error: unknown) => {
      // The token is another service's, if the hub has been copied.
      if (!isFault(error, "invalid")) throw error;
      return instances.query({ where: [], pageSize: PAGE_SIZE });
    });
  await Promise.all(
    page.items.map(async (record) => {
      // A row that an earlier release wrote has no revision, and may be later than the entry that it loses to.
      if (!(await index.store(record, "now", { isNew: true }))) await index.recheck(record);
    }),
  );
  return { Checked: true, Continuation: page.continuation, IsBuilt: page.continuation === undefined };
}

function readProgress(table: Table): Promise<Row | undefined> {
  return tolerating(table.get(PARTITION_KEY, ROW_KEY), "notFound");
}

/** Gives undefined if another process has saved its own, or the table has been deleted since. */
async function saveProgress(
  table: Table,
  earlier: Pick<Row, "etag"> | undefined,
  columns: Columns,
): Promise<Pick<Row, "etag" | "columns"> | undefined> {
  const row = { rowKey: ROW_KEY, columns };
  const write: RowWrite = earlier
    ? { kind: "replace", etag: earlier.etag, ...row }
    : { kind: "insert", ...row };
  const etag = await tolerating(table.write(PARTITION_KEY, write), "conflict", "notFound");
  return etag === undefined ? undefined : { etag, columns };
}
