import { promiseHooks } from "node:v8";
import { useVersionOrder, type VersionOrder } from "../../api/versions";
import type { Scheduler } from "../scheduler";
import type { TaskNode } from "../tasks/task-node";
import { noteHeir } from "./listeners";

// Async code runs in promise jobs, among those of the engine and of other instances. While any orchestrator has its
// turn, V8's promise hooks mark each promise that it makes, and so tell whose job is running. Between turns they are
// off, so that the rest of the process pays nothing, as it would for `AsyncLocalStorage` before Node 24.

const COMBINATORS = ["all", "allSettled", "any", "race"] as const;
export type Combinator = (typeof COMBINATORS)[number];
export type Combine = (members: Iterable<unknown>) => Promise<unknown>;

/** Hears what its own code does with promises. */
export interface Player {
  readonly scheduler: Scheduler;
  awaitTask(task: TaskNode): Promise<unknown>;
  combine(name: Combinator, members: Iterable<unknown>, native: Combine): Promise<unknown>;
}

const OWNER = Symbol("orchestrator");
type Marked = Promise<unknown> & { [OWNER]?: Turns };

let running: Turns | undefined;
let outerOrder: VersionOrder;
let watchers = 0;
let stopWatching: () => void;
const collected = new FinalizationRegistry(unwatch);

/** The orchestrator whose code is running, if it is an async one. */
export function runningPlayer(): Player | undefined {
  return running?.player;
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

/** The times at which one execution's code may run. */
export class Turns {
  /** How many have begun. */
  count = 0;
  isOpen = false;
  hasRunAJob = false;
  #isWatchedForGood = false;

  constructor(readonly player: Player) {}

  /** Runs `work` as the code's own. The turn must then be closed or finished. */
  open(work: () => void): void {
    watch();
    this.count++;
    this.isOpen = true;
    enter(this);
    try {
      work();
    } finally {
      leave();
    }
  }

  close(): void {
    this.isOpen = false;
    unwatch();
  }

  /** Jobs run in order, so the code can go no further once a whole round has had none of its own. No I/O gets in. */
  async finish(): Promise<void> {
    do {
      this.hasRunAJob = false;
      await Promise.resolve();
    } while (this.hasRunAJob);
    this.close();
  }

  /** For code that may wake up by itself, and must then be known for what it is. Lasts while it has any promise. */
  watchForGood(): void {
    if (this.#isWatchedForGood) return;
    this.#isWatchedForGood = true;
    watch();
    collected.register(this, undefined);
  }
}

function enter(owner: Turns): void {
  running = owner;
  outerOrder = useVersionOrder(owner.player.scheduler.versionOrder);
}

function leave(): void {
  if (running) useVersionOrder(outerOrder);
  running = undefined;
}

function watch(): void {
  if (watchers++ > 0) return;
  const stopHooks = promiseHooks.createHook({ init: mark, before: beginJob, after: leave }) as () => void;
  const restoreCombinators = COMBINATORS.map(intercept);
  stopWatching = () => {
    stopHooks();
    for (const restore of restoreCombinators) restore();
  };
}

function unwatch(): void {
  if (--watchers === 0) stopWatching();
}

function mark(promise: Marked, parent: Promise<unknown> | undefined): void {
  const owner = running;
  if (!owner) return;
  promise[OWNER] = owner;
  // A branch may reject long before it is awaited, which Node would take for unhandled, and end the process.
  if (promise.constructor === Promise) unmarked(() => void promise.catch(() => {}));
  if (parent) noteHeir(parent, promise);
}

function beginJob({ [OWNER]: owner }: Marked): void {
  if (!owner) return;
  owner.hasRunAJob = true;
  enter(owner);
}

/** Nothing else shows that a wait has lost a race. For all other code, the function stays what it was. */
function intercept(name: Combinator): () => void {
  const native = Reflect.get(Promise, name) as Combine;
  Reflect.set(Promise, name, function (this: unknown, members: Iterable<unknown>) {
    if (!running?.isOpen || this !== Promise || !(Symbol.iterator in Object(members)))
      return native.call(this, members);
    return running.player.combine(name, members, (list) => native.call(this, list));
  });
  return () => Reflect.set(Promise, name, native);
}
