import { readSchedules } from "../../client/hub-schedules";
import type { InstanceRecord } from "../../model/instance-record";
import type { Outbound } from "../../model/messages";
import { isSameDefinition, type Schedule, scheduleId, scheduleStateOf } from "../../model/schedule-state";
import { nudge, unorderedStamp } from "../../step/outbound";
import type { Hub } from "../../store/hub";
import { sleep } from "../../system/clock";
import { errorText } from "../../system/logger";
import type { BackgroundTasks } from "../background-tasks";
import type { Peers } from "../peers";
import type { Program } from "../program";
import { isAnotherApps, isLaterVersion } from "./obstacle";

/** By then its tick may have been cleared from its queue. */
const OVERDUE_MS = 10 * 60_000;
const RETRY_MS = 5000;

/**
 * Causes a step of each schedule that is not stored as this process's code has it. The worker that takes the step goes
 * by its own code, so any process may ask, even one of an old release or a standby app.
 */
export async function checkSchedules(hub: Hub, { schedules, list }: Program): Promise<void> {
  if (!schedules?.size) return;
  const { catalogue, queues, system } = hub;
  // An app that has not been seen for a day loses its schedules to any other on the hub.
  if (list) await catalogue.register(list);
  const stored = await readSchedules(hub);
  const check = { kind: "schedule", app: catalogue.own?.app, request: { to: "check" } } as const;
  const outbound: Outbound[] = [];
  for (const key of new Set([...schedules.keys(), ...stored.keys()])) {
    if (!(await needsStep(hub, key, schedules.get(key), stored.get(key)))) continue;
    const to = scheduleId(key);
    outbound.push(
      schedules.has(key)
        ? { to, message: { stamp: unorderedStamp(system), ...check } }
        : nudge(to, system, {}),
    );
  }
  // A crash before this leaves it to the next process, worker or sweep.
  await queues.send(outbound);
}

async function needsStep(
  hub: Hub,
  key: string,
  code: Schedule | undefined,
  record: InstanceRecord | undefined,
): Promise<boolean> {
  const { clock, logger } = hub.system;
  const state = scheduleStateOf(record);
  if (!state || state.removedAt !== undefined) return code !== undefined;
  if (record?.app !== undefined && (await isAnotherApps(hub, key, record.app))) {
    const fields = { schedule: key, otherApp: record.app };
    if (code)
      logger.error("A schedule does not run, since another app on the task hub has one of its name", fields);
    return false;
  }
  const isOverdue = clock.now() - (state.alarm?.at ?? Infinity) > OVERDUE_MS;
  return !code || !isSameDefinition(code.definition, state.definition) || isOverdue;
}

/** Checks the schedules whenever a worker's code may have become the one that counts. */
export class ScheduleChecks {
  private isWanted = false;
  private isRunning = false;

  constructor(
    private readonly hub: Hub,
    private readonly program: Program,
    private readonly peers: Peers,
    private readonly background: BackgroundTasks,
    private readonly stopped: AbortSignal,
  ) {}

  /** Calls that come together share one check. */
  soon(): void {
    this.isWanted = Boolean(this.program.schedules?.size);
    this.goOn();
  }

  /** A check that is wanted waits for the hub to reach format 2. */
  goOn(): void {
    if (!this.isWanted || this.isRunning || this.hub.format.version === 1) return;
    this.isRunning = true;
    this.background.add("check the schedules", this.run());
  }

  private async run(): Promise<void> {
    const { hub, stopped } = this;
    await sleep(hub.system.clock, 0, stopped);
    while (this.isWanted && !stopped.aborted) {
      this.isWanted = false;
      try {
        // Asking would only hand the partition to that worker, which has checked for itself.
        if (!this.peers.live.some((peer) => isLaterVersion(hub, peer)))
          await checkSchedules(hub, this.program);
      } catch (error) {
        hub.system.logger.warn("Could not check the schedules", { error: errorText(error) });
        this.isWanted = true;
        await sleep(hub.system.clock, RETRY_MS, stopped);
      }
    }
    this.isRunning = false;
  }
}
