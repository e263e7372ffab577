import type { CancelTimer } from "../system/clock";
import { errorText } from "../system/logger";
import type { System } from "../system/system";
import { BusyError, isFault, StorageError } from "./errors";
import type { StorageRequest } from "./intercept";

/**
 * The most requests in flight to each service of an account. The SDKs keep a socket for each request that was
 * ever in flight at once, so these bound the sockets too. App Service sets 128 outbound ports aside.
 */
const MOST_IN_FLIGHT: Readonly<Record<StorageRequest["service"], number>> = {
  table: 64,
  queue: 40,
  blob: 24,
};

/** How long a request waits for a busy or silent service. Leases and hidden messages last 30 s. */
export const PATIENCE_MS = 20_000;

/** Only renewals may use the rest. */
const ORDINARY_SHARE = 7 / 8;
/** So that a queue or table that stops answering leaves room for the others. */
const RESOURCE_SHARE = 3 / 4;
const FIRST_PAUSE_MS = 25;

export interface BackOff {
  readonly narrowest: number;
  readonly wideningPerAnswer: number;
  readonly longestPauseMs: number;
}

const ORDINARY: BackOff = { narrowest: 1, wideningPerAnswer: 0.25, longestPauseMs: 1000 };
/** Renewals give way less and recover sooner: after a burst of 15 s, a message may have only 5 s left. */
const RENEWAL: BackOff = { narrowest: 4, wideningPerAnswer: 1, longestPauseMs: 250 };

export function backOffOf(isRenewal: boolean): BackOff {
  return isRenewal ? RENEWAL : ORDINARY;
}

/** One try of a request. */
export interface Try {
  readonly resource: string;
  readonly operation: string;
  readonly isRenewal: boolean;
  readonly isRetry: boolean;
  /** When the request was made, by the clock's elapsed time. */
  readonly askedAt: number;
}

/** What one queue, table or container is given. Azure throttles each by itself. */
interface Allowance {
  readonly isForRenewals: boolean;
  inFlight: number;
  width: number;
  /** Grows with each narrowing, so that the refusals of requests that were sent together count once. */
  round: number;
  pauseMs: number;
  pausedUntil: number;
  /** The first failure since the last answer. Silence alone proves nothing: the event loop may have been blocked. */
  failingSince?: number;
}

interface Waiter {
  readonly askedAt: number;
  readonly admit: (round: number) => void;
  readonly refuse: (error: unknown) => void;
  next?: Waiter;
}

/** Never empty. */
interface Line {
  readonly key: string;
  readonly allowance: Allowance;
  first: Waiter;
  last: Waiter;
}

/**
 * Lets requests through to one service. When the service says that it is busy, half as many go at once, and in the
 * end one at a time with pauses. Renewals go first. The rest take turns by resource and operation, so that a
 * thousand sends do not hold up a delete until its message has come back.
 */
export class Gate {
  private readonly allowances = new Map<string, Allowance>();
  /** In the order of their turns. */
  private readonly lines = new Map<string, Line>();
  private readonly limit: number;
  private inFlight = 0;
  private alarm: { readonly at: number; readonly cancel: CancelTimer } | undefined;

  constructor(
    service: StorageRequest["service"],
    private readonly system: Pick<System, "clock" | "random">,
  ) {
    this.limit = MOST_IN_FLIGHT[service];
  }

  /** Fails with a `TurnedAway` if the resource has answered nobody for as long as this request may wait. */
  async pass<Result>(attempt: Try, perform: () => Promise<Result>): Promise<Result> {
    const allowance = this.allowanceFor(attempt);
    const goesAtOnce = this.lines.size === 0 && this.hasRoom(allowance, this.system.clock.elapsed());
    const round = goesAtOnce ? this.enter(allowance) : await this.wait(attempt, allowance);
    try {
      const result = await perform();
      this.widen(allowance);
      return result;
    } catch (error) {
      if (error instanceof BusyError && round === allowance.round) this.narrow(allowance);
      if (isFault(error, "unavailable")) this.turnAway(allowance, error);
      else this.widen(allowance);
      throw error;
    } finally {
      this.inFlight--;
      allowance.inFlight--;
      this.admitWaiters();
    }
  }

  private allowanceFor({ resource, isRenewal }: Try): Allowance {
    const key = `${resource}/${isRenewal}`;
    let allowance = this.allowances.get(key);
    if (!allowance) {
      allowance = {
        isForRenewals: isRenewal,
        inFlight: 0,
        width: this.limit * RESOURCE_SHARE,
        round: 0,
        pauseMs: 0,
        pausedUntil: -Infinity,
      };
      this.allowances.set(key, allowance);
    }
    return allowance;
  }

