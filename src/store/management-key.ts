import { createHmac } from "node:crypto";
import { tolerating } from "../storage/errors";
import { readText } from "./columns";
import { FORMAT_ROW, formatRow, HubMismatchError, notesTable } from "./format";
import type { Hub } from "./hub";

/** How long a process admits callers by the stored key before it reads it again. */
export const KEY_LIFE_MS = 5000;

const KEY_SOURCE_ROW = "keySource";

/** Which key the app that started last uses, compared with a given setting. Undefined if no app has said. */
export type KeySource = "stored" | "thisSetting" | "anotherSetting" | undefined;

/** The key that is kept with the hub, as this process last read it. */
export class StoredKey {
  latest: string;
  private readAt: number;
  private reading: Promise<string> | undefined;

  /** `openedAt` is from before the hub's record was read. */
  constructor(
    private readonly hub: Hub,
    openedAt: number,
  ) {
    this.latest = hub.format.secret;
    this.readAt = openedAt;
  }

  get ageMs(): number {
    return this.hub.system.clock.elapsed() - this.readAt;
  }

  async fresh(): Promise<string> {
    if (this.ageMs < KEY_LIFE_MS) return this.latest;
    return (this.reading ??= this.read().finally(() => (this.reading = undefined)));
  }

  private async read(): Promise<string> {
    const askedAt = this.hub.system.clock.elapsed();
    const key = readText((await formatRow(this.hub))?.columns.Secret);
    if (!key) throw missingRecord(this.hub);
    this.readAt = askedAt;
    return (this.latest = key);
  }
}

/** Gives the new key. One write replaces the old, so a crash leaves one or the other. */
export async function rotateStoredKey(hub: Hub): Promise<string> {
  const key = hub.system.random.id() + hub.system.random.id();
  for (;;) {
    const row = await formatRow(hub);
    if (!row) throw missingRecord(hub);
    if (row.columns.Secret === key) return key;
    const { rowKey, etag, columns } = row;
    const write = { kind: "replace", rowKey, etag, columns: { ...columns, Secret: key } } as const;
    await tolerating(notesTable(hub).write(FORMAT_ROW.partitionKey, write), "conflict");
  }
}

/** Lets the command line, which has other settings than the app, tell which key works. The key is not stored. */
export async function recordKeySource(hub: Hub, setting: string | undefined): Promise<void> {
  if ((await readKeySource(hub, setting)) === (setting === undefined ? "stored" : "thisSetting")) return;
  const salt = hub.system.random.id();
  const columns = setting === undefined ? {} : { Salt: salt, Fingerprint: fingerprint(salt, setting) };
  // A crash before this leaves the record of the app that ran before, until the next start.
  await notesTable(hub).write(FORMAT_ROW.partitionKey, { kind: "upsert", rowKey: KEY_SOURCE_ROW, columns });
}

export async function readKeySource(hub: Hub, setting: string | undefined): Promise<KeySource> {
  const row = await notesTable(hub).get(FORMAT_ROW.partitionKey, KEY_SOURCE_ROW);
  if (!row) return undefined;
  const salt = readText(row.columns.Salt);
  if (salt === undefined) return "stored";
  const isThisOne = setting !== undefined && fingerprint(salt, setting) === row.columns.Fingerprint;
  return isThisOne ? "thisSetting" : "anotherSetting";
}

function fingerprint(salt: string, key: string): string {
  return createHmac("sha256", salt).update(key).digest("hex");
}

function missingRecord({ settings }: Hub): HubMismatchError {
  return new HubMismatchError(`The format record of the task hub ${settings.hubName} is missing or damaged.`);
}
