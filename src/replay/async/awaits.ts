import { type Link, LinkedList } from "../linked-list";
import type { Scheduler } from "../scheduler";
import { failuresWithin, type TaskNode, type Watcher } from "../tasks/task-node";

/** One wait of async code for one task. */
export class Await implements Watcher {
  /** How many ends the chain of promises from it has that have not lost a race. */
  listeners = 1;
  /** A combinator has its promise, which no other code can reach. */
  isPrivate = false;
  hasInterest = false;
  isAnswered = false;
  /** Its place among the awaits that have yet to begin. */
  asked: Link<Await> | undefined;
  ready: Link<Await> | undefined;

  constructor(
    readonly task: TaskNode,
    readonly promise: { resolve(value: unknown): void; reject(error: unknown): void },
    private readonly onSettled: (wait: Await) => void,
  ) {}

  memberSettled(): void {
    this.onSettled(this);
  }

  hearAsNewestGroup(): void {}
}

/** What async code waits for. Each await is asked, then begun, then ready, and then answered or withdrawn. */
export class Awaits {
  /** How many there have been. */
  count = 0;
  /** Those that are neither answered nor withdrawn. */
  readonly open = new Set<Await>();
  readonly #asked = new LinkedList<Await>();
  readonly #ready = new LinkedList<Await>();
  /** The promises that follow from an await by `then`, and whether anything follows from each in turn. */
  readonly #chains = new WeakMap<object, { readonly wait: Await; hasHeir: boolean }>();

  constructor(private readonly scheduler: Scheduler) {}

  get nextReady(): Await | undefined {
    return this.#ready.first?.value;
  }

  /** A wait for an event stands back for whatever is ready, which may win a race against it. */
  get nextToBegin(): Await | undefined {
    const wait = this.#asked.first?.value;
    return wait?.task.hasEventWaits && this.#ready.size > 0 ? undefined : wait;
  }

  get hasListeners(): boolean {
    for (const { listeners } of this.open) if (listeners > 0) return true;
    return false;
  }

  add(task: TaskNode, isPrivate: boolean): Promise<unknown> {
    let wait!: Await;
    const promise = new Promise((resolve, reject) => {
      wait = new Await(task, { resolve, reject }, this.#makeReady);
    });
    wait.isPrivate = isPrivate;
    this.count++;
    this.#chains.set(promise, { wait, hasHeir: false });
    this.#ask(wait);
    return promise;
  }

  begin(wait: Await): void {
    const { task } = wait;
    if (wait.asked) this.#asked.remove(wait.asked);
    wait.asked = undefined;
    if (this.open.has(wait)) {
      if (task.state !== "pending") return this.#makeReady(wait);
      task.watch(wait);
      this.#setInterest(wait, true);
    }
    if (task.state === "pending") this.scheduler.agenda.run(() => task.start(this.scheduler));
  }

  /** Takes it off all lists but that of the asked: a task that loses a race at once still begins. */
  close(wait: Await): void {
    this.open.delete(wait);
    if (wait.ready) this.#ready.remove(wait.ready);
    wait.ready = undefined;
    wait.task.unwatch(wait);
    this.#setInterest(wait, false);
  }

  closeAll(): void {
    for (const wait of this.open) this.close(wait);
  }

  /** For a rewind: starts the failed tasks within it again. */
  retry(wait: Await): void {
    this.close(wait);
    for (const failed of failuresWithin(wait.task)) failed.reset();
    this.#ask(wait);
  }

  subscribed(promise: object, derived: object): void {
    const link = this.#chains.get(promise);
    if (!link || link.wait.isAnswered) return;
    const { wait, hasHeir } = link;
    this.#chains.set(derived, { wait, hasHeir: false });
    link.hasHeir = true;
    if (hasHeir && wait.listeners++ === 0 && !this.open.has(wait)) this.#ask(wait);
  }

  /** A combinator has settled without `promise`. A wait for an event then takes none, until it is awaited again. */
  lost(promise: object): void {
    const wait = this.#chains.get(promise)?.wait;
    if (!wait || wait.isAnswered || --wait.listeners > 0) return;
    if (wait.isPrivate || wait.task.hasEventWaits) this.close(wait);
  }

  #ask(wait: Await): void {
    this.open.add(wait);
    wait.asked ??= this.#asked.append(wait);
  }

  readonly #makeReady = (wait: Await): void => {
    if (this.open.has(wait)) wait.ready ??= this.#ready.append(wait);
  };

  #setInterest(wait: Await, hasInterest: boolean): void {
    if (wait.hasInterest === hasInterest) return;
    wait.hasInterest = hasInterest;
    wait.task.setAwaited(hasInterest, this.scheduler);
  }
}
