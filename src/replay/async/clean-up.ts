import type { Awaits } from "./awaits";
import { Lineage } from "./lineage";

/**
 * The branches that async code had when it was cancelled. The run waits for those, and not for what they start on
 * the side.
 */
export class CleanUp {
  /** Those that have had the error, and gone on to wait for something else. */
  readonly #begun = new Set<Lineage>();
  /** All that the code is known to wait for, outermost first. What no task's error reaches waits for a promise of the code's own. */
  readonly #unreached: Lineage[];

  constructor(
    main: Lineage | undefined,
    private readonly lastTurnBefore: number,
  ) {
    this.#unreached = main?.withPendingSources() ?? [];
  }

  noteWait(waiter: Lineage): void {
    if (this.#isBranch(waiter)) this.#begun.add(waiter);
  }

  /** The branches that a combinator has joined go on, though it has failed without them. */
  keepBranchesOf(combined: Lineage): void {
    Lineage.want(this.#noteJoined(combined));
  }

  /** Nothing shows what will settle a promise of the code's own, so any task that ends by itself may. */
  needsAnyOf({ open }: Awaits): boolean {
    const hasBegun = this.#hasBegunBranch();
    if (!hasBegun && !this.#innermostUnreached()) return false;
    for (const { isWanted, task } of open)
      if (isWanted && (hasBegun || !(task.hasEventWaits || task.isCanceled))) return true;
    return false;
  }

  /** Gives what throws into the next function that no task's error has reached. */
  takeUnreached(): Lineage["rejectWait"] {
    const known = this.#takeKnown();
    if (known) return known;
    for (const branch of this.#begun) this.#noteJoined(branch);
    return this.#takeKnown();
  }

  #takeKnown(): Lineage["rejectWait"] {
    for (let next = this.#innermostUnreached(); next; next = this.#innermostUnreached()) {
      this.#unreached.pop();
      const { rejectWait } = next;
      // One that waits for a clean-up is stuck because that has awaited something that is not durable.
      if (!rejectWait || next.withPendingSources().some((each) => this.#begun.has(each))) continue;
      next.rejectWait = undefined;
      return rejectWait;
    }
    return undefined;
  }

  /** Gives the branches that `waiter` waits for, which nothing may have awaited before the clean-up. */
  #noteJoined(waiter: Lineage): Lineage[] {
    const branches = waiter.withPendingSources().filter((each) => this.#isBranch(each));
    for (const branch of branches) this.#unreached.push(branch);
    return branches;
  }

  #isBranch({ turn }: Lineage): boolean {
    return turn <= this.lastTurnBefore;
  }

  /** One that has lost a race in the clean-up does not count. */
  #hasBegunBranch(): boolean {
    for (const branch of this.#begun) {
      if (branch.hasSettled) this.#begun.delete(branch);
      else if (branch.isWanted) return true;
    }
    return false;
  }

  #innermostUnreached(): Lineage | undefined {
    for (let last = this.#unreached.at(-1); last; last = this.#unreached.at(-1)) {
      if (!last.hasSettled && last.isWanted && !this.#begun.has(last)) return last;
      this.#unreached.pop();
    }
    return undefined;
  }
}
