import { type Link, LinkedList } from "../linked-list";
import type { Scheduler } from "../scheduler";
import { failuresWithin, type TaskNode, type Watcher } from "../tasks/task-node";
import { Lineage } from "./lineage";

/** One wait of async code for one task. */
export class Await implements Watcher {
  hasInterest = false;
  /** Its place among the awaits that have yet to begin. */
  asked: Link<Await> | undefined;
  ready: Link<Await> | undefined;
  /** What it gets in place of its task's outcome. */
  cancellation: Error | undefined;
  #lineage: Lineage | undefined;

  constructor(
    readonly task: TaskNode,
    readonly promise: { resolve(value: unknown): void; reject(error: unknown): void },
    private readonly awaits: Awaits,
  ) {}

  get isWanted(): boolean {
    return this.#lineage?.isWanted !== false;
  }

  /** An event wait rests while its promise is not wanted. Other tasks stay awaited, since a callback must still run. */
  attach(lineage: Lineage): void {
    this.#lineage = lineage;
    lineage.followsTask = true;
    if (this.task.hasEventWaits)
      lineage.onChange = () => (this.isWanted ? this.awaits.ask(this) : this.awaits.close(this));
  }

  /** It has been answered, or no code can reach its promise any more. */
  end(): void {
    this.#lineage?.settle();
    this.awaits.close(this);
  }

  memberSettled(): void {
    this.awaits.makeReady(this);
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
  /** Begun, but to take no event before those that are ready have been answered, since one may win a race against them. */
  readonly #standingBack = new LinkedList<Await>();
  /** The promises that have lost a race, other than those of its own tasks. */
  readonly #losers = new Set<Lineage>();

  constructor(private readonly scheduler: Scheduler) {}

  get nextReady(): Await | undefined {
    return this.#ready.first?.value;
  }

  get nextToBegin(): Await | undefined {
    return this.#asked.first?.value;
  }

  add(task: TaskNode, promise: Await["promise"]): Await {
    const wait = new Await(task, promise, this);
    this.count++;
    this.ask(wait);
    return wait;
  }

  ask(wait: Await): void {
    this.open.add(wait);
    wait.asked ??= this.#asked.append(wait);
  }

  begin(wait: Await): void {
    const { task } = wait;
    if (wait.asked) this.#asked.remove(wait.asked);
    wait.asked = undefined;
    if (this.open.has(wait)) {
      if (task.state !== "pending" || wait.cancellation) return this.makeReady(wait);
      task.watch(wait);
      if (task.hasEventWaits && this.#ready.size + this.#standingBack.size > 0)
        this.#standingBack.append(wait);
      else this.#setInterest(wait, true);
    }
    if (task.state === "pending") this.scheduler.agenda.run(() => task.start(this.scheduler));
  }

  /** Lets the first await that has stood back take an event. False if there is none. */
  letOneListen(): boolean {
    const { first } = this.#standingBack;
    if (!first) return false;
    const wait = this.#standingBack.remove(first);
    if (this.open.has(wait)) this.#setInterest(wait, true);
    return true;
  }

  makeReady(wait: Await): void {
    if (this.open.has(wait)) wait.ready ??= this.#ready.append(wait);
  }

  noteLosers(losers: readonly Lineage[]): void {
    for (const loser of losers) this.#losers.add(loser);
  }

  /** Gives the awaits that were resting, and are now asked again. */
  wakeLosers(): Await[] {
    const openBefore = this.open.size;
    Lineage.want([...this.#losers]);
    this.#losers.clear();
    return [...this.open].slice(openBefore);
  }

  /** It stays among the asked: a task that loses a race at once still begins. */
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
    this.ask(wait);
  }

  #setInterest(wait: Await, hasInterest: boolean): void {
    if (wait.hasInterest === hasInterest) return;
    wait.hasInterest = hasInterest;
    wait.task.setAwaited(hasInterest, this.scheduler);
  }
}
