import { TimeoutError } from "../step/failures";
import type { Clock } from "../system/clock";

/** Fails with a `TimeoutError` if `work` takes longer. The work itself cannot be stopped. */
export function within<Result>(
  clock: Clock,
  timeoutMs: number,
  what: string,
  work: Promise<Result>,
): Promise<Result> {
  if (timeoutMs === Infinity) return work;
  return new Promise((resolve, reject) => {
    const cancel = clock.after(timeoutMs, () => reject(new TimeoutError(what, timeoutMs)));
    work.then(resolve, reject).finally(cancel);
  });
}
