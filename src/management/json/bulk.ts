export type BulkActionName = "cancel" | "terminate" | "rewind" | "purge";

/**
 * `GET /bulk/{action}`, with the filters of `GET /instances`, or `all=true` for none. An empty value is refused. One
 * page of the count: add them up until there is no continuation token.
 */
export interface BulkCountJson {
  readonly count: number;
  /** When the count began. Give it to each `POST` as `asOf`, which leaves out what has started or ended since. */
  readonly asOf: string;
}

/** The body of `POST /bulk/{action}`, in place of a filter. */
export interface BulkSelectionJson {
  /** At most 100. With a `runId`, any other run that has the id is skipped. */
  readonly instances: readonly { readonly instanceId: string; readonly runId?: string }[];
}

/**
 * `POST /bulk/{action}`, with the count's parameters and `asOf`. All but a purge take `reason`, terminate takes
 * `recursive`, and rewind `force`. One batch: send the same request with its continuation token for the next.
 * With `most`, what is left of the count, it stops before it would act on more.
 */
export interface BulkBatchJson {
  readonly done: number;
  /** Those that are gone or replaced, later than `asOf`, or in a status to which the action does not apply. */
  readonly skipped: number;
  /** Of the skipped, the sub-orchestrations that a rewind of their failed parent is to rewind. Absent if none. */
  readonly leftToParents?: number;
  readonly failed: readonly { readonly instanceId: string; readonly message: string }[];
  /** Why the action gave up before its end. There is then no continuation token. */
  readonly stopped?: string;
}
