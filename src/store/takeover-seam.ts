import type { z } from "zod";
import type { Container, QueueMessage, Table } from "../storage/port";
import type { InheritedHistories } from "./history-store";
import type { InheritedRecords } from "./instance-store";
import type { Opened } from "./message-text";

/** All that the engine asks about what Microsoft's engine left in a hub. The answers are in src/takeover. */
export interface Takeover extends InheritedHistories, InheritedRecords {
  /** Also holds the blobs that Microsoft's engine keeps in a tracking store. */
  readonly largeValuesContainer: Container;
  /** Keeps a run's tags in its start events. */
  readonly historyTable: Table;
  /** Awaited by a worker before each poll. Only the first call makes a request. */
  begin(): Promise<void>;
  /** Undefined if the message is not one of Microsoft's. */
  translate<Body>(message: QueueMessage, schema: z.ZodType<Body>): Promise<Opened<Body> | undefined>;
}
