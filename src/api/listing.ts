import type { PageOptions, TaskHubOptions } from "./client";
import type { OrchestrationRuntimeStatus } from "./runtime-status";
import type { Tags } from "./tags";

/** An instance must match every field that is set. Time bounds are inclusive. */
export interface OrchestrationFilter {
  createdTimeFrom?: Date;
  createdTimeTo?: Date;
  /** With either of these two, only finished instances match. */
  completedTimeFrom?: Date;
  completedTimeTo?: Date;
  runtimeStatus?: OrchestrationRuntimeStatus[];
  /** Ignores case. */
  name?: string;
  version?: string;
  /** Only instances that have no version or, if false, that have one. */
  noVersion?: boolean;
  instanceIdPrefix?: string;
  /** Only instances that have each of these. */
  tags?: Tags;
  /** Only instances that wait for something their code did not ask for, such as a suitable worker. False gives the others. */
  onHold?: boolean;
  /** Only failed instances whose error has this text, ignoring case. */
  errorContains?: string;
}

export interface ListInstancesOptions extends OrchestrationFilter, PageOptions, TaskHubOptions {
  /**
   * `"newest"` gives the last to start first or, with a bound on the completed time, the last to finish. It is the
   * default with such a bound, `tags`, `noVersion`, `onHold` or `errorContains`, and `"id"` is otherwise.
   */
  order?: "newest" | "id";
  /** True by default. */
  showInput?: boolean;
  /** True by default. */
  showOutput?: boolean;
}
