import { VirtualClock } from "#src/testing/virtual-clock";

/** The event loop gets a turn this often, so that real time-outs and signals still work. */
const TIMERS_PER_TURN = 2048;

/** The rank that puts a timer behind all others due in the same millisecond. */
const LAST_IN_LINE = 1;

/**
 * A clock that moves only inside `run` and `advance`. Every promise callback that a timer causes runs before the
 * next one fires.
 */
export class DrivenClock extends VirtualClock {
  #runs = new Set();
  #firedThisTurn = 0;
  #driving = false;

  /**
   * Moves time until `work` settles, and gives its outcome. A timer that throws fails the run, and so does the passing
   * of `withinMs` of virtual time. Without that, a poller keeps a stuck run going for ever.
   */
  run(work, { withinMs = Infinity } = {}) {
    return new Promise((resolve, reject) => {
      const run = {
        deadline: this.elapsed() + withinMs,
        fail: (error) => {
          this.#runs.delete(run);
          reject(error);
        },
      };
      this.#runs.add(run);
      work.then((result) => {
        this.#runs.delete(run);
        resolve(result);
      }, run.fail);
      if (this.#driving) return;
      this.#driving = true;
      this.#stepOnceQuiet();
    });
  }

  /** Moves time by `durationMs`, firing every timer due by then, those set on the way included. */
  advance(durationMs) {
    return this.run(new Promise((resolve) => this.after(durationMs, resolve, LAST_IN_LINE)));
  }

  /** A tick queued from a microtask runs once no microtask is left, and is far cheaper than a turn. */
  #stepOnceQuiet() {
    void Promise.resolve().then(this.#queueStep);
  }

  #queueStep = () => {
    if (this.#firedThisTurn++ < TIMERS_PER_TURN && this.pendingTimers > 0) {
      process.nextTick(this.#step);
    } else {
      this.#firedThisTurn = 0;
      setImmediate(this.#step);
    }
  };

  #step = () => {
    if (this.#runs.size === 0) {
      this.#driving = false;
      return;
    }
    try {
      if (!this.#failOverdueRun()) this.fireNextTimer();
    } catch (error) {
      for (const run of this.#runs) run.fail(error);
    }
    this.#stepOnceQuiet();
  };

  /** Gives true if the next timer lies beyond a run's limit. */
  #failOverdueRun() {
    const dueAt = this.elapsed() + this.msToNextTimer;
    if (dueAt === Infinity) return false;
    for (const run of this.#runs) {
      if (run.deadline >= dueAt) continue;
      run.fail(new Error(`The work is still pending at its limit, ${run.deadline} ms of virtual time.`));
      return true;
    }
    return false;
  }
}
