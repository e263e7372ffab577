import type { DriverHost } from "../driver";
import { TaskNode } from "../tasks/task-node";
import { Await, type Awaits } from "./awaits";
import { Combination, sourceOf } from "./listeners";
import { type Combinator, type Combine, type Turns, unmarked } from "./turns";

interface AsyncCode {
  readonly awaits: Awaits;
  readonly turns: Turns;
  readonly host: DriverHost;
  /** Fails the execution for awaiting something that is not durable. */
  readonly strayed: () => void;
}

/** `Promise.all`, `allSettled`, `any` or `race` in an orchestrator: the native one, which also lets its losers go. */
export function combine(
  code: AsyncCode,
  name: Combinator,
  members: Iterable<unknown>,
  native: Combine,
): Promise<unknown> {
  const ofTasks: Promise<unknown>[] = [];
  const others: Promise<unknown>[] = [];
  const promises = Array.from(members, (member) => {
    const promise =
      member instanceof TaskNode ? code.turns.player.awaitTask(member) : Promise.resolve(member);
    (member instanceof TaskNode ? ofTasks : others).push(promise);
    return promise;
  });
  const sources = promises.flatMap((promise) => sourceOf(promise) ?? []);
  watchForStrays(code, others, sources.length > 0);

  const combination = new Combination(sources);
  const settle = (): void => {
    combination.settle();
    // No other code can reach these, so they no longer show that the code waits for something durable.
    for (const wait of ofTasks.map(sourceOf)) if (wait instanceof Await) code.awaits.close(wait);
  };
  const combined = native(promises);
  combined.then(settle, settle);
  const result =
    name === "allSettled" || name === "any" ? passingCancellationOn(code.host, name, combined) : combined;
  combination.settles(result);
  return result;
}

/**
 * A member that settles between turns runs none of the code, and would show only in a replay. It is a fault if another
 * member is durable. If none is, the combinator may be a library's own, which the orchestrator does not wait for.
 */
function watchForStrays(
  { turns, strayed }: AsyncCode,
  members: readonly Promise<unknown>[],
  hasTasks: boolean,
): void {
  const firstTurn = turns.count;
  let isDurable = hasTasks;
  let hasStray = false;
  const settled = (): void => {
    if (turns.isOpen) isDurable ||= turns.count > firstTurn;
    else hasStray = true;
    if (isDurable && hasStray) strayed();
  };
  unmarked(() => members.forEach((member) => void member.then(settled, settled)));
}

/** These two turn errors into values, and the code would go on as though its tasks had merely failed. */
function passingCancellationOn(
  host: DriverHost,
  name: "allSettled" | "any",
  combined: Promise<unknown>,
): Promise<unknown> {
  const isCleanUp = host.cancellation !== undefined;
  const check = (errors: readonly unknown[]): void => {
    const { cancellation } = host;
    if (!isCleanUp && errors.some((error) => cancellation?.isCauseOf(error))) throw cancellation?.error;
  };
  if (name === "any") {
    return combined.catch((error: AggregateError) => {
      check(error.errors);
      throw error;
    });
  }
  return combined.then((outcomes) => {
    check((outcomes as Partial<PromiseRejectedResult>[]).map(({ reason }) => reason as unknown));
    return outcomes;
  });
}
