import assert from "node:assert/strict";
import { compareVersions } from "perdure";
import { openHub } from "#src/store/open-hub";
import { StorageError } from "#src/storage/errors";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { seededRandom } from "#src/testing/seeded-random";
import { WakeAnnouncer } from "#src/pump/announcer";
import { createRunner } from "#src/runner/runner";
import { DrivenClock } from "../support/driven-clock.mjs";
import { settingsFrom } from "../support/virtual-process.mjs";
import { ActivityRuns } from "./activity-runs.mjs";
import { featureWorkloads, listOf, workloads } from "./app.mjs";
import { Audit } from "./audit.mjs";
import { chooseFaults, NO_FAULTS, SimulatedProcess } from "./faults.mjs";
import { runOnFlex, runResidentWorkers } from "./fleets.mjs";
import { checkIndex } from "./index-audit.mjs";
import { SITUATIONS } from "./situations.mjs";
import { poison } from "./topics/activities.mjs";
import { asyncWorkloads } from "./topics/async.mjs";
import { cancellationWorkloads } from "./topics/cancellation.mjs";
import { beginAtFormat1 } from "./topics/deploys.mjs";
import { nurseryWorkloads } from "./topics/nursery.mjs";
import { platformWorkloads } from "./topics/scaling.mjs";
import { retention } from "./topics/sweep.mjs";
import { User } from "./user.mjs";

/** Faults stop after this long, or when the workloads are done; all that is under way must then end by itself. */
const LONGEST_STORM_MS = 60_000;
/** The longest that an injected fault delays a request or a process. */
const AFTERMATH_MS = 16_000;
/** A wake whose instance died stays hidden for ten minutes, and a poison task kills several. */
const TIME_LIMIT_MS = 25 * 60_000;

const BASE_SETTINGS = settingsFrom({
  storageProvider: {
    controlQueueVisibilityTimeout: "00:00:04",
    workItemQueueVisibilityTimeout: "00:00:04",
    maxQueuePollingInterval: "00:00:02",
  },
  perdure: { leaseDuration: "00:00:06" },
});

/**
 * Runs the real engine under one seed. Gives the situations that it reached, and rejects if a promise is broken.
 * `trace` hears all that happens. With `only`, a seed that has none of those workloads is passed over.
 */
export function simulate(seed, trace, only) {
  return new Simulation(seed, trace).run(only);
}

class Simulation {
  clock = new DrivenClock();
  isStormy = true;
  /** By instance id, how many more times its activity fails. */
  failuresLeft = new Map();
  /** By execution id, when its status came to say Terminated. */
  terminatedAt = new Map();
  /** The instance id of each clean-up step that has finished, in order. */
  cleanUps = [];
  /** By instance id, the process in which its code last awaited something that is not durable. */
  mistakenIn = new Map();
  /** Whether new processes have the added functions. Undefined until they are first deployed. */
  hasAdded;
  /** The schedules that new processes have. */
  schedules;
  #processCount = 0;
  #reached = new Set();
  #ambushes = new Set();
  #endChecks = [];
  #failure = new Promise((_, reject) => (this.fail = reject));
  #calmed = new Promise((resolve) => (this.endStorm = resolve));

