import { promiseHooks } from "node:v8";
import { useVersionOrder, type VersionOrder } from "../../api/versions";
import type { Scheduler } from "../scheduler";
import type { TaskNode } from "../tasks/task-node";
import type { CleanUp } from "./clean-up";
import { Lineage } from "./lineage";

// Async code runs in promise jobs, among those of the engine and of other instances. While any orchestrator has its
// turn, V8's promise hooks mark each promise that it makes, and so tell whose job is running. Between turns they are
// off, which costs the rest of the process far less than `AsyncLocalStorage` would before Node 24.

const COMBINATORS = ["all", "allSettled", "any", "race"] as const;
export type Combinator = (typeof COMBINATORS)[number];
export type Combine = (members: Iterable<unknown>) => Promise<unknown>;

/** Hears what its own code does with promises. */
export interface Player {
  readonly scheduler: Scheduler;
  readonly cleanUp: CleanUp | undefined;
  awaitTask(task: TaskNode): Promise<unknown>;
  combine(name: Combinator, members: Iterable<unknown>, native: Combine): Promise<unknown>;
}

/** The execution that made a promise. */
export interface Owner {
  readonly player: Player;
  /** Whether it has its turn. */
  readonly isOpen: boolean;
  /** How many turns it has had. */
  readonly count: number;
  jobCount: number;
  /** Called when one of its promises has settled, before any code that waits for it. */
  readonly wake: () => void;
}

const OWNER = Symbol("orchestrator");
const LINEAGE = Symbol("lineage");
type Marked = Promise<unknown> & { [OWNER]?: Owner; [LINEAGE]?: Lineage };

/**
 * What the code's promises are made into. V8 tells whose `await` it is only for what is not a plain promise, and
 * that is how a wait deep in a helper is known to have lost a race.
 */
export class OwnPromise<T> extends Promise<T> {
  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- an `await` calls this, and so shows how to end it
  override then<Value = T, Other = never>(
    onResult?: ((result: T) => Value | PromiseLike<Value>) | null,
    onError?: ((error: unknown) => Other | PromiseLike<Other>) | null,
  ): Promise<Value | Other> {
    if (adopter) adopter.rejectWait = onError;
    return super.then(onResult, onError);
  }
}

let running: Owner | undefined;
/** The promise that the running job resolves with another, as by `return` or `await`. */
let adopter: Lineage | undefined;
/** The promise of the async function or callback that is running. */
let branch: Lineage | undefined;
let areHeirsCounted = true;
let outerOrder: VersionOrder;
let watchers = 0;
let stopWatching: () => void;

/** The orchestrator whose code is running, if it is an async one. */
export function runningPlayer(): Player | undefined {
  return running?.player;
}

/** Whether the running code is that of a branch which has lost a race. */
export function isLoserRunning(): boolean {
  return branch?.isWanted === false;
}

/** Undefined unless the running code made the promise. */
export function lineageOf(promise: Marked): Lineage | undefined {
  return promise[OWNER] === running ? promise[LINEAGE] : undefined;
}

/** The promises that `work` makes are nobody's. */
export function unmarked(work: () => void): void {
  const owner = running;
  running = undefined;
  try {
    work();
  } finally {
    running = owner;
  }
}

export function runAs(owner: Owner, work: () => void): void {
  enter(owner);
  try {
    work();
  } finally {
    leave();
  }
}

function enter(owner: Owner): void {
  running = owner;
  outerOrder = useVersionOrder(owner.player.scheduler.versionOrder);
}

function leave(): void {
  if (running) useVersionOrder(outerOrder);
  running = adopter = branch = undefined;
}

/** The hooks are on until each call has had its `unwatch`. */
export function watch(): void {
  if (watchers++ > 0) return;
  const stopHooks = promiseHooks.createHook({ init: mark, before: beginJob, after: leave }) as () => void;
  const restoreCombinators = COMBINATORS.map(intercept);
  stopWatching = () => {
    stopHooks();
    for (const restore of restoreCombinators) restore();
  };
}

export function unwatch(): void {
  if (--watchers === 0) stopWatching();
}

function mark(promise: Marked, parent: Marked | undefined): void {
  const owner = running;
  if (!owner) return;
  running = undefined;
  try {
    if (promise.constructor === Promise) Object.setPrototypeOf(promise, OwnPromise.prototype);
    promise[OWNER] = owner;
    const isParentOwn = parent?.[OWNER] === owner;
    const source = isParentOwn && areHeirsCounted ? parent[LINEAGE] : parent && Lineage.UNKNOWN;
    const lineage = (promise[LINEAGE] = new Lineage(owner.count, source));
    if (parent) adopter?.follow([lineage]);
    if (parent && !isParentOwn) whenSettled(parent, owner.wake);
    whenSettled(promise, () => {
      lineage.settle();
      owner.wake();
    });
  } catch {
    // The stack is full, or a subclass of Promise refuses `then`. Node ends the process if a hook throws.
  } finally {
    running = owner;
  }
}

/** This comes before the code's own callbacks. It also keeps a branch that rejects unawaited from ending the process. */
function whenSettled(promise: Promise<unknown>, settled: () => void): void {
  void Promise.prototype.then.call(promise, settled, settled);
}

function beginJob({ [OWNER]: owner, [LINEAGE]: lineage }: Marked): void {
  if (!owner) return;
  owner.jobCount++;
  enter(owner);
  branch = lineage?.branch;
  adopter = lineage?.beginJob();
  if (adopter) owner.player.cleanUp?.noteWait(adopter);
}

/** Nothing else shows that a wait has lost a race. For all other code, the function stays what it was. */
function intercept(name: Combinator): () => void {
  const native = Reflect.get(Promise, name) as Combine;
  // The combined promise is the members' heir, in place of those that this makes on the way.
  const combine: Combine = (members) => {
    areHeirsCounted = false;
    const combined = native.call(OwnPromise, members);
    areHeirsCounted = true;
    return combined;
  };
  Reflect.set(Promise, name, function (this: unknown, members: Iterable<unknown>) {
    if (!running?.isOpen || this !== Promise || !(Symbol.iterator in Object(members)))
      return native.call(this, members);
    return running.player.combine(name, members, combine);
  });
  return () => Reflect.set(Promise, name, native);
}