  private hasRoom(allowance: Allowance, now: number): boolean {
    const { isForRenewals, inFlight, pauseMs, pausedUntil } = allowance;
    // While all are refused, one is enough to find out when that ends.
    const width = pauseMs > 2 * FIRST_PAUSE_MS ? 1 : allowance.width;
    const limit = isForRenewals ? this.limit : this.limit * ORDINARY_SHARE;
    return this.inFlight < limit && inFlight + 1 <= width && now >= pausedUntil;
  }

  private enter(allowance: Allowance): number {
    this.inFlight++;
    allowance.inFlight++;
    return allowance.round;
  }

  private wait(attempt: Try, allowance: Allowance): Promise<number> {
    const { resource, operation, isRenewal, isRetry, askedAt } = attempt;
    // Retries stand apart, or those for one busy partition of a table would hold up the others.
    const key = `${resource}/${isRenewal}/${operation}/${isRetry}`;
    return new Promise((admit, refuse) => {
      const waiter: Waiter = { askedAt, admit, refuse };
      const line = this.lines.get(key);
      if (line) line.last = line.last.next = waiter;
      else this.lines.set(key, { key, allowance, first: waiter, last: waiter });
      this.admitWaiters();
    });
  }

  private admitWaiters(): void {
    if (this.lines.size === 0 && !this.alarm) return;
    const now = this.system.clock.elapsed();
    for (let line = this.nextLine(now); line; line = this.nextLine(now)) {
      this.takeFirst(line).admit(this.enter(line.allowance));
    }
    this.setAlarm(now);
  }

  private nextLine(now: number): Line | undefined {
    let ordinary: Line | undefined;
    for (const line of this.lines.values()) {
      if (!this.hasRoom(line.allowance, now)) continue;
      if (line.allowance.isForRenewals) return line;
      ordinary ??= line;
    }
    return ordinary;
  }

  /** Also sends the line to the back. */
  private takeFirst(line: Line): Waiter {
    const { first } = line;
    this.lines.delete(line.key);
    if (first.next) {
      line.first = first.next;
      this.lines.set(line.key, line);
    }
    return first;
  }

  /** There is a timer only while somebody waits, so it keeps no script from ending. */
  private setAlarm(now: number): void {
    let at = Infinity;
    for (const { allowance } of this.lines.values()) {
      if (allowance.pausedUntil > now) at = Math.min(at, allowance.pausedUntil);
    }
    if (at === (this.alarm?.at ?? Infinity)) return;
    this.alarm?.cancel();
    this.alarm = undefined;
    if (at === Infinity) return;
    const cancel = this.system.clock.after(Math.ceil(at - now), () => {
      this.alarm = undefined;
      this.admitWaiters();
    });
    this.alarm = { at, cancel };
  }

  private widen(allowance: Allowance): void {
    allowance.failingSince = undefined;
    allowance.pauseMs = 0;
    const { wideningPerAnswer } = backOffOf(allowance.isForRenewals);
    allowance.width = Math.min(allowance.width + wideningPerAnswer, this.limit * RESOURCE_SHARE);
  }

  private narrow(allowance: Allowance): void {
    const { clock, random } = this.system;
    const { narrowest, longestPauseMs } = backOffOf(allowance.isForRenewals);
    allowance.round++;
    allowance.width = Math.max(allowance.width / 2, narrowest);
    if (allowance.width > narrowest) return;
    allowance.pauseMs = Math.min(Math.max(allowance.pauseMs * 2, FIRST_PAUSE_MS), longestPauseMs);
    allowance.pausedUntil = clock.elapsed() + allowance.pauseMs * (1 - random.fraction() / 2);
  }

  /** A line that moves may be of any length. One that does not would keep its last waiter for hours. */
  private turnAway(allowance: Allowance, cause: unknown): void {
    const now = this.system.clock.elapsed();
    const longAgo = now - PATIENCE_MS;
    allowance.failingSince ??= now;
    if (allowance.failingSince > longAgo) return;
    for (const line of Array.from(this.lines.values())) {
      while (line.allowance === allowance && this.lines.has(line.key) && line.first.askedAt <= longAgo) {
        this.takeFirst(line).refuse(new TurnedAway(cause));
      }
    }
  }
}

/** The try was not made. Its message is that of another request's failure. */
export class TurnedAway extends StorageError {
  constructor(cause: unknown) {
    super("unavailable", errorText(cause));
  }
}
