import { releaseKilledWorkers } from "../ownership/on-behalf";
import { markOnDemand } from "../pump/on-demand-mark";
import { PoisonedWakes } from "../pump/poisoned-wakes";
import { Pump } from "../pump/pump";
import { type OwningWorker, runBudget } from "../pump/pump-run";
import { standBy } from "../pump/standby";
import { loneQueueOf, reasonOf, WakeQueue } from "../pump/wake-queue";
import { createMissingResources } from "../store/resources";
import { sleep } from "../system/clock";
import { ActivityPool } from "../worker/activities/activity-pool";
import { InPlaceStarter } from "./in-place";
import type { Runner, RunnerParts } from "./runner";
import { attempt, introduce, lookAfterSchedules, maintain } from "./upkeep";

const FRESH_MARK_MS = 60_000;
/** A process that was started for a wake or a sweep has been invoked by then. */
const INVOKED_WITHIN_MS = 2000;

/** A worker for each run of the pump, which the host invokes when there is work. */
export function onDemandRunner(parts: RunnerParts): Runner {
  const { hub, announcer, program, peers, renewals } = parts;
  const { takingMs, activityMs } = runBudget(hub.settings.functionTimeoutMs);
  // An activity that starts at the very end of a run must still time out before the invocation does.
  const workerHub = { ...hub, settings: { ...hub.settings, functionTimeoutMs: activityMs } };
  // A run that waits for long activities overlaps the next, and the two must not double the limit.
  const activities = new ActivityPool(hub.system.clock, hub.settings.maxConcurrentActivityFunctions);
  const createWorker = (): OwningWorker => parts.createWorker(workerHub, activities);
  const { worker: inPlaceWorker } = createWorker();
  const pump = new Pump(hub, { announcer, createWorker, hideSeconds: inPlaceWorker.hideSeconds });
  const poisoned = new PoisonedWakes(hub, new WakeQueue(hub));
  const stopping = new AbortController();
  /** Aborted once the host has invoked one of these functions, or no longer can. */
  const takenOn = new AbortController();
  let markedAt = -Infinity;

  async function mark(): Promise<void> {
    const now = hub.system.clock.elapsed();
    // A sweep has often just started its process.
    if (now - markedAt < FRESH_MARK_MS) return;
    const marking = markOnDemand(hub).then(() => (markedAt = now));
    await attempt(hub, "mark the task hub as running on demand", marking);
  }

  function mendLosses(): Promise<void> {
    return attempt(hub, "look for deleted tables and queues", createMissingResources(hub));
  }

  /** A pump finds what has been deleted as it works. A process that only serves clients might never. */
  async function mendUnlessInvoked(): Promise<void> {
    await sleep(hub.system.clock, INVOKED_WITHIN_MS, takenOn.signal);
    if (!takenOn.signal.aborted) await mendLosses();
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
      await Promise.all([mark(), poisoned.look(), lookAfterSchedules(hub, program)]);
      await attempt(hub, "look for killed workers", releaseKilledWorkers(hub));
      hub.starters.add(new InPlaceStarter(hub, inPlaceWorker));
      void mendUnlessInvoked();
      void poisoned.keepLooking(takenOn.signal);
      if (hub.settings.hasStandingInstance) void standBy(hub, pump, stopping.signal);
    },
    async stop() {
      stopping.abort();
      takenOn.abort();
      await Promise.all([pump.stop(), inPlaceWorker.stop()]);
      renewals?.close();
    },
    pump(wake) {
      takenOn.abort();
      return pump.invoke(reasonOf(wake), loneQueueOf(wake));
    },
    rescue() {
      takenOn.abort();
      return poisoned.replace();
    },
    async sweep() {
      takenOn.abort();
      await Promise.all([mark(), mendLosses()]);
      await lookAfterSchedules(hub, program);
      await attempt(hub, "look for waiting work", pump.lookAhead());
      await tidyBriefly();
    },
  };
}
