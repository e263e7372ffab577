import type { DriverHost } from "../driver";
import { TaskNode } from "../tasks/task-node";
import type { Await, Awaits } from "./awaits";
import type { CleanUp } from "./clean-up";
import { type Combinator, type Combine, lineageOf, OwnPromise, unmarked } from "./promise-hooks";
import type { Turns } from "./turns";

export interface TaskPromise {
  readonly promise: Promise<unknown>;
  readonly wait?: Await;
}

interface AsyncCode {
  readonly turns: Turns;
  readonly awaits: Awaits;
  readonly host: DriverHost;
  /** Present if the combinator is part of one. */
  readonly cleanUp: CleanUp | undefined;
  readonly await: (task: TaskNode) => TaskPromise;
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
  const { host, turns, cleanUp } = code;
  const { spinGuard, tracker } = host.scheduler;
  const given = Array.from(members);
  const hasTasks = given.some((member) => member instanceof TaskNode);
  // As for a task, or a member that has settled would keep failed code going.
  if (hasTasks && tracker.fault) return new Promise(() => {});
  const awaited = given.map((member): TaskPromise =>
    member instanceof TaskNode ? code.await(member) : { promise: OwnPromise.resolve(member) },
  );
  const promises = awaited.map(({ promise }) => promise);
  const combined = native(promises);
  const lineage = lineageOf(combined);
  lineage?.follow(promises.flatMap((promise) => lineageOf(promise) ?? []));
  const others = awaited.flatMap(({ promise, wait }) => (wait ? [] : [promise]));
  watchForStrays(code, others, lineage?.followsTask === true);

  const firstTurn = turns.count;
  const letGo = (error?: unknown): void => {
    // These would pass for something durable that the code waits for.
    for (const { wait } of awaited) wait?.end();
    if (hasTasks && turns.count === firstTurn) spinGuard.noteInstantRace(given.length);
    // A cancellation has no losers: each member is to get its error, and clean up.
    if (!lineage || (host.cancellation && !cleanUp)) return;
    if (name === "all" || host.cancellation?.isCauseOf(error)) cleanUp?.keepBranchesOf(lineage);
    code.awaits.noteLosers(lineage.letGo());
  };
  unmarked(() => void combined.then(() => letGo(), letGo));
  const hidesErrors = name === "allSettled" || name === "any";
  return hidesErrors && !cleanUp ? passingCancellationOn(host, name, combined, promises) : combined;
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

/**
 * These two turn errors into values, and the code would go on as though its tasks had merely failed. So they throw
 * the cancellation or, if no member did, what a member threw in its place.
 */
function passingCancellationOn(
  host: DriverHost,
  name: "allSettled" | "any",
  combined: Promise<unknown>,
  members: readonly Promise<unknown>[],
): Promise<unknown> {
  const errors: unknown[] = [];
  const note = (error: unknown): void => {
    if (host.cancellation) errors.push(error);
  };
  unmarked(() => members.forEach((member) => void member.catch(note)));
  const check = (): void => {
    const { cancellation } = host;
    if (errors.some((error) => cancellation?.isCauseOf(error))) throw cancellation?.error;
    if (errors.length > 0) throw errors[0];
  };
  if (name === "any") {
    return combined.catch((error: unknown) => {
      check();
      throw error;
    });
  }
  return combined.then((outcomes) => {
    check();
    return outcomes;
  });
}
