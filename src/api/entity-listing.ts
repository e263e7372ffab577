import type { PageOptions, TaskHubOptions } from "./client";
import type { EntityId } from "./entity-id";

export interface ListEntitiesOptions extends PageOptions, TaskHubOptions {
  name?: string;
  lastOperationTimeFrom?: Date;
  lastOperationTimeTo?: Date;
  /** False by default. */
  fetchState?: boolean;
}

export interface EntitySummary<State = unknown> {
  readonly entityId: EntityId;
  readonly lastOperationTime: Date;
  /** Undefined without `fetchState`. */
  readonly state: State | undefined;
  /** The orchestration instance that holds the entity's lock. */
  readonly lockedBy: string | undefined;
}
