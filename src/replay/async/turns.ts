import { type Owner, type Player, runAs, unwatch, watch } from "./promise-hooks";

/** The times at which one execution's code may run. */
export class Turns implements Owner {
  /** How many have begun. */
  count = 0;
  isOpen = false;
  jobCount = 0;
  #isWatchingStray = false;

  constructor(readonly player: Player) {}

  /** Runs `work` as the code's own. The turn must then be closed or finished. */
  open(work: () => void): void {
    watch();
    this.count++;
    this.isOpen = true;
    runAs(this, work);
  }

  close(): void {
    this.isOpen = false;
    unwatch();
  }

  finish(): Promise<void> {
    return this.#whenAtRest(() => this.close());
  }

  /** What a promise wakes between turns must still be known as the code. */
  readonly wake = (): void => {
    if (this.isOpen || this.#isWatchingStray) return;
    this.#isWatchingStray = true;
    watch();
    void this.#whenAtRest(() => {
      this.#isWatchingStray = false;
      unwatch();
    });
  };

  /** Jobs run in order, so the code can go no further once a whole round has had none of its own. No I/O gets in. */
  async #whenAtRest(end: () => void): Promise<void> {
    let jobsBefore: number;
    do {
      jobsBefore = this.jobCount;
      await Promise.resolve();
    } while (this.jobCount > jobsBefore);
    end();
  }
}
