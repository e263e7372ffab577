import { isFinal, type RuntimeStatus } from "./instance-record";

// A hold is a wait that the instance's code did not ask for. It leads `waitingFor` in the Instances row.

/** How the text of each kind of hold begins. */
export const HOLDS = { worker: "a worker ", repair: "a repair: " } as const;

export function isHold(wait: string): boolean {
  return wait.startsWith(HOLDS.worker) || wait.startsWith(HOLDS.repair);
}

export function isOnHold(status: RuntimeStatus, waitingFor: readonly string[]): boolean {
  return !isFinal(status) && waitingFor.some(isHold);
}
