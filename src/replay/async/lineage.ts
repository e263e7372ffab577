// `Promise.race` does not tell its losers, and a lost wait would swallow an event that the code waits for later. So the
// code's promises are followed from each to the next, to know which are still wanted.

const NONE: readonly Lineage[] = [];

/** The place of one promise among those that it follows, and its heirs, which follow it. */
export class Lineage {
  hasSettled = false;
  /** Whether it is a task's outcome, or is known to follow one. */
  followsTask = false;
  /** Called when `isWanted` has changed. */
  onChange: (() => void) | undefined;
  /** Ends its latest `await`, or its wait for what it returned, with an error. */
  rejectWait: ((error: unknown) => unknown) | null | undefined;
  #sources = NONE;
  #heirs = 0;
  #wantedHeirs = 0;
  /** What V8 gave as its parent: the promise whose `then` made it or, for an `await`, that of the async function. */
  #parent: Lineage | undefined;
  /** For the promise that an `await` makes of its value: that of the async function. */
  #awaiter: Lineage | undefined;

  constructor(
    /** The one that its promise was made in. */
    readonly turn: number,
    parent?: Lineage,
  ) {
    this.#parent = parent;
    if (parent) this.follow([parent]);
  }

  /** Stands for any parent that is not followed. */
  static readonly UNKNOWN = Object.assign(new Lineage(0), { hasSettled: true });

  /** One with no heir may yet be awaited, or has a callback that is there for its effect. */
  get isWanted(): boolean {
    return this.#heirs === 0 || this.#wantedHeirs > 0;
  }

  /** As its job is about to begin: the promise that the job's code will settle. */
  get branch(): Lineage {
    return (this.#parent && this.#parent.#awaiter) ?? this;
  }

  /** A job either runs a callback, or calls `then` so that one promise takes another's outcome. This gives that taker. */
  beginJob(): Lineage | undefined {
    const parent = this.#parent;
    this.#parent = undefined;
    // Its function has returned a promise or a task.
    if (!parent) return this;
    // A callback, or the code after an `await`.
    if (parent.hasSettled) return undefined;
    // The beginning of an `await`, so the parent waits for this one, and not the other way round.
    this.follow(NONE);
    return (this.#awaiter = parent);
  }

  /** Replaces those that it followed before. */
  follow(sources: readonly Lineage[]): void {
    const wanted = Number(this.isWanted);
    const before = this.#sources;
    this.#sources = sources;
    this.followsTask = sources.some((source) => source.followsTask);
    Lineage.#count(sources, 1, wanted);
    Lineage.#count(before, -1, -wanted);
  }

  /** For a combinator that has its answer. It stays the heir of its losers, and no longer wants them. */
  letGo(): Lineage[] {
    const losers = this.#sources.filter((source) => !source.hasSettled);
    this.#sources = NONE;
    Lineage.#count(losers, 0, -Number(this.isWanted));
    return losers;
  }

  /** Itself, and all that it still waits for, the nearest first. */
  withPendingSources(): Lineage[] {
    const found = new Set<Lineage>([this]);
    for (const lineage of found)
      for (const source of lineage.#sources) if (!source.hasSettled) found.add(source);
    return [...found];
  }

  settle(): void {
    this.hasSettled = true;
    // An `await` of a plain value has no job that would show it for what it is.
    if (this.#parent) this.follow(NONE);
    this.#awaiter ??= this.#parent;
    this.#parent = undefined;
  }

  /** Makes each wanted for good. */
  static want(lineages: readonly Lineage[]): void {
    Lineage.#count(lineages, 1, 1);
  }

  /** Passes the change on to their sources without recursion, since a chain may be of any length. */
  static #count(lineages: readonly Lineage[], heirs: number, wantedHeirs: number): void {
    if (lineages.length === 0) return;
    const changes = [{ lineages, heirs, wantedHeirs }];
    for (const change of changes) {
      for (const lineage of change.lineages) {
        if (lineage.hasSettled) continue;
        const { isWanted: wasWanted } = lineage;
        lineage.#heirs += change.heirs;
        lineage.#wantedHeirs += change.wantedHeirs;
        if (lineage.isWanted === wasWanted) continue;
        lineage.onChange?.();
        changes.push({ lineages: lineage.#sources, heirs: 0, wantedHeirs: wasWanted ? -1 : 1 });
      }
    }
  }
}
