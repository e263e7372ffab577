import { tidyHub } from "../client/tidy";
import { SWEEP_MINUTES } from "../config/own-functions";
import { createOwnership } from "../ownership/create-ownership";
import { releaseKilledWorkers } from "../ownership/on-behalf";
import type { WakeAnnouncer } from "../pump/announcer";
import { markOnDemand } from "../pump/on-demand-mark";
import { PoisonedWakes } from "../pump/poisoned-wakes";
import { Pump } from "../pump/pump";
import { type OwningWorker, runBudget } from "../pump/pump-run";
import { standBy } from "../pump/standby";
import { reasonOf, WakeQueue } from "../pump/wake-queue";
import type { Connection } from "../storage/azure/connection";
import { creatingIfMissing } from "../storage/errors";
import { deploymentId } from "../store/catalogue";
import type { Hub } from "../store/hub";
import { restoreFormatRecord } from "../store/resources";
import { sleep } from "../system/clock";
import { errorText } from "../system/logger";
import { ActivityPool } from "../worker/activities/activity-pool";
import { Peers } from "../worker/peers";
import type { Program } from "../worker/program";
import { RenewalThread } from "../worker/renewal/renewal-thread";
import { recoverFromLosses, repairHub } from "../worker/repairs";
import { Worker } from "../worker/worker";

const FIRST_TIDY_MS = 60_000;
const FRESH_MARK_MS = 60_000;

/** Runs a hub in its `workerMode`. */
export interface Runner {
  /** For every process, whichever functions it serves. */
  start(): Promise<void>;
  /** The polite stop. Never rejects. */
  stop(): Promise<void>;
  /** One invocation of the function on the wake queue, given the message as the host passed it. */
  pump(wake: unknown): Promise<void>;
  /** One invocation of the function on the wake queue's poison queue. */
  rescue(): Promise<void>;
  /** One invocation of the timer function. */
  sweep(): Promise<void>;
}

export interface RunnerOptions {
  readonly hub: Hub;
  /** The one that the hub was opened with. */
  readonly announcer: WakeAnnouncer;
  readonly program: Program;
  /** The hub's account. Without it, renewals wait for the event loop. */
  readonly connection?: Connection;
}

export function createRunner(options: RunnerOptions): Runner {
  const { hub } = options;
  // This process's client may be the first to notice.
  const recover = (): Promise<void> => recoverFromLosses(hub, new AbortController().signal);
  hub.events.on("lost", () => void attempt(hub, "recover from a loss", recover()));
  return hub.settings.workerMode === "onDemand" ? onDemandRunner(options) : residentRunner(options);
}

function residentRunner({ hub, program, connection }: RunnerOptions): Runner {
  const renewals = connection && new RenewalThread(hub, connection);
  const peers = new Peers(hub);
  const { worker, ownership } = createWorker(hub, program, { renewals, peers });
  const stopping = new AbortController();

  async function keepTidy(): Promise<void> {
    await sleep(hub.system.clock, FIRST_TIDY_MS, stopping.signal);
    while (!stopping.signal.aborted) {
      await attempt(hub, "list the app's functions", introduce(hub, program, peers));
      if (ownership.isPrimaryApp && ownership.rank === 0) await maintain(hub, stopping.signal);
      await sleep(hub.system.clock, SWEEP_MINUTES * 60_000, stopping.signal);
    }
  }

  return {
    async start() {
      await introduce(hub, program, peers);
      await worker.start();
      // Only now, so that the worker sees them go and watches for the messages that they leave.
      await attempt(hub, "look for killed workers", releaseKilledWorkers(hub));
      void keepTidy();
    },
    async stop() {
      stopping.abort();
      await worker.stop();
      renewals?.close();
    },
    pump: async () => worker.pollNow(),
    rescue: async () => worker.pollNow(),
    sweep: () => maintain(hub, stopping.signal),
  };
}

