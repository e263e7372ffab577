import type { Failure, Payload } from "../model/history";
import { activityWaiterId, type Limit, limitInstanceId, type Limits, type Waiter } from "../model/limits";
import type { Outbound, Stamp } from "../model/messages";
import type { Permit, WorkItem } from "../model/work-item";
import { describeFailure } from "../replay/failures";

// What is said to a limit, by runs, by other limits and by the workers of activities.

export type Asker = Omit<Waiter, "next">;

/** Gives the failure if a key does not work on the input. */
export function limitsOn(
  limits: Limits | undefined,
  { name, input }: Pick<WorkItem, "name"> & { readonly input?: Payload },
): readonly Limit[] | Failure | undefined {
  try {
    return limits?.on(name, input);
  } catch (error) {
    return describeFailure(error);
  }
}

export function asAsker(item: WorkItem): Asker {
  return { id: activityWaiterId(item), instanceId: item.instanceId, runId: item.runId, item, permits: [] };
}

/** Asks the first of `limits`, which passes the waiter on to the next. */
export function ask(
  asker: Asker,
  [limit, ...next]: readonly Limit[],
  stampFor: (to: string) => Stamp,
): Outbound[] {
  if (!limit) return [];
  const to = limitInstanceId(limit);
  return [{ to, message: { kind: "ask", stamp: stampFor(to), limit, waiter: { ...asker, next } } }];
}

/** Tells each of the limits, since the waiter may be at any. */
export function withdraw(
  waiterId: string,
  limits: readonly Limit[],
  stampFor: (to: string) => Stamp,
): Outbound[] {
  return limits
    .map(limitInstanceId)
    .map((to) => ({ to, message: { kind: "withdraw", stamp: stampFor(to), waiterId } }));
}

/** Safe to repeat, as no serial is given out twice. */
export function giveBack(permits: readonly Permit[], usedAt?: number): Outbound[] {
  return permits.map(({ from: to, serial }) => ({ to, message: { kind: "giveBack", serial, usedAt } }));
}
