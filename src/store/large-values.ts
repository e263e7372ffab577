import { createHash } from "node:crypto";
import { constants, gunzipSync, gzipSync } from "node:zlib";
import { creatingIfMissing, StorageError, tolerating } from "../storage/errors";
import { allBlobNames } from "../storage/paging";
import type { Columns, ColumnValue, Container } from "../storage/port";
import { pLimit } from "../system/concurrency";
import type { Random } from "../system/random";
import { readText } from "./columns";
import { DamageError } from "./damage";
import { escapeKey } from "./keys";

/** Microsoft's limit for text in a column, in UTF-16 units. */
export const MAX_COLUMN_LENGTH = 30_720;
const BLOB_NAME_SUFFIX = "BlobName";
const PARALLEL_DELETES = 16;
/** JSON escapes half a surrogate pair, but an error's plain text can hold one, and UTF-8 cannot. */
const LONE_SURROGATE = /\p{Surrogate}/u;
const UTF16_ENDING = ".utf16.json.gz";

function encodingOf(blobName: string): BufferEncoding {
  return blobName.endsWith(UTF16_ENDING) ? "utf16le" : "utf8";
}

/** Azure drops a dot from the end of a path segment, and may refuse these characters anywhere in a name. */
const UNFIT_FOR_A_FOLDER = /\.$|[\p{Private_Use}\p{Noncharacter_Code_Point}\uFFF0-\uFFFD]/u;

/** The folder of an instance's blobs. No escaped id starts with `^h`. */
export function blobFolder(instanceId: string): string {
  if (!UNFIT_FOR_A_FOLDER.test(instanceId)) return `${escapeKey(instanceId)}/`;
  return `^h${createHash("sha256").update(instanceId).digest("hex")}/`;
}

/** The blobs that hold some of these columns. */
export function blobsOf(columns: Columns): string[] {
  return Object.keys(columns)
    .filter((column) => column.endsWith(BLOB_NAME_SUFFIX))
    .map((column) => readText(columns[column]) ?? "")
    .filter((blobName) => blobName !== "");
}

/** Text too long for a column or a message, gzipped in blobs. Every blob has a new name and is written once. */
export class LargeValues {
  constructor(
    readonly container: Container,
    private readonly random: Random,
  ) {}

  /** Gives the blob's name. A crash after this leaves a blob that nothing refers to. */
  async put(prefix: string, label: string, text: string): Promise<string> {
    const ending = LONE_SURROGATE.test(text) ? UTF16_ENDING : ".json.gz";
    const blobName = `${prefix}${this.random.id().slice(0, 16).toUpperCase()}-${label}${ending}`;
    const content = gzipSync(Buffer.from(text, encodingOf(blobName)), { level: constants.Z_BEST_SPEED });
    await creatingIfMissing(this.container, () => this.container.put(blobName, content));
    return blobName;
  }

  async find(blobName: string): Promise<string | undefined> {
    const blob = await tolerating(this.container.get(blobName), "notFound");
    try {
      return blob && gunzipSync(blob.content).toString(encodingOf(blobName));
    } catch (cause) {
      throw new DamageError(`The blob ${blobName} is not gzipped text.`, { cause });
    }
  }

  /** A blob goes when its row is replaced, so a missing one is a `conflict`: read the row again. */
  async get(blobName: string): Promise<string> {
    const text = await this.find(blobName);
    if (text === undefined) throw new StorageError("conflict", `The blob ${blobName} is missing.`);
    return text;
  }

  async list(prefix: string): Promise<string[]> {
    const collect = async (): Promise<string[]> => {
      const blobNames: string[] = [];
      for await (const blobName of allBlobNames(this.container, prefix)) blobNames.push(blobName);
      return blobNames;
    };
    return (await tolerating(collect(), "notFound")) ?? [];
  }

  async delete(blobNames: readonly string[]): Promise<void> {
    await pLimit(PARALLEL_DELETES).map(blobNames, (blobName) => this.container.delete(blobName));
  }

  /** For blobs that a write has just replaced. One that stays behind is harmless, and goes with a purge. */
  async discard(blobNames: readonly string[]): Promise<void> {
    if (blobNames.length > 0) await tolerating(this.delete(blobNames), "unavailable", "notFound");
  }

  /** Moves each long column to a blob, which `<Column>BlobName` names. */
  async spill(prefix: string, columns: Columns): Promise<Columns> {
    let spilled = columns;
    for (const [column, value] of Object.entries(columns)) {
      if (typeof value !== "string" || value.length <= MAX_COLUMN_LENGTH) continue;
      spilled = {
        ...spilled,
        [column]: "",
        [column + BLOB_NAME_SUFFIX]: await this.put(prefix, column, value),
      };
    }
    return spilled;
  }

  /** Undoes `spill`. */
  async restore(columns: Columns): Promise<Columns> {
    const restored: Record<string, ColumnValue | undefined> = { ...columns };
    for (const [column, blobName] of Object.entries(columns)) {
      if (!column.endsWith(BLOB_NAME_SUFFIX) || typeof blobName !== "string" || blobName === "") continue;
      restored[column.slice(0, -BLOB_NAME_SUFFIX.length)] = await this.get(blobName);
    }
    return restored;
  }
}
