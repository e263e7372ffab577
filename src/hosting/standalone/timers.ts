import { Cron } from "croner";
import { readPackage } from "../../config/app-files";
import { expandAppSettings } from "../../config/app-settings";
import { ConfigurationError } from "../../config/configuration-error";
import { parseTimeSpan } from "../../config/time-span";
import { takeTimerTurn } from "../../store/timer-turns";
import { sleep, systemClock } from "../../system/clock";
import { errorText } from "../../system/logger";
import type { HostFunction } from "../core/function-table";
import { invoke } from "../core/invoke";
import type { HostedApp } from "../hosted-app";

const RETRY_MS = 5000;

export interface Timer {
  readonly target: HostFunction;
  readonly schedule: string;
  /** Resolves once `stopped` has aborted and any run has ended. Runs never overlap. */
  run(stopped: AbortSignal): Promise<void>;
}

export function createTimer(target: HostFunction, { config, services, engine }: HostedApp): Timer {
  const label = `The schedule of "${target.name}"`;
  const schedule = expandAppSettings(config.env, label, String(target.trigger.schedule));
  const nextAfter = parseSchedule(schedule, label);
  if (target.retry)
    services.logger.warn(
      `The retry policy of "${target.name}" is ignored: only the Functions host applies it.`,
    );

  // Two apps may share a hub, and each must keep its runs.
  const identity = JSON.stringify([readPackage(config.root).name, target.name, schedule]);
  const isOurTurn = async (due: Date, stopped: AbortSignal): Promise<boolean> => {
    const isDueAfter = (last: Date): boolean => (nextAfter(last)?.getTime() ?? Infinity) <= +due;
    while (!stopped.aborted) {
      try {
        return await takeTimerTurn(await engine.hub(), identity, due, isDueAfter);
      } catch (error) {
        services.logger.warn("A timer is waiting for storage", {
          function: target.name,
          error: errorText(error),
        });
        await sleep(systemClock, RETRY_MS, stopped);
      }
    }
    return false;
  };
  const fire = async (last: Date): Promise<void> => {
    const scheduleStatus = { last, next: nextAfter(new Date()), lastUpdated: last };
    const json = JSON.stringify({ schedule: { adjustForDST: true }, scheduleStatus, isPastDue: false });
    await invoke(
      target,
      { inputData: [{ name: target.trigger.name, data: { json } }], bindingSources: [] },
      services,
    );
  };
  return {
    target,
    schedule,
    async run(stopped) {
      let last = new Date();
      if (target.trigger.runOnStartup === true) await fire(last);
      // A timeout can end a moment early, so the next run is sought from the last one's due time at the least.
      for (let due; (due = nextAfter(new Date(Math.max(Date.now(), +last)))); last = due) {
        await sleep(systemClock, +due - Date.now(), stopped);
        if (await isOurTurn(due, stopped)) await fire(last);
        if (stopped.aborted) return;
      }
    },
  };
}

/** A TimeSpan, or NCRONTAB: seconds come first, and a day must match both day fields. */
function parseSchedule(schedule: string, label: string): (after: Date) => Date | null {
  const intervalMs = schedule.includes(":") ? parseTimeSpan(schedule) : undefined;
  if (intervalMs) return (after) => new Date(+after + intervalMs);
  try {
    const cron = new Cron(schedule, { domAndDow: true, sloppyRanges: true, mode: "5-or-6-parts" });
    return (after) => cron.nextRun(after);
  } catch (error) {
    throw new ConfigurationError(`${label}, "${schedule}", is invalid: ${errorText(error)}`);
  }
}