  constructor(seed, trace) {
    const random = seededRandom(seed);
    const dice = createDice(random);
    Object.assign(this, { random, dice });
    this.trace = trace ? (...line) => trace(this.clock.elapsed(), ...line) : () => {};
    this.isFlex = dice.chance(0.25);
    this.isFaultFree = dice.chance(0.15);
    this.faults = this.isFaultFree ? NO_FAULTS : chooseFaults(dice);
    this.isSplitBrain = !this.isFlex && !this.isFaultFree && dice.chance(0.4);
    this.rollsOut = !this.isFlex && dice.chance(0.2);
    this.isSwept = this.isFlex && dice.chance(0.5);
    this.stopsWorkers = dice.chance(0.5);
    this.isPaced = dice.chance(this.isFaultFree ? 0.5 : 0.15);
    this.isShared = !this.isFlex && !this.isSplitBrain && dice.chance(0.1);
    this.startsInWorkers = dice.chance(0.35);
    this.beginsAtFormat1 = dice.chance(0.25);
    this.awaitsGenerators = seed % 5 === 0;
    this.seed = seed;
    // Premium runs on demand too, and counts as Flex wherever the two are alike.
    this.isPremium = this.isFlex && dice.chance(0.3);
    this.platform = this.isFlex && {
      scaleInMs: dice.pick([4000, 30_000]),
      rescues: dice.chance(0.7),
      listens: !this.isPremium || dice.chance(0.85),
    };
    this.version = this.firstVersion = "1.9";
    this.deployed = new Promise((resolve) => (this.noteDeployed = resolve));
    this.storage = createMemoryStorage({
      clock: this.clock,
      random,
      shuffleMessages: dice.chance(0.7),
      shortPages: dice.chance(0.3),
    });
    this.audit = new Audit(this);
    this.activityRuns = new ActivityRuns(this);
    this.settings = {
      ...BASE_SETTINGS,
      workerMode: this.isFlex ? "onDemand" : "resident",
      hasStandingInstance: this.isPremium,
      // The shorter one has a run pass from one invocation to the next every few seconds.
      functionTimeoutMs: this.isFlex && dice.chance(0.4) ? 120_000 : BASE_SETTINGS.functionTimeoutMs,
      partitionCount: dice.pick([1, 1, 2, 3]),
      extendedSessionsEnabled: dice.chance(0.75),
      // Small, so that sessions of a few hundred kilobytes meet every limit.
      sessionMemoryBytes: 200 * 1024,
      largeSessionMemoryBytes: 400 * 1024,
      localActivities: dice.chance(0.8),
      maxConcurrentActivityFunctions: dice.pick([1, 3, 10]),
      maxEntityOperationBatchSize: dice.pick([1, 2, 5000]),
      controlQueueBatchSize: dice.pick([1, 32, 32]),
      // Work reaches another version by the offer of its partition, which workers without leases cannot make.
      versionMatchStrategy:
        this.rollsOut && dice.chance(0.3) && !this.isSplitBrain ? "Strict" : "CurrentOrOlder",
      shutdownTimeoutMs: dice.pick([500, 2000, BASE_SETTINGS.shutdownTimeoutMs]),
      markLimits: dice.chance(0.6) ? { mostInLedger: 2, shelfMs: 2000 } : undefined,
      appLease: dice.chance(0.1) ? BASE_SETTINGS.appLease : undefined,
      // The injected crashes and stalls also strike innocent suspects, far more often than real ones would.
      maxCrashes: this.faults.crash || this.faults.stall || this.faults.slowRequest ? 12 : 3,
    };
  }

