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
  #sources = NONE;
  #heirs = 0;
  #wantedHeirs = 0;
  /** Until its first job. */
  #parent: Lineage | "foreign" | undefined;

  /** `parent` is the promise whose `then` made it. For an `await` of a task, it is that of the async function. */
  constructor(parent: Lineage | "foreign" | undefined) {
    this.#parent = parent;
    if (parent instanceof Lineage) this.follow([parent]);
  }

  /** One with no heir may yet be awaited, or has a callback that is there for its effect. */
  get isWanted(): boolean {
    return this.#heirs === 0 || this.#wantedHeirs > 0;
  }

  /** Gives the promise that will take its outcome from the `then` that this job calls. Nothing if the job is a callback. */
  beginJob(): Lineage | undefined {
    const parent = this.#parent;
    this.#parent = undefined;
    if (!parent) return this;
    if (parent === "foreign" || parent.hasSettled) return undefined;
    // No callback runs before its promise has settled, so this is an `await`, and the parent waits for it.
    this.follow(NONE);
    return parent;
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
  letGo(): void {
    const losers = this.#sources;
    this.#sources = NONE;
    Lineage.#count(losers, 0, -Number(this.isWanted));
  }

  settle(): void {
    this.hasSettled = true;
    // An `await` of a plain value has no job that would show it for what it is.
    if (this.#parent) this.follow(NONE);
    this.#parent = undefined;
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
