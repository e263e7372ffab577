import { leaseRequestsOf } from "#src/hosting/reach-hub";
import { BusyError, StorageError } from "#src/storage/errors";
import { interceptStorage } from "#src/storage/intercept";
import { paceStorage } from "#src/storage/pace";
import { seededRandom } from "#src/testing/seeded-random";

const POLLS = new Set(["receive", "peek", "length", "create"]);

const never = () => new Promise(() => {});
const ignore = () => {};
const unavailable = () => withoutStack(() => new StorageError("unavailable", "Injected fault"));
const busy = () => withoutStack(() => new BusyError("Injected fault"));

/** An error of storage has only the simulation in its stack, which is slow to collect. */
function withoutStack(act) {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return act();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Chances per request. Each seed turns on its own few kinds, which finds more than all of them at once. */
export function chooseFaults(dice) {
  const sometimes = (...chances) => (dice.chance(0.5) ? dice.pick(chances) : 0);
  return {
    crash: sometimes(0.005, 0.02),
    stall: sometimes(0.01, 0.04),
    busy: sometimes(0.01, 0.05),
    lostReply: sometimes(0.01, 0.05),
    retried: sometimes(0.02, 0.1),
    lateLanding: sometimes(0.01, 0.03),
    slowRequest: sometimes(0.01, 0.04),
    lateCopy: sometimes(0.05, 0.3),
    skewMs: sometimes(300, 20_000),
  };
}

export const NO_FAULTS = {};

/** A worker's or a client's process: its own clock, randomness and view of storage, all of which can fail. */
export class SimulatedProcess {
  isAlive = true;
  #stalledUntil = 0;
  /** Timers that fell due during a stall, or behind one that did. */
  #overdue = new Set();
  #isCatchingUp = false;
  #sim;
  #noteDeath;
  died = new Promise((resolve) => (this.#noteDeath = resolve));
  /** A worker's fleet answers this with a polite stop. */
  askedToStop = new Promise((resolve) => (this.askToStop = resolve));
  /** When its polite stop began. */
  stoppedAt;
  /** Until then storage answers each of its requests with a 503. */
  busyUntil = 0;

  constructor(sim, name) {
    const { clock, dice, faults } = sim;
    const skewMs = Math.round((faults.skewMs ?? 0) * (dice.fraction() * 2 - 1));
    const log = (message, fields) => {
      if (this.isAlive) sim.trace(name, message, fields);
      // The engine logs a broken invariant and tries again, which could hide it.
      if (String(fields?.error).includes("broken a rule of its own")) sim.fail(new Error(fields.error));
    };
    this.#sim = sim;
    this.name = name;
    this.hasAdded = sim.hasAdded ?? false;
    this.isStranger = name.startsWith("stranger");
    this.schedules = this.isStranger ? undefined : sim.schedules;
    this.system = {
      clock: {
        now: () => clock.now() + skewMs,
        elapsed: () => clock.elapsed(),
        after: (delayMs, callback) => this.#after(delayMs, callback),
      },
      random: seededRandom(sim.random.id()),
      logger: { debug: log, info: log, warn: log, error: log },
    };
    const storage = interceptStorage(sim.storage, (request, perform) => this.#request(request, perform));
    // The retries hide most single faults from the engine, so most seeds go without.
    this.storage = sim.isPaced
      ? paceStorage(storage, this.system, { keepsLeases: leaseRequestsOf(sim.settings) })
      : storage;
  }

  kill() {
    if (!this.isAlive) return;
    this.#sim.trace(this.name, "dies");
    this.isAlive = false;
    this.#noteDeath();
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.#after(delayMs, resolve));
  }

  /** Nothing in the process runs for this long. Its timers then fire in the order in which they fell due. */
  stall(durationMs) {
    this.#stalledUntil = this.#sim.clock.elapsed() + durationMs;
    this.#sim.trace(this.name, "stalls", { until: this.#stalledUntil });
  }

  #after(delayMs, callback) {
    const { clock } = this.#sim;
    const timer = { callback };
    const cancel = clock.after(delayMs, () => {
      if (!this.isAlive) return;
      if (!this.#isCatchingUp && clock.elapsed() >= this.#stalledUntil) return callback();
      this.#overdue.add(timer);
      if (!this.#isCatchingUp) this.#catchUp();
    });
    return () => {
      cancel();
      this.#overdue.delete(timer);
    };
  }

  /** One timer a turn, since what each one causes runs before the next, and may stall the process again. */
  #catchUp() {
    const { clock } = this.#sim;
    this.#isCatchingUp = this.isAlive && this.#overdue.size > 0;
    if (!this.#isCatchingUp) return;
    clock.after(this.#stalledUntil - clock.elapsed(), () => {
      const [timer] = this.#overdue;
      if (timer && this.isAlive && clock.elapsed() >= this.#stalledUntil) {
        this.#overdue.delete(timer);
        timer.callback();
      }
      this.#catchUp();
    });
  }

  #send(request, perform) {
    const { audit, formatAudit, fail } = this.#sim;
    const outcome = audit.watch(this.name, request, () => withoutStack(perform));
    if (formatAudit && request.writes) outcome.then(() => formatAudit.check(request), ignore).catch(fail);
    return outcome;
  }

  async #request(request, perform) {
    const sim = this.#sim;
    const { dice } = sim;
    if (!this.isAlive) return never();
    const send = () => this.#send(request, perform);
    const sendLater = () => sim.clock.after(dice.between(1, 12_000), () => void send().catch(ignore));
    // Polls and lease renewals are most requests, and a fault at one of them shows little.
    const weight = isHousekeeping(request) ? 0.1 : 1;
    const ambush = sim.takeAmbush(request, this);
    if (ambush === "crash") {
      this.kill();
      return never();
    }
    const strikes = (kind) =>
      kind === ambush || (sim.isStormy && dice.chance((sim.faults[kind] ?? 0) * weight));

    if (ambush?.delayMs) await sim.sleep(ambush.delayMs);
    else if (strikes("slowRequest")) await sim.sleep(dice.between(ambush ? 9000 : 500, 12_000));
    else await sim.sleep(dice.between(1, 15));
    let outcome;
    if (strikes("busy") || sim.clock.elapsed() < this.busyUntil) {
      outcome = Promise.reject(busy());
    } else if (request.writes && strikes("lateLanding")) {
      sendLater();
      outcome = Promise.reject(unavailable());
    } else {
      outcome = send();
      if (request.writes && strikes("retried")) outcome = outcome.then(send, send);
      else if (strikes("lostReply")) outcome = outcome.then(() => Promise.reject(unavailable()));
      if (request.operation === "send" && strikes("lateCopy")) sendLater();
    }
    await outcome.catch(ignore);

    if (strikes("crash")) this.kill();
    if (strikes("stall")) this.stall(dice.between(2000, 15_000));
    await this.sleep(dice.between(1, 15));
    return outcome;
  }
}

function isHousekeeping({ operation, resource, args }) {
  const isWatch = args[0] === "workers" || args[0]?.where?.[0]?.value === "doorbell";
  return POLLS.has(operation) || /Partitions|lease/.test(resource) || isWatch;
}