  async run(only) {
    const chosen = this.#chooseWorkloads();
    if (only && !chosen.some(([name]) => only.includes(name))) return undefined;
    this.trace("simulation", "begins", {
      flex: this.isFlex,
      premium: this.isPremium,
      ...this.platform,
      splitBrain: this.isSplitBrain,
      swept: this.isSwept,
      startsInWorkers: this.startsInWorkers,
      paced: this.isPaced,
      shared: this.isShared,
      awaitsGenerators: this.awaitsGenerators,
      faultFree: this.isFaultFree,
      shutdownTimeoutMs: this.settings.shutdownTimeoutMs,
      workloads: chosen.map(([name]) => name),
      ...this.faults,
    });
    await this.clock.run(Promise.race([this.#play(chosen), this.#failure]), { withinMs: TIME_LIMIT_MS });
    return this.#reached;
  }

  #chooseWorkloads() {
    const { dice } = this;
    if ((this.isSwept || !this.isFlex) && dice.chance(this.isSwept ? 0.12 : 0.04)) {
      this.settings.retentionMs = dice.pick([0, 1000, 5000]);
      return [["retention", retention]];
    }
    const suitable = Object.entries(workloads).filter(([, { suits }]) => suits?.(this) ?? true);
    const chosen = dice.times(1, 3, () => dice.pick(suitable));
    if (!this.isFaultFree && this.settings.maxCrashes === 3 && dice.chance(0.3))
      chosen.push(["poison", poison]);
    // Few seeds suit any one of these, so they have a draw of their own.
    const forPlatform = Object.entries(platformWorkloads).filter(([, { suits }]) => suits(this));
    if (forPlatform.length > 0 && dice.chance(0.5)) chosen.push(dice.pick(forPlatform));
    const forNursery = Object.entries(nurseryWorkloads).filter(([, { suits }]) => suits?.(this) ?? true);
    if (this.startsInWorkers) chosen.push(dice.pick(forNursery));
    if (this.seed % 3 === 0) chosen.push(...this.#chooseAsyncAndCancels(this.seed / 3));
    if (this.seed % 3 === 1) chosen.push(...this.#chooseFeature((this.seed - 1) / 3));
    return chosen;
  }

  /** One goes by turn, so that a hundred seeds have them all. */
  #chooseAsyncAndCancels(turn) {
    const all = Object.entries({ ...asyncWorkloads, ...cancellationWorkloads });
    const isSuitable = ([, { suits }]) => suits?.(this) ?? true;
    return [all[turn % all.length], this.dice.pick(all.filter(isSuitable))].filter(isSuitable);
  }

  /** They go by turn too. */
  #chooseFeature(turn) {
    const suitable = Object.entries(featureWorkloads).filter(([, { suits }]) => suits?.(this) ?? true);
    return suitable.length > 0 ? [suitable[turn % suitable.length]] : [];
  }

  async #play(chosen) {
    const { dice } = this;
    if (this.isFlex || this.beginsAtFormat1) await this.#startOnce();
    if (this.beginsAtFormat1) await beginAtFormat1(this);
    if (this.isFlex) {
      this.fleet = runOnFlex(this);
    } else {
      this.fleet = runResidentWorkers(this, dice.between(this.rollsOut || this.isSplitBrain ? 2 : 1, 3));
    }
    if (this.rollsOut) void this.#rollOut();
    if (this.stopsWorkers) void this.#stopWorkers();
    if (this.isFlex && this.platform.rescues && this.faults.crash) void this.#restartHosts();
    void this.sleep(LONGEST_STORM_MS).then(() => this.#calmDown());
    await Promise.all(
      chosen.map(async ([name, workload], index) => {
        await this.sleep(dice.between(0, 3000));
        await workload(this, this.newUser(), `${name}-${index}`);
      }),
    );
    await this.quiet();
    for (const check of this.#endChecks) await check();
    await this.quiet();
    this.#checkAtRest();
    await checkIndex(this);
  }

  /** As on the platform, the app has started once before any client outside it sends to the hub. */
  async #startOnce() {
    this.isStormy = false;
    const opened = await this.openHub(this.spawn("deployment"), {
      ...this.settings,
      hasStandingInstance: false,
    });
    if (this.isFlex) {
      const runner = createRunner({ ...opened, program: {} });
      await runner.start();
      await runner.stop();
    }
    this.isStormy = true;
  }

  async #rollOut() {
    await this.sleep(this.dice.between(500, 4000));
    this.version = "1.10";
    this.noteDeployed();
  }

  /** A polite stop is no fault, so seeds that promise none have them too. */
  async #stopWorkers() {
    while (this.isStormy) {
      this.dice.pick([...this.fleet.workers])?.askToStop();
      await this.sleep(this.dice.between(200, 8000));
    }
  }

