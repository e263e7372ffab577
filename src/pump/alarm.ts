import { tolerating } from "../storage/errors";
import { MAX_HIDE_SECONDS } from "../storage/limits";
import type { Columns, Row, Table } from "../storage/port";
import { timeOrZero } from "../store/columns";
import type { HubAccess } from "../store/hub";
import { hubNames } from "../store/names";
import type { ServiceTime } from "./due-times";
import type { WakeQueue } from "./wake-queue";

const PARTITION_KEY = "wake";
const ROW_KEY = "alarm";

/**
 * The one delayed wake that stands for all due times. The scaler counts delayed wakes as backlog, so
 * there must not be one for each timer.
 */
export class Alarm {
  private readonly table: Table;

  constructor(
    { settings, storage }: HubAccess,
    private readonly wakes: WakeQueue,
  ) {
    this.table = storage.table(hubNames(settings).notesTable);
  }

  /** Makes sure that a wake comes by `dueAt`. Gives the time of the wake if it took a new one. */
  async set(dueAt: ServiceTime, now: ServiceTime): Promise<ServiceTime | undefined> {
    const isEnough = (row: Row | undefined): boolean =>
      row !== undefined && timeOrZero(row.columns.RingsAt) > now && timeOrZero(row.columns.DueAt) <= dueAt;
    let current = await this.read();
    if (isEnough(current)) return undefined;

    // A crash after this leaves a wake that nobody knows of, which costs one check.
    const wake = await this.wakes.send("check", Math.min((dueAt - now) / 1000, MAX_HIDE_SECONDS));
    const columns = {
      DueAt: new Date(dueAt),
      RingsAt: new Date(wake.visibleAt),
      MessageId: wake.id,
      PopReceipt: wake.popReceipt,
    };
    for (;;) {
      const replaced = current;
      current = await this.replace(replaced, columns);
      if (current?.columns.MessageId === wake.id) {
        if (replaced && timeOrZero(replaced.columns.RingsAt) > now) await this.cancel(replaced.columns);
        return wake.visibleAt;
      }
      if (isEnough(current)) {
        await this.cancel(columns);
        return undefined;
      }
    }
  }

  private read(): Promise<Row | undefined> {
    return this.table.get(PARTITION_KEY, ROW_KEY);
  }

  /** Gives the row as it stands afterwards, since a write that is reported as refused may have landed. */
  private async replace(row: Row | undefined, columns: Columns): Promise<Row | undefined> {
    const write = row
      ? ({ kind: "replace", rowKey: ROW_KEY, columns, etag: row.etag } as const)
      : ({ kind: "insert", rowKey: ROW_KEY, columns } as const);
    const etag = await tolerating(this.table.write(PARTITION_KEY, write), "conflict", "notFound");
    return etag === undefined ? this.read() : { partitionKey: PARTITION_KEY, rowKey: ROW_KEY, etag, columns };
  }

  private async cancel({ MessageId, PopReceipt }: Columns): Promise<void> {
    await tolerating(this.wakes.queue.delete(String(MessageId), String(PopReceipt)), "notFound");
  }
}
