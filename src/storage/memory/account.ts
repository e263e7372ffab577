import type { Clock } from "../../system/clock";
import type { Random } from "../../system/random";
import { StorageError } from "../errors";
import { checkResourceName } from "../limits";
import type { StorageDump } from "./dump";

export interface MemoryStorageOptions {
  readonly clock: Clock;
  readonly random: Random;
  /** What the storage holds at first. */
  readonly contents?: StorageDump;
  /** Delivers visible messages out of order, as Azure may. */
  readonly shuffleMessages?: boolean;
  /** Ends some pages early, even before their first item, as Azure may. */
  readonly shortPages?: boolean;
}

/** What the queues, tables and containers of one memory storage share. */
export class Account {
  constructor(
    readonly options: MemoryStorageOptions,
    public issuedIds: number,
  ) {}

  /** A number never given before, from which ids, pop receipts and ETags are made. */
  nextId(): number {
    return ++this.issuedIds;
  }

  /** How many of the `available` items go on this page. */
  pageLength(available: number): number {
    const { shortPages, random } = this.options;
    if (!shortPages) return available;
    const draw = random.fraction();
    if (draw < 0.2) return 0;
    return draw < 0.5 ? Math.ceil(random.fraction() * available) : available;
  }
}

/** A queue, table or container, which can be named before it exists. */
export abstract class Resource {
  exists = false;
  protected abstract readonly kind: "queue" | "table" | "container";

  constructor(
    readonly name: string,
    protected readonly account: Account,
  ) {}

  async create(): Promise<void> {
    checkResourceName(this.kind, this.name);
    this.exists = true;
  }

  protected checkExists(): void {
    if (!this.exists) throw new StorageError("notFound", `The ${this.kind} ${this.name} does not exist.`);
  }
}
