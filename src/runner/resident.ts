import { SWEEP_MINUTES } from "../config/own-functions";
import { releaseKilledWorkers } from "../ownership/on-behalf";
import { sleep } from "../system/clock";
import type { Runner, RunnerParts } from "./runner";
import { attempt, introduce, lookAfterSchedules, maintain } from "./upkeep";

const FIRST_TIDY_MS = 60_000;

/** One worker, from the start of the process to its stop. */
export function residentRunner({ hub, program, peers, renewals, createWorker }: RunnerParts): Runner {
  const { worker, ownership } = createWorker(hub);
  const stopping = new AbortController();

  async function keepTidy(): Promise<void> {
    await sleep(hub.system.clock, FIRST_TIDY_MS, stopping.signal);
    while (!stopping.signal.aborted) {
      await attempt(hub, "list the app's functions", introduce(hub, program, peers));
      if (ownership.isPrimaryApp) await lookAfterSchedules(hub, program);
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
      // It may own no partition for as long as an earlier release runs.
      if (ownership.isPrimaryApp && hub.ownedHere.size === 0) await lookAfterSchedules(hub, program);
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
