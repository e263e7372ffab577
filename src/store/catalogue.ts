import { createHash } from "node:crypto";
import { creatingIfMissing } from "../storage/errors";
import { rowsOf } from "../storage/paging";
import type { Row, Table } from "../storage/port";
import type { Clock } from "../system/clock";
import { readJson, readText, readTime } from "./columns";
import { unlessDamaged } from "./damage";
import type { LargeValues } from "./large-values";

const PARTITION_KEY = "deployments";
/** How stale `seenAt` may be, which spares most process starts a write. */
const SEEN_WITHIN_MS = 60 * 60_000;

export type FunctionKind = "orchestrator" | "activity" | "entity";
type ListedKind = FunctionKind | "schedule";

/** What a process says of its code. */
export interface FunctionList {
  /** Given only when host.json names no hub, as only then can two apps meet by accident. It may be empty. */
  readonly app: string | undefined;
  readonly functions: readonly { readonly kind: ListedKind; readonly name: string }[];
}

/** One app with one set of function names. Many workers, and many releases of the app, can share it. */
export interface Deployment {
  readonly id: string;
  readonly app: string | undefined;
  /** Each is a `functionKey`. */
  readonly functions: ReadonlySet<string>;
  readonly seenAt: number;
}

export function functionKey(kind: ListedKind, name: string): string {
  return `${kind} ${name.toLowerCase()}`;
}

export function deploymentId(list: FunctionList): string {
  return createHash("sha256")
    .update(JSON.stringify([list.app, keysOf(list)]))
    .digest("hex")
    .slice(0, 32);
}

function keysOf({ functions }: FunctionList): string[] {
  return functions.map(({ kind, name }) => functionKey(kind, name)).toSorted();
}

/** Every deployment that has run on the hub. None is ever removed, since work may wait for it to come back. */
export class Catalogue {
  /** This process's, once it has begun to register. */
  own: Deployment | undefined;
  private readonly byId = new Map<string, Deployment>();
  private registeredAt = -Infinity;
  private reading: Promise<void> = Promise.resolve();
  private nextReading: Promise<void> | undefined;

  constructor(
    private readonly table: Table,
    private readonly largeValues: LargeValues,
    private readonly clock: Clock,
  ) {}

  /** Those that this process has read so far. */
  get known(): Deployment[] {
    return Array.from(this.byId.values());
  }

  get(id: string | undefined): Deployment | undefined {
    return this.byId.get(id ?? "");
  }

  /** Must succeed before this process asks for work by one of the names. Repeat it now and then. */
  async register(list: FunctionList): Promise<void> {
    if (this.clock.elapsed() - this.registeredAt < SEEN_WITHIN_MS) return;
    const [id, keys, app] = [deploymentId(list), keysOf(list), list.app];
    const now = this.clock.now();
    this.own = { id, app, functions: new Set(keys), seenAt: now };
    await creatingIfMissing(this.table, async () => {
      const stored = (await this.table.get(PARTITION_KEY, id))?.columns;
      if (now - (readTime(stored?.SeenAt) ?? 0) < SEEN_WITHIN_MS) return;
      const fixed =
        stored ?? (await this.largeValues.spill("@notes/", { App: app, Functions: JSON.stringify(keys) }));
      const columns = { ...fixed, SeenAt: new Date(now) };
      // A crash before this leaves the names unknown, and nothing has been asked for by them.
      await this.table.write(PARTITION_KEY, { kind: "upsert", rowKey: id, columns });
    });
    this.byId.set(id, this.own);
    this.registeredAt = this.clock.elapsed();
  }

  /** Gives undefined only after a read that began after the call, so a new deployment is never missed. */
  async find(matches: (deployment: Deployment) => boolean): Promise<Deployment | undefined> {
    if (!this.known.some(matches)) await this.read();
    return this.known.find(matches);
  }

  /** Callers that come during a read share the next one. */
  read(): Promise<void> {
    const readAll = async (): Promise<void> => {
      this.nextReading = undefined;
      for (const row of await rowsOf(this.table, PARTITION_KEY)) await this.remember(row);
    };
    this.nextReading ??= this.reading = this.reading.then(readAll, readAll);
    return this.nextReading;
  }

  private async remember({ rowKey: id, columns }: Row): Promise<void> {
    const seenAt = readTime(columns.SeenAt) ?? 0;
    const functions = this.byId.get(id)?.functions ?? new Set(await this.functionsIn(columns));
    this.byId.set(id, { id, app: readText(columns.App), functions, seenAt });
  }

  private async functionsIn(columns: Row["columns"]): Promise<string[] | undefined> {
    const blobName = readText(columns.FunctionsBlobName);
    return readJson(blobName ? await unlessDamaged(this.largeValues.find(blobName)) : columns.Functions);
  }
}
