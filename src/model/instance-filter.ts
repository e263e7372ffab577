import type { Tags } from "../api/tags";
import type { RuntimeStatus } from "./instance-record";

/** Time bounds are inclusive. */
export interface InstanceFilter {
  readonly name?: string;
  readonly version?: string;
  readonly noVersion?: boolean;
  readonly runtimeStatus?: readonly RuntimeStatus[];
  readonly instanceIdPrefix?: string;
  readonly createdFrom?: number;
  readonly createdTo?: number;
  readonly completedFrom?: number;
  readonly completedTo?: number;
  readonly tags?: Tags;
  readonly onHold?: boolean;
  readonly errorContains?: string;
}
