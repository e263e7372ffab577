import type { MessagePort } from "node:worker_threads";
import type { Settings } from "../../config/settings";
import type { Connection } from "../../storage/azure/connection";
import type { LogFields } from "../../system/logger";

export interface RenewalThreadData {
  readonly settings: Settings;
  readonly connection: Connection;
  /** Whether the worker signs the roster with its process, as in local development. */
  readonly namesProcess: boolean;
  /** The thread reads this in batches and never waits on it, so an order wakes nobody. */
  readonly orders: MessagePort;
}

/** Any order also shows that the main thread is not blocked. */
export type Order =
  | readonly [
      kind: "keep",
      ticket: number,
      queue: string,
      id: string,
      popReceipt: string,
      hideSeconds: number,
      renewAt: number,
    ]
  | readonly [kind: "stop", ticket: number]
  /** Follows a `stop` that may have come too late to prevent a renewal. */
  | readonly [kind: "report", ticket: number]
  | readonly [kind: "leasesRenewed", workerId: string, renewedAt: number]
  | readonly [kind: "leasesReleased", workerId: string]
  | readonly [kind: "alive"];

export type Report =
  | { readonly kind: "receipt"; readonly ticket: number; readonly popReceipt: string | undefined }
  | { readonly kind: "warning"; readonly message: string; readonly fields: LogFields };

/** Milliseconds on a monotonic clock that all threads of the process share. */
export function processTime(): number {
  const [seconds, nanoseconds] = process.hrtime();
  return seconds * 1000 + nanoseconds / 1e6;
}
