import type { PageOptions, TaskHubOptions } from "./client";
import type { EntityId } from "./entity-id";

export interface ListEntitiesOptions extends PageOptions, TaskHubOptions {
  name?: string;
  /** Needs `name`. Keys do not ignore case. */
  keyPrefix?: string;
  /** Only those that are locked, with or without a state, or only those that are not. */
  locked?: boolean;
  /** Also those with no state that are locked, have a queue, or have had a failure within a week. */
  includeStateless?: boolean;
  lastOperationTimeFrom?: Date;
  lastOperationTimeTo?: Date;
  /** False by default. */
  fetchState?: boolean;
}

export interface EntitySummary<State = unknown> {
  readonly entityId: EntityId;
  readonly lastOperationTime: Date;
  /** False if it has no state. */
  readonly entityExists: boolean;
  /** Undefined without `fetchState`. */
  readonly state: State | undefined;
  /** The orchestration instance that holds the entity's lock. */
  readonly lockedBy: string | undefined;
  readonly queuedOperations: number;
  /** It stays when later operations succeed. */
  readonly lastFailure: EntityFailure | undefined;
}

/** An operation that threw or timed out, that the entity lacks, or whose input its schema refused. */
export interface EntityFailure {
  readonly operation: string;
  readonly time: Date;
  readonly errorType: string;
  /** The first 500 characters, without the keys and passwords that can be recognised. */
  readonly errorMessage: string;
  /** No caller was told of it. */
  readonly isSignal: boolean;
}
