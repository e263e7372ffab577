import type { ScheduleRun } from "../model/run";
import { type ScheduleNews, scheduleStateOf } from "../model/schedule-state";
import type { Logger, LogLevel } from "../system/logger";

const LINES: Record<ScheduleNews["what"], readonly [LogLevel, string]> = {
  began: ["info", "Schedule began"],
  changed: ["info", "Schedule changed"],
  removed: ["info", "Schedule stopped, since the code no longer has it"],
  paused: ["info", "Schedule paused"],
  resumed: ["info", "Schedule resumed"],
  overlapped: ["warn", "Schedule skipped a time, since an earlier run is unfinished"],
  missed: ["warn", "Schedule skipped the missed times up to this one"],
  notFired: ["error", "Schedule was not fired as asked, since the code no longer has it"],
};

/** A firing needs no line of its own, since its run's start has one. */
export function logScheduleNews(logger: Logger, run: ScheduleRun): void {
  for (const news of run.news ?? []) {
    const { name, cron, timeZone } = scheduleStateOf(run)?.definition ?? {};
    const [level, message] = LINES[news.what];
    const time = "time" in news ? new Date(news.time).toISOString() : undefined;
    logger[level](message, { schedule: name, cron, timeZone, time });
  }
}
