import { FORMAT_VERSION } from "../../model/ledger";
import { creatingIfMissing, isFault, tolerating } from "../../storage/errors";
import type { Columns, Row, Table } from "../../storage/port";
import { readText } from "../columns";
import type { Hub, UnopenedHub } from "../hub";
import { hubNames } from "../names";

// One row says how far the runs that are older than the index have been entered. Deleting the table builds it anew.

const [PARTITION_KEY, ROW_KEY] = ["build", ""];
const PAGE_SIZE = 200;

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
  do {
    const continuation = await enterPage(hub, readText(progress?.columns.Continuation));
    // A crash before this has the page entered again.
    progress = await saveProgress(index.table, progress, {
      Continuation: continuation,
      IsBuilt: !continuation,
    });
  } while (progress?.columns.IsBuilt === false && !signal.aborted);
  if (progress?.columns.IsBuilt) system.logger.info("The index of the task hub is built");
}

/** Gives the continuation. */
async function enterPage(hub: Hub, continuation: string | undefined): Promise<string | undefined> {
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
  return page.continuation;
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
  const writing = earlier
    ? table.write(PARTITION_KEY, { kind: "replace", etag: earlier.etag, ...row })
    : creatingIfMissing(table, () => table.write(PARTITION_KEY, { kind: "insert", ...row }));
  const etag = await tolerating(writing, "conflict", "notFound");
  return etag === undefined ? undefined : { etag, columns };
}
