import type { Scheduler } from "../scheduler";
import { CONSTRAINT_VIOLATION } from "../tasks/task-node";

/** The functions of an orchestrator that the engine calls while its main code is at rest. */
export type Aside = "an update's handler" | "an update's validate" | "the condition of df.until";

const HOW_TO_WAIT =
  "Have it note what is wanted in a variable, and let the main code wait for that with df.until.";

export function runAside<Result>(scheduler: Scheduler, aside: Aside, code: () => Result): Result {
  const outer = scheduler.aside;
  scheduler.aside = aside;
  try {
    const result = code();
    if (!wouldWait(result)) return result;
    // Left unhandled, its rejection would end the process.
    if (result instanceof Promise) result.catch(() => {});
    throw mustNotWait(aside);
  } finally {
    scheduler.aside = outer;
  }
}

/** For what goes into the history. A rewind runs a handler again in another place, so not even that may. */
export function checkMayAct({ aside }: Scheduler, deed: string): void {
  if (aside) throw new Error(`${CONSTRAINT_VIOLATION}: ${aside} cannot ${deed}. ${HOW_TO_WAIT}`);
}

export function mustNotWait(aside: Aside): TypeError {
  return new TypeError(
    `${CONSTRAINT_VIOLATION}: ${aside} must be a plain function, not async or a generator. ${HOW_TO_WAIT}`,
  );
}

function wouldWait(result: unknown): boolean {
  const { then, next } = Object(result) as { then?: unknown; next?: unknown };
  return typeof then === "function" || typeof next === "function";
}
