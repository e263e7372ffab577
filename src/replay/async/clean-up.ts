import type { Lineage } from "./lineage";

/**
 * The branches that async code had when it heard of its cancellation. The run waits for those, and not for what
 * they start on the side.
 */
export class CleanUp {
  /** Those that have had the error, and gone on to wait for something else. */
  readonly #begun = new Set<Lineage>();
  /** Outermost first. */
  readonly #waiting: Lineage[];

  constructor(
    main: Lineage | undefined,
    private readonly lastTurnBefore: number,
  ) {
    this.#waiting = main?.withPendingSources() ?? [];
  }

  /** A branch that has lost a race in the clean-up does not count. */
  get isUnderWay(): boolean {
    for (const branch of this.#begun) {
      if (branch.hasSettled) this.#begun.delete(branch);
      else if (branch.isWanted) return true;
    }
    return false;
  }

  noteWait(waiter: Lineage): void {
    if (waiter.turn <= this.lastTurnBefore) this.#begun.add(waiter);
  }

  /** Gives what throws into the innermost wait that no task's error has reached, as one for a promise of the code's own. */
  takeUnreached(): Lineage["rejectWait"] {
    for (let next = this.#waiting.pop(); next; next = this.#waiting.pop())
      if (next.rejectWait && !next.hasSettled && !this.#begun.has(next)) return next.rejectWait;
    return undefined;
  }
}
