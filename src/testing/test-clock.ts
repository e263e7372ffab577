import { AsyncLocalStorage } from "node:async_hooks";
import * as nodeTimers from "node:timers";
import { CanceledError } from "../api/errors";
import type { CancelTimer } from "../system/clock";
import { VirtualClock } from "./virtual-clock";

// Taken now, before a test can install fake timers.
const { setImmediate, setTimeout, clearTimeout } = nodeTimers;

/** Code that repeats for ever keeps a clock jumping, so a wait with no end in sight stops after this many. */
const MOST_JUMPS = 25_000;

/** How long cancelled code holds time to its real pace. Code that ignores its signal must not hang the test. */
const STOPPING_MS = 1000;

export type WaitEnd = "over" | "nothingLeft" | "endless";

interface Wait {
  readonly isOver: () => boolean;
  readonly end: (how: WaitEnd) => void;
  jumpsLeft: number;
}

/** One run of the app's code: an activity, an entity operation, a replacement or an HTTP function. */
interface UserWork {
  virtualWaits: number;
  /** Only a replaced orchestration has these: each throws its cancellation from one of its sleeps. */
  readonly sleeps?: Set<(error: CanceledError) => void>;
}

const currentWork = new AsyncLocalStorage<UserWork>();

/**
 * The test kit's time. Whatever is due happens by itself, and time moves only while something waits for it.
 * It then jumps from timer to timer, unless the app's own code is at work: that gets time at its real pace.
 */
export class TestClock extends VirtualClock {
  readonly #isEngineIdle: () => boolean;
  readonly #waits = new Set<Wait>();
  readonly #userWork = new Set<UserWork>();
  #appointments = 0;
  #isTickQueued = false;
  #realTimer: NodeJS.Timeout | undefined;

  constructor(startsAt: Date | undefined, isEngineIdle: () => boolean) {
    super(startsAt);
    this.#isEngineIdle = isEngineIdle;
  }

