import { Argument } from "commander";
import { RequestError } from "../../api/request-error";
import type { ScheduleStatus } from "../../api/schedule";
import type { HubSchedules } from "../../client/hub-schedules";
import { hubCommand, type HubOptions, onHub } from "../hub/hub-command";
import { print, printJson, remark, table } from "../terminal";

const HEADING = ["NAME", "ORCHESTRATION", "CRON", "TIME ZONE", "NEXT", "LAST RUN"];
const ACTIONS = ["list", "pause", "resume", "fire"] as const;

export const schedulesCommand = hubCommand("schedules")
  .description("list the schedules, or pause, resume or fire one")
  .addArgument(new Argument("[action]").choices(ACTIONS).default("list"))
  .argument("[name]", "the schedule to pause, resume or fire")
  .action((action: (typeof ACTIONS)[number], name: string | undefined, options: HubOptions) => {
    if (action === "list") {
      if (name !== undefined) throw new RequestError("invalid", "perdure schedules list takes no name.");
      return onHub(options, ({ schedules }) => list(schedules, options));
    }
    if (name === undefined)
      throw new RequestError("invalid", `Name the schedule, as in perdure schedules ${action} nightly.`);
    return onHub(options, async ({ schedules }) => {
      if (action === "fire") return fire(schedules, name, options);
      await schedules[action](name);
      if (options.json) return printJson({ schedule: name, accepted: action });
      return print([`The ${action} request for '${name}' is stored. A worker will act on it.`]);
    });
  });

async function list(schedules: HubSchedules, { json }: HubOptions): Promise<void> {
  const all = await schedules.list();
  if (json) return printJson(all);
  if (all.length === 0) return remark("The task hub has no schedules.");
  return print(table([HEADING, ...all.map(toRow)]));
}

function toRow(status: ScheduleStatus): string[] {
  const { name, orchestration, cron, timeZone, nextTime, lastRun, waitingFor } = status;
  const waits = waitingFor.length > 0 ? ` (waits for ${waitingFor.join("; ")})` : "";
  const next = status.isPaused ? "paused" : (nextTime?.toISOString() ?? "-");
  return [name, orchestration, cron, timeZone, next + waits, lastRun?.instanceId ?? "-"];
}

async function fire(schedules: HubSchedules, name: string, { json }: HubOptions): Promise<void> {
  const fired = await schedules.fire(name);
  if (!fired.hasStarted)
    remark("The request is stored, but no worker has taken it yet. The run starts when one does.");
  return json ? printJson(fired) : print([fired.instanceId]);
}
