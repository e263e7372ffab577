import type { EventBacklog } from "./event-backlog";
import type { EntityAddress } from "./entity-protocol";
import type { Arrival, Checked, Failure, Payload, SideRow } from "./history";
import type { IdRanges } from "./id-ranges";
import { type Admission, describeLimit } from "./limits";
import type { StreamState } from "./progress";
import type { AnyRun } from "./run";

export interface OrchestrationRun extends AnyRun {
  readonly kind: "orchestration";
  /** Present until the execution's first episode. */
  readonly opening?: Opening;
  /** The waiting events that were too many for the opening. */
  readonly eventBacklog?: EventBacklog;
  /** Tasks that went down with their worker and have not been dispatched again. */
  readonly lost?: IdRanges;
  /** Entity locks asked for and not yet released. */
  readonly lock?: { readonly id: string; readonly entities: readonly EntityAddress[] };
  /** What its cancellation came from, once that is recorded. Another would only interrupt the clean-up. */
  readonly cancelledBy?: "request" | "deadline";
  /** Present from when it first asks its own limits for permits until it ends. */
  readonly admission?: Admission;
  /** By the name of each limit's line, how many of its activities stand there. Only for the status. */
  readonly inLine?: Readonly<Record<string, number>>;
  /** Present once the run has emitted anything. */
  readonly stream?: StreamState;
  /** The replies to updates and callbacks that the next commit will move to side rows. */
  readonly replies?: readonly SideRow[];
  /** Why this history must not be loaded or run. */
  readonly poisoned?: Failure;
}

export interface Opening {
  readonly input?: Payload;
  /** Never stored: the input is judged in the step in which the execution begins. */
  readonly checked?: Checked;
  /** Events and updates carried over by `continueAsNew`, or raised before a delayed start, or what stands for them. */
  readonly arrivals: readonly Arrival[];
  readonly notBefore?: number;
}

export function waitsForPermit(run: OrchestrationRun | undefined): boolean {
  return run?.admission?.state === "waiting";
}

/** What the run waits for, with its limits' lines in front. */
export function withPermitWaits({ admission, inLine, waitingFor, end }: OrchestrationRun): readonly string[] {
  if (admission?.state === "waiting" && admission.waiterId === undefined) return ["resume"];
  if (admission?.state === "waiting")
    return admission.limits.map((limit) => `a permit of ${describeLimit(limit)}`);
  if (!inLine || end) return waitingFor;
  const lines = Object.entries(inLine).flatMap(([line, count]) =>
    count > 0 ? `${count === 1 ? "a permit" : `${count} permits`} of ${line}` : [],
  );
  return [...lines, ...waitingFor];
}
