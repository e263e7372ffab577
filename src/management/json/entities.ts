/**
 * An item of `GET /entities[/{name}]`, which is paged and takes `keyPrefix` (with a name), `locked`, `includeStateless`,
 * `lastOperationTimeFrom`, `lastOperationTimeTo`, `fetchState`, `showDetails` and `top`.
 * Also `GET /entities/{name}/{key}?showDetails=true`, which takes `includeStateless`.
 *
 * An entity with no state is left out, or is a 404. `includeStateless=true` shows it while it is locked, has a queue,
 * or has had a failure within a week. `locked=true` implies that.
 */
export interface EntityJson {
  readonly entityId: { readonly name: string; readonly key: string };
  readonly lastOperationTime: string;
  /** In a list, with `fetchState`. */
  readonly state?: unknown;
  /** With `showDetails`. */
  readonly details?: EntityDetailsJson;
}

export interface EntityDetailsJson {
  /** False for an entity with no state. */
  readonly exists: boolean;
  /** The id of the instance that holds its lock. */
  readonly lockedBy?: string;
  readonly queuedOperations: number;
  /** Why its queue stands still, if it lacks a worker or needs a repair. */
  readonly waitingFor?: readonly string[];
  /** It stays when later operations succeed. */
  readonly lastFailure?: EntityFailureJson;
}

export interface EntityFailureJson {
  readonly operation: string;
  readonly time: string;
  readonly errorType: string;
  /** The first 500 characters. */
  readonly errorMessage: string;
  /** No caller was told of it. */
  readonly isSignal: boolean;
}
