import type { Tags } from "../../api/tags";
import type { RuntimeStatus } from "../../model/instance-record";

/** `GET /instances/{id}`, and an item of `GET /instances` */
export interface InstanceJson {
  readonly name: string;
  readonly instanceId: string;
  readonly runtimeStatus: RuntimeStatus;
  readonly input: unknown;
  readonly customStatus: unknown;
  readonly output: unknown;
  readonly createdTime: string;
  readonly lastUpdatedTime: string;
  readonly version?: string;
  readonly tags?: Tags;
  readonly waitingFor?: readonly string[];
  /** With `showDetails`. */
  readonly details?: InstanceDetailsJson;
  /** With `showDetails`, of one failed instance. */
  readonly failureDetails?: unknown;
  /** With `showHistory`. */
  readonly historyEvents?: readonly unknown[];
}

/** Times are epoch milliseconds. */
export interface InstanceDetailsJson {
  readonly runId: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly completedAt?: number;
  readonly startAt?: number;
  readonly timeoutMs?: number;
  readonly parentInstanceId?: string;
  /** The start of the first line of a failed run's error. */
  readonly error?: string;
  /** The first of `waitingFor` is a wait that the code did not ask for. */
  readonly onHold?: true;
  /** Only in a list: its purge is under way, or was cut short. */
  readonly isHalfPurged?: true;
}

/** An item of `GET /versions`. Add up the pages by version and by name, ignoring its case. */
export interface VersionCountJson {
  readonly name: string;
  readonly version: string | null;
  readonly unfinished: number;
  readonly failed: number;
}
