export type BulkActionName = "cancel" | "terminate" | "rewind" | "purge";

/** `GET /bulk/{action}`. One page of the count: add them up until there is no continuation token. */
export interface BulkCountJson {
  readonly count: number;
}

/** The body of `POST /bulk/{action}`, in place of a filter. */
export interface BulkSelectionJson {
  /** At most 100. With a `runId`, any other run that has the id is skipped. */
  readonly instances: readonly { readonly instanceId: string; readonly runId?: string }[];
}

/** `POST /bulk/{action}`. One batch: send the same request with its continuation token for the next. */
export interface BulkBatchJson {
  readonly done: number;
  /** Those that are gone or replaced, or in a status to which the action does not apply. */
  readonly skipped: number;
  readonly failed: readonly { readonly instanceId: string; readonly message: string }[];
  /** Why the action gave up before its end. There is then no continuation token. */
  readonly stopped?: string;
}