  /** The app's code is running, or waits for something other than this clock. */
  get isAppBusy(): boolean {
    for (const work of this.#userWork) if (work.virtualWaits === 0) return true;
    return false;
  }

  override after(delayMs: number, callback: () => void): CancelTimer {
    this.#queueTick();
    return super.after(delayMs, callback);
  }

  /** A timer that is worth waiting for, unlike the next poll of an empty queue. */
  appoint(delayMs: number, callback: () => void): CancelTimer {
    let isOpen = true;
    const close = (): void => {
      if (isOpen) this.#appointments--;
      isOpen = false;
    };
    this.#appointments++;
    const cancel = this.after(delayMs, () => {
      close();
      callback();
    });
    return () => {
      close();
      cancel();
    };
  }

  /** Resolves once all that is due now has happened. */
  async quiet(): Promise<void> {
    await this.#wait(() => true, Infinity);
  }

  /** Lets time pass until `isOver`. Unless `isBounded`, gives up if that takes jump after jump. */
  passUntil(isOver: () => boolean, isBounded: boolean): Promise<WaitEnd> {
    return this.#wait(isOver, isBounded ? Infinity : MOST_JUMPS);
  }

  /** Runs the app's code, which holds time to its real pace until it ends or is `abandoned`. */
  track<Result>(run: () => Promise<Result>, abandoned: AbortSignal): Promise<Result> {
    return this.#track({ virtualWaits: 0 }, run, abandoned);
  }

  /** Runs code in place of an orchestration. It fails with the signal's reason if it does not end by itself. */
  trackOrchestration<Result>(run: () => Promise<Result>, abandoned: AbortSignal): Promise<Result> {
    return new Promise((resolve, reject) => {
      const leave = (): void => reject(abandoned.reason as Error);
      this.#track({ virtualWaits: 0, sleeps: new Set() }, run, abandoned, leave).then(resolve, reject);
    });
  }

  /** Has the app's code wait for virtual time. */
  async sleep(delayMs: number): Promise<void> {
    const sleeps = currentWork.getStore()?.sleeps;
    const sleeping = new Promise<void>((resolve, reject) => {
      const interrupt = (error: CanceledError): void => {
        cancel();
        reject(error);
      };
      const cancel = this.appoint(delayMs, () => {
        sleeps?.delete(interrupt);
        resolve();
      });
      sleeps?.add(interrupt);
    });
    await this.virtually(sleeping);
  }

  /** Runs the app's code for a test that waits for it, so time passes if that code waits for time. */
  async attend<Result>(run: () => Promise<Result>, abandoned: AbortSignal): Promise<Result> {
    let hasEnded = false;
    const outcome = new Promise<Result>((resolve, reject) => {
      abandoned.addEventListener("abort", () => reject(abandoned.reason as Error));
      this.track(run, abandoned).then(resolve, reject);
    });
    void Promise.allSettled([outcome]).then(() => (hasEnded = true));
    await this.virtually(this.passUntil(() => hasEnded, true));
    return outcome;
  }

  get isInsideApp(): boolean {
    const work = currentWork.getStore();
    return work !== undefined && this.#userWork.has(work);
  }

  /** Tells the clock that the calling code, if it is the app's, only waits for virtual time. */
  async virtually<Result>(waiting: Promise<Result>): Promise<Result> {
    const work = currentWork.getStore();
    if (work) work.virtualWaits++;
    this.#queueTick();
    try {
      return await waiting;
    } finally {
      if (work) work.virtualWaits--;
    }
  }

  async #track<Result>(
    work: UserWork,
    run: () => Promise<Result>,
    abandoned: AbortSignal,
    onLeft?: () => void,
  ): Promise<Result> {
    const forget = (): void => {
      this.#userWork.delete(work);
      this.#queueTick();
    };
    const leave = (): void => {
      forget();
      onLeft?.();
    };
    const stop = (): void => {
      const reason: unknown = abandoned.reason;
      if (!(reason instanceof CanceledError)) return leave();
      // A clean-up waits for cancelled work, so time must not jump to that work's timeout while it stops.
      this.after(STOPPING_MS, () => work.virtualWaits === 0 && leave());
      for (const interrupt of work.sleeps ?? []) interrupt(reason);
    };
    this.#userWork.add(work);
    abandoned.addEventListener("abort", stop);
    try {
      return await currentWork.run(work, run);
    } finally {
      abandoned.removeEventListener("abort", stop);
      forget();
    }
  }

  #wait(isOver: () => boolean, jumpsLeft: number): Promise<WaitEnd> {
    this.#queueTick();
    return new Promise((resolve) => {
      const end = (how: WaitEnd): void => {
        this.#waits.delete(wait);
        this.#queueTick();
        resolve(how);
      };
      const wait: Wait = { isOver, end, jumpsLeft };
      this.#waits.add(wait);
    });
  }

  #queueTick(): void {
    if (this.#isTickQueued) return;
    this.#isTickQueued = true;
    clearTimeout(this.#realTimer);
    setImmediate(() => {
      this.#isTickQueued = false;
      this.#tick();
    });
  }

  /** Does one thing, so that all that follows from it has happened before the next. */
  #tick(): void {
    const delayMs = this.msToNextTimer;
    if (delayMs === 0) return this.#fire();
    for (const wait of this.#waits) if (wait.isOver()) return wait.end("over");
    const [oldest] = this.#waits;
    if (!oldest) return;
    if (this.isAppBusy) {
      this.#realTimer = setTimeout(() => this.#fire(), Math.min(delayMs, 2 ** 31 - 1));
      return;
    }
    if (this.#appointments === 0 && this.#isEngineIdle()) return oldest.end("nothingLeft");
    for (const wait of this.#waits) if (wait.jumpsLeft-- === 0) return wait.end("endless");
    this.#fire();
  }

  #fire(): void {
    this.#queueTick();
    this.fireNextTimer();
  }
}