  async #restartHosts() {
    for (;;) {
      await this.sleep(this.dice.between(2000, 30_000));
      if (!this.isStormy) return;
      void this.fleet.restartHost({ downMs: this.dice.between(100, 5000), returns: this.dice.chance(0.7) });
    }
  }

  #calmDown() {
    if (!this.isStormy) return;
    this.isStormy = false;
    this.trace("simulation", "stops injecting faults");
    const isDelayed = ["stall", "lateLanding", "slowRequest", "lateCopy"].some((kind) => this.faults[kind]);
    void this.sleep(isDelayed ? AFTERMATH_MS : 100).then(this.endStorm);
  }

  /** Ends the faults, and waits until none that was injected can still have an effect. */
  calm() {
    this.#calmDown();
    return this.#calmed;
  }

  /** Ends the faults, and waits until the queues are empty but for reminders that nothing needs. */
  async quiet() {
    await this.calm();
    const isIdleReminder = ([id, { to, dueAt, messages }]) => {
      const { run, anchors = {} } = this.audit.heads.get(to)?.ledger ?? {};
      if (run?.end && dueAt > this.clock.now() + TIME_LIMIT_MS) return true;
      return dueAt && messages[0].kind === "nudge" && !run?.opening && !run?.putOff && !(id in anchors);
    };
    while (![...this.audit.messages].every(isIdleReminder) && !(await this.#isAsleep())) {
      await this.sleep(500);
    }
  }

  /** A message whose send was never acknowledged wakes nobody, and may stay unless there is a sweep. */
  async #isAsleep() {
    return this.isFlex && !this.isSwept && this.fleet.isDown && !(await this.fleet.hasWakes());
  }

  #checkAtRest() {
    for (const [instanceId, { ledger }] of this.audit.heads) {
      const row = this.audit.rows.get(instanceId);
      if (!ledger.run || this.audit.isPurged(ledger.run.runId)) continue;
      assert.equal(
        row?.PerdureCommit,
        String(ledger.commit),
        `P7: the status of ${instanceId} lags for ever`,
      );
      assert.equal(ledger.run.lockedBy, undefined, `${instanceId} stays locked`);
      assert.deepEqual(ledger.run.queue ?? [], [], `P1: ${instanceId} never ran its operations`);
      assert.ok(ledger.run.end || instanceId.startsWith("@"), `${instanceId} never ends`);
    }
  }

  require(condition, violation) {
    if (!condition) this.fail(new Error(violation));
  }

  reach(situation) {
    if (this.#reached.has(situation)) return;
    this.require(SITUATIONS.includes(situation), `"${situation}" is not in the list of situations`);
    this.#reached.add(situation);
  }

  /** Has a fault strike the next request that `matches`, where chance seldom would. A "crash" comes before it, and `{ delayMs }` slows it. */
  ambush(fault, matches) {
    this.#ambushes.add({ fault, matches });
  }

  takeAmbush(request, process) {
    for (const ambush of this.#ambushes) {
      if (ambush.matches(request, process) && this.#ambushes.delete(ambush)) return ambush.fault;
    }
    return undefined;
  }

  atEnd(check) {
    this.#endChecks.push(check);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.clock.after(delayMs, resolve));
  }

  spawn(role) {
    return new SimulatedProcess(this, `${role}${++this.#processCount}`);
  }

  listOf(release) {
    const list = listOf(this, release);
    if (!release.schedules) return list;
    const schedules = Array.from(release.schedules.keys(), (name) => ({ kind: "schedule", name }));
    return { ...list, functions: [...list.functions, ...schedules] };
  }

  newUser(options) {
    return new User(this, options);
  }

  /** Gives nothing if the process dies or meets a fault on the way. */
  async openHub(process, settings) {
    const options = { settings, system: process.system, storage: process.storage };
    const announcer = new WakeAnnouncer(options);
    try {
      const opening = openHub({ ...options, announcer }).then(async (hub) => {
        // Clients too are the app's own processes here, so that their starts are known to be its.
        if (this.isShared) await hub.catalogue.register(this.listOf(process));
        return hub;
      });
      const hub = await Promise.race([opening, process.died]);
      return hub && { hub, announcer };
    } catch (error) {
      if (!(error instanceof StorageError)) this.fail(error);
      return undefined;
    }
  }

  orchestratorRan(version, workerVersion) {
    const order = compareVersions(version, workerVersion);
    if (order < 0) this.reach("a worker runs an instance of an older version");
    if (order > 0 || (order < 0 && this.settings.versionMatchStrategy === "Strict")) {
      this.fail(new Error(`A worker of version ${workerVersion} ran an instance of version ${version}`));
    }
  }
}

function createDice(random) {
  const between = (least, most) => least + Math.floor(random.fraction() * (most - least + 1));
  return {
    between,
    fraction: () => random.fraction(),
    chance: (probability) => probability > 0 && random.fraction() < probability,
    pick: (choices) => choices[between(0, choices.length - 1)],
    times: (least, most, make) => Array.from({ length: between(least, most) }, (_, index) => make(index)),
  };
}
