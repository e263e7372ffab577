import type { OrchestrationFilter } from "./listing";

/** Cancel and terminate apply to unfinished runs, rewind to failed ones, and purge to finished ones. */
export type BulkAction = "cancel" | "terminate" | "rewind" | "purge";

/** With a `runId`, any other run that has the id is skipped. */
export interface SelectedInstance {
  readonly instanceId: string;
  readonly runId?: string;
}

/** A filter must have a condition, and no empty value. Only `"all"` means every instance. */
export type BulkTarget = OrchestrationFilter | readonly (string | SelectedInstance)[] | "all";

export interface Bulk {
  /** Counts the runs in `target` to which `action` applies. Nothing changes until the plan is run. */
  plan(action: BulkAction, target: BulkTarget, options?: BulkPlanOptions): Promise<BulkPlan>;
}

export interface BulkPlanOptions {
  /** Rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Told the count so far. */
  onProgress?: (count: number) => void;
}

export interface BulkPlan {
  readonly count: number;
  /**
   * Leaves out the runs that have started or ended since the count. Resolves even if some fail, so read the report.
   * Run it again to carry on after a stop.
   */
  run(options?: BulkRunOptions): Promise<BulkReport>;
}

export interface BulkRunOptions {
  /** Not for a purge. */
  reason?: string;
  /** For terminate: also their sub-orchestrations. */
  recursive?: boolean;
  /** For rewind: even if that forgets what a run did after its failure. */
  force?: boolean;
  /** Begins no more, and resolves once those under way have ended. */
  signal?: AbortSignal;
  /** Told after each run. */
  onProgress?: (progress: BulkProgress) => void;
}

export interface BulkProgress {
  /** The runs that are purged, or whose request is stored for a worker. */
  readonly done: number;
  /** Those that are gone or replaced, later than the count, or in a status to which the action does not apply. */
  readonly skipped: number;
  /** Of the skipped, the sub-orchestrations that a rewind of their failed parent is to rewind. */
  readonly leftToParents: number;
  readonly failed: number;
}

export interface BulkFailure {
  readonly instanceId: string;
  readonly message: string;
}

export interface BulkReport extends BulkProgress {
  /** The first 1,000. */
  readonly failures: readonly BulkFailure[];
  /** Why it gave up before its end: it was aborted, or storage is failing. */
  readonly stopped?: string;
}