function onDemandRunner({ hub, announcer, program, connection }: RunnerOptions): Runner {
  const { takingMs, activityMs } = runBudget(hub.settings.functionTimeoutMs);
  // An activity that starts at the very end of a run must still time out before the invocation does.
  const workerHub = { ...hub, settings: { ...hub.settings, functionTimeoutMs: activityMs } };
  const renewals = connection && new RenewalThread(hub, connection);
  // A run that waits for long activities overlaps the next, and the two must not double the limit.
  const activities = new ActivityPool(hub.system.clock, hub.settings.maxConcurrentActivityFunctions);
  const peers = new Peers(hub);
  const newWorker = (): OwningWorker => createWorker(workerHub, program, { renewals, peers, activities });
  const pump = new Pump(hub, {
    announcer,
    createWorker: newWorker,
    hideSeconds: newWorker().worker.hideSeconds,
  });
  const poisoned = new PoisonedWakes(hub, new WakeQueue(hub));
  const stopping = new AbortController();
  /** Aborted once the host has invoked one of these functions, or no longer can. */
  const takenOn = new AbortController();
  let markedAt = -Infinity;

  async function mark(): Promise<void> {
    const now = hub.system.clock.elapsed();
    // A sweep has often just started its process.
    if (now - markedAt < FRESH_MARK_MS) return;
    await attempt(
      hub,
      "mark the task hub as running on demand",
      markOnDemand(hub).then(() => (markedAt = now)),
    );
  }

  /** What is left when time runs out waits for the next sweep. */
  async function tidyBriefly(): Promise<void> {
    const timeUp = new AbortController();
    const cancel = hub.system.clock.after(takingMs, () => timeUp.abort());
    await maintain(hub, timeUp.signal).finally(cancel);
  }

  return {
    async start() {
      await introduce(hub, program, peers);
      await Promise.all([mark(), poisoned.look()]);
      await attempt(hub, "look for killed workers", releaseKilledWorkers(hub));
      void poisoned.keepLooking(takenOn.signal);
      if (hub.settings.hasStandingInstance) void standBy(hub, pump, stopping.signal);
    },
    async stop() {
      stopping.abort();
      takenOn.abort();
      await pump.stop();
      renewals?.close();
    },
    pump(wake) {
      takenOn.abort();
      return pump.invoke(reasonOf(wake));
    },
    rescue() {
      takenOn.abort();
      return poisoned.replace();
    },
    async sweep() {
      takenOn.abort();
      await mark();
      await attempt(hub, "look for waiting work", pump.lookAhead());
      await tidyBriefly();
    },
  };
}

interface Shared {
  readonly renewals: RenewalThread | undefined;
  readonly peers: Peers;
  readonly activities?: ActivityPool;
}

function createWorker(hub: Hub, program: Program, { renewals, peers, activities }: Shared): OwningWorker {
  const ownership = createOwnership(hub, renewals, program.list && deploymentId(program.list));
  return { ownership, worker: new Worker(hub, program, { ownership, keeper: renewals, peers, activities }) };
}

/** Tells the hub which functions this process has, and warns if another app has been there. */
async function introduce({ catalogue }: Hub, { list }: Program, peers: Peers): Promise<void> {
  if (!list) return;
  await Promise.all([catalogue.register(list), list.app === undefined ? undefined : catalogue.read()]);
  peers.warnOfSharing();
}

/** Never rejects. */
async function maintain(hub: Hub, signal: AbortSignal): Promise<void> {
  const tidy = creatingIfMissing({ create: () => repairHub(hub, signal) }, () => tidyHub(hub, signal));
  await Promise.all([
    attempt(
      hub,
      "recover from a loss",
      restoreFormatRecord(hub).then(() => recoverFromLosses(hub, signal)),
    ),
    attempt(hub, "tidy the task hub", tidy),
  ]);
}

/** For jobs that come round again, so that a failure need only be logged. */
async function attempt({ system }: Hub, what: string, job: Promise<unknown>): Promise<void> {
  try {
    await job;
  } catch (error) {
    system.logger.warn(`Could not ${what}`, { error: errorText(error) });
  }
}
