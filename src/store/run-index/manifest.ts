import { claimTime } from "../../model/claims";
import type { IndexEntry, RunName } from "../../model/index-entry";
import { tolerating } from "../../storage/errors";
import type { Columns, RowChange, Table } from "../../storage/port";
import { readJson, readText } from "../columns";
import { ALL, keysOf, position, runDigest } from "./sections";

// One row of each run, its manifest, says which others it has. Every change to them is conditional on it.

export interface ManifestContent {
  /** That of the Instances row which it shows. */
  readonly revision: number;
  readonly entry?: IndexEntry;
  /** In place of an entry, once the run is gone: the key of the chore that will delete the manifest. */
  readonly removalKey?: string;
}

export interface Manifest extends ManifestContent {
  readonly etag: string;
}

/** Where the run's id has a time, this is also its row among all runs, which saves a write. */
export function manifestKey(run: RunName): string {
  const claimedAt = claimTime(run.runId);
  return claimedAt === undefined ? `manifest.${runDigest(run)}` : ALL + position(claimedAt, run);
}

export async function readManifest(table: Table, shard: string, key: string): Promise<Manifest | undefined> {
  const row = await tolerating(table.get(shard, key), "notFound");
  if (!row) return undefined;
  const { etag, columns } = row;
  const revision = Number(columns.Revision ?? 0);
  return { etag, revision, entry: entryIn(columns), removalKey: readText(columns.RemovalKey) };
}

export function entryIn(columns: Columns): IndexEntry | undefined {
  return readJson<IndexEntry>(columns.Entry);
}

/** For one transaction. The manifest's own change comes first. */
export function changesOfRun(key: string, before: Manifest | undefined, after: ManifestContent): RowChange[] {
  const Entry = after.entry && JSON.stringify(after.entry);
  const columns = { Entry, Revision: String(after.revision), RemovalKey: after.removalKey };
  const listed = otherKeys(key, after);
  const unlisted = before ? otherKeys(key, before).filter((rowKey) => !listed.includes(rowKey)) : [];
  const content = Entry === undefined ? { ManifestKey: key } : { Entry };
  return [
    before
      ? { kind: "replace", rowKey: key, columns, etag: before.etag }
      : { kind: "insert", rowKey: key, columns },
    ...listed.map((rowKey) => ({ kind: "upsert", rowKey, columns: content }) as const),
    ...unlisted.map((rowKey) => ({ kind: "delete", rowKey }) as const),
  ];
}

function otherKeys(key: string, { entry, removalKey }: ManifestContent): string[] {
  if (entry) return keysOf(entry).filter((rowKey) => rowKey !== key);
  return removalKey === undefined ? [] : [removalKey];
}
