import type { Payload } from "./history";
import type { EntityRun } from "./run";

// An entity as Microsoft's client reads it: the state is the instance's input, and a summary its custom status.

/** For how long an entity with no state is kept for the sake of its last failure. */
export const FAILURE_KEPT_MS = 7 * 24 * 3600_000;

export interface EntityValue {
  readonly exists: boolean;
  readonly state?: Payload;
}

export interface EntityCustomStatus {
  /** Left out when false, since Microsoft's listing looks for the word. */
  readonly entityExists?: true;
  readonly queueSize?: number;
  readonly lockedBy?: string;
  readonly lastFailure?: FailedOperation;
}

/** Its texts are short, and have no secrets. */
export interface FailedOperation {
  readonly operation: string;
  readonly at: number;
  readonly errorType: string;
  readonly errorMessage: string;
  readonly isSignal: boolean;
}

export function entityInput({ exists, state }: EntityValue): string {
  return JSON.stringify({ exists, state, sorter: {} });
}

export function readEntityInput(input: Payload): EntityValue {
  const stored = JSON.parse(input ?? "null") as { exists?: boolean; state?: string | null } | null;
  return { exists: stored?.exists ?? false, state: stored?.state ?? undefined };
}

export function queueSize({ queue, backlog }: Partial<EntityRun>): number {
  return (queue?.length ?? 0) + (backlog?.size ?? 0);
}

export function entitySummary(
  exists: boolean | undefined,
  run: Partial<EntityRun>,
  lastFailure?: FailedOperation,
): string {
  return JSON.stringify({
    entityExists: exists || undefined,
    queueSize: queueSize(run) || undefined,
    lockedBy: run.lockedBy?.instanceId,
    lastFailure,
  } satisfies EntityCustomStatus);
}

export function readEntitySummary(customStatus: Payload): EntityCustomStatus {
  return JSON.parse(customStatus ?? "{}") as EntityCustomStatus;
}
