import { randomUUID } from "node:crypto";

const SHARDS = 4;
const GATHERING_MS = 200;
const ROWS_PER_RUN = 2;
const MOST_ROWS = 100;

/** Enters finished runs in shared transactions, which nobody waits for. */
export class Index {
  #table;
  #runs = 0;
  #waiting = new Map();

  constructor(table) {
    this.#table = table;
  }

  enter() {
    const shard = String(this.#runs++ % SHARDS);
    if (!this.#waiting.has(shard)) setTimeout(() => void this.#write(shard), GATHERING_MS);
    this.#waiting.set(shard, (this.#waiting.get(shard) ?? 0) + ROWS_PER_RUN);
  }

  async #write(shard) {
    const row = () => ({ kind: "upsert", rowKey: randomUUID(), columns: { Entry: "e".repeat(220) } });
    const rows = Array.from({ length: this.#waiting.get(shard) }, row);
    this.#waiting.delete(shard);
    while (rows.length > 0) await this.#table.transact(shard, rows.splice(0, MOST_ROWS));
  }
}
