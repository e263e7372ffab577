import type { EntityId } from "./entity-id";
import type { TaskFailedError } from "./errors";
import type { OrchestrationRuntimeStatus } from "./runtime-status";

declare const outputType: unique symbol;

/** A plain string, which reminds the compiler of what the instance returns. */
export type InstanceId<Output = unknown> = string & { readonly [outputType]?: Output };

/** A value that is missing, or was not asked for, is null. */
export interface DurableOrchestrationStatus {
  readonly name: string;
  readonly version?: string;
  readonly instanceId: string;
  readonly createdTime: Date;
  readonly lastUpdatedTime: Date;
  readonly input: unknown;
  /** The result, the text of the failure, or the reason for terminating. */
  readonly output: unknown;
  readonly runtimeStatus: OrchestrationRuntimeStatus;
  readonly customStatus?: unknown;
  /** What keeps the instance from going on, in words. Absent when nothing does. */
  readonly waitingFor?: readonly string[];
  /** Present with `showHistory`, once the instance has started. */
  readonly history?: unknown[];
}

export interface StartOrGetResult<Output = unknown> {
  readonly instanceId: InstanceId<Output>;
  /** True for the one caller whose request started the instance. */
  readonly created: boolean;
}

export interface PurgeHistoryResult {
  readonly instancesDeleted: number;
}

/** Links to the management API that each open one action on one run. The caller fills in `{eventName}` and `{text}`. */
export interface HttpManagementPayload {
  readonly id: string;
  readonly statusQueryGetUri: string;
  readonly sendEventPostUri: string;
  readonly terminatePostUri: string;
  readonly rewindPostUri: string;
  readonly purgeHistoryDeleteUri: string;
  readonly restartPostUri?: string;
  readonly suspendPostUri: string;
  readonly resumePostUri: string;
}

/** A page may be short or empty and still continue. */
export interface ResultPage<Item> {
  readonly items: Item[];
  /** Undefined on the last page. */
  readonly continuationToken: string | undefined;
}

export interface EntitySummary<State = unknown> {
  readonly entityId: EntityId;
  readonly lastOperationTime: Date;
  /** Undefined without `fetchState`. */
  readonly state: State | undefined;
  /** The orchestration instance that holds the entity's lock. */
  readonly lockedBy: string | undefined;
}

/** The instance failed, was terminated, or had not finished at the timeout. `status` tells which. */
export class NoResultError extends Error {
  override readonly name = "NoResultError";
  /** What a failed orchestrator threw, with its members, as a parent would catch it. */
  declare readonly cause?: TaskFailedError;

  constructor(
    readonly status: DurableOrchestrationStatus,
    cause?: TaskFailedError,
  ) {
    const reason = typeof status.output === "string" ? `: ${status.output}` : ".";
    super(
      `Instance '${status.instanceId}' has no result. It is ${status.runtimeStatus}${reason}`,
      cause && { cause },
    );
  }
}
