import { sleep } from "../system/clock";
import type { System } from "../system/system";
import { ByName } from "./by-name";
import { BusyError, isFault } from "./errors";
import { backOffOf, Gate, PATIENCE_MS, TurnedAway } from "./gate";
import { interceptStorage, type StorageRequest } from "./intercept";
import type { Storage } from "./port";

/** Four tries take about a second, so an address where nothing answers is reported promptly. */
const TRIES = 4;
const FIRST_DELAY_MS = 30;
const DELAY_FACTOR = 4;
const NOTICEABLE_MS = 1000;
const WARNING_INTERVAL_MS = 60_000;

export interface Pacing {
  /** Tells the requests that keep leases. A `hide` says itself whether it is a renewal. */
  readonly keepsLeases?: (request: StorageRequest) => boolean;
  /** For storages that are one account, and so must share their gates. */
  readonly gateOf?: (service: StorageRequest["service"]) => Gate;
}

/**
 * Bounds the requests in flight, puts renewals first, and retries: briefly when a service cannot be reached, and for
 * 20 s while it is busy. A try that seemed to fail may have been applied, so a retry can collide with it.
 */
export function paceStorage(storage: Storage, system: System, pacing: Pacing = {}): Storage {
  const { clock, random, logger } = system;
  const ownGates = new ByName((service: StorageRequest["service"]) => new Gate(service, system));
  const { keepsLeases, gateOf = ownGates.get } = pacing;
  let warnedAt = -Infinity;

  function warnOfThrottling(error: BusyError): void {
    if (clock.elapsed() - warnedAt < WARNING_INTERVAL_MS) return;
    warnedAt = clock.elapsed();
    logger.warn("Storage is busy, so requests are slowed down", { error: error.message });
  }

  return interceptStorage(storage, async (request, perform) => {
    const { service, resource, operation, args } = request;
    const gate = gateOf(service);
    const isRenewal = (operation === "hide" && args[3] === "renewal") || keepsLeases?.(request) === true;
    // A poll comes round again anyway, and its reader counts the messages' hidden time from when it asked.
    const patienceMs = operation === "receive" ? 0 : PATIENCE_MS;
    const askedAt = clock.elapsed();
    let failingSince: number | undefined;
    let unanswered = 0;
    for (let tries = 1; ; tries++) {
      try {
        return await gate.pass({ resource, operation, isRenewal, isRetry: tries > 1, askedAt }, perform);
      } catch (error) {
        if (!isFault(error, "unavailable") || error instanceof TurnedAway) throw error;
        failingSince ??= clock.elapsed();
        if (error instanceof BusyError) {
          if (clock.elapsed() - askedAt >= NOTICEABLE_MS) warnOfThrottling(error);
          if (tries >= TRIES && clock.elapsed() - failingSince >= patienceMs) throw error;
        } else if (++unanswered === TRIES) {
          throw error;
        }
      }
      const delayMs = Math.min(
        FIRST_DELAY_MS * DELAY_FACTOR ** (tries - 1),
        backOffOf(isRenewal).longestPauseMs,
      );
      await sleep(clock, delayMs * (1 + random.fraction()));
    }
  });
}
