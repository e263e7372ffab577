import { RequestError } from "../api/request-error";
import type { ScheduleStatus } from "../api/schedule";
import type { InstanceRecord } from "../model/instance-record";
import type { MessageOf } from "../model/messages";
import {
  type Schedule,
  SCHEDULE_NAME,
  SCHEDULE_PREFIX,
  scheduleId,
  scheduleKey,
  type ScheduleState,
  scheduleStateOf,
  type ScheduleTable,
} from "../model/schedule-state";
import { nextTime } from "../model/timetable";
import { allPages } from "../storage/paging";
import type { Hub } from "../store/hub";
import { sleep } from "../system/clock";
import { startingWith } from "./filters";
import { confirmed } from "./refusals";
import { Sender } from "./sender";

/** Long enough for an app that has scaled to zero to start. */
const START_WAIT_MS = 30_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;

/** The app's own process knows its schedules before any worker has stored them. */
export interface WithSchedules {
  readonly schedules?: ScheduleTable;
}

/** The Instances row of every schedule that the hub has had, by name in lower case. */
export async function readSchedules({ instances }: Hub): Promise<Map<string, InstanceRecord>> {
  const where = startingWith(SCHEDULE_PREFIX);
  const found = new Map<string, InstanceRecord>();
  for await (const records of allPages((continuation) => instances.query({ where, continuation })))
    for (const record of records) found.set(scheduleKey(record.instanceId), record);
  return found;
}

/** What one can ask of a hub's schedules. */
export class HubSchedules {
  private readonly sender: Sender;

  constructor(
    private readonly hub: Hub,
    private readonly program?: WithSchedules,
  ) {
    this.sender = new Sender(hub);
  }

  async list(): Promise<ScheduleStatus[]> {
    const stored = await readSchedules(this.hub);
    const keys = new Set([...stored.keys(), ...(this.program?.schedules?.keys() ?? [])]);
    return [...keys].toSorted().flatMap((key) => {
      const record = stored.get(key);
      const state = currentState(this.hub, record, this.program?.schedules?.get(key));
      return state ? [toStatus(state, record?.waitingFor ?? [])] : [];
    });
  }

  pause(name: string): Promise<void> {
    return this.request(name, { to: "pause" });
  }

  resume(name: string): Promise<void> {
    return this.request(name, { to: "resume" });
  }

  /** Only a worker has the input, so the run exists once one has taken the request. */
  async fire(name: string): Promise<{ instanceId: string; hasStarted: boolean }> {
    const { instances, system } = this.hub;
    const { definition } = existing(this.hub, this.program, name, await instances.get(idOf(name)));
    const instanceId = `${definition.name}-${system.random.id()}`;
    await this.request(name, { to: "fire", instanceId });
    const giveUpAt = system.clock.elapsed() + START_WAIT_MS;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      // The request is stored, and a caller that saw a failure would fire a second run.
      const hasStarted = await instances.get(instanceId).then(Boolean, () => false);
      if (hasStarted || system.clock.elapsed() >= giveUpAt) return { instanceId, hasStarted };
      await sleep(system.clock, pauseMs);
    }
  }

  /** Resolves once it is stored. */
  async request(name: string, request: MessageOf<"schedule">["request"]): Promise<void> {
    const sending = this.sender.send(idOf(name), (stamp, record) => {
      existing(this.hub, this.program, name, record);
      return { kind: "schedule", stamp, app: this.hub.catalogue.own?.app, request };
    });
    await confirmed(sending);
  }
}

function existing(
  hub: Hub,
  program: WithSchedules | undefined,
  name: string,
  record: InstanceRecord | undefined,
): ScheduleState {
  const state = currentState(hub, record, program?.schedules?.get(name.toLowerCase()));
  if (!state) throw noSuchSchedule(name);
  return state;
}

function idOf(name: string): string {
  if (!SCHEDULE_NAME.test(name)) throw noSuchSchedule(name);
  return scheduleId(name);
}

/** Undefined if it has been removed, or never was. One that is in the code and not yet stored is about to begin. */
function currentState(
  hub: Hub,
  record: InstanceRecord | undefined,
  code: Schedule | undefined,
): ScheduleState | undefined {
  const stored = scheduleStateOf(record);
  if (stored && stored.removedAt === undefined) return stored;
  return (
    code && {
      missed: [],
      firings: [],
      ...stored,
      definition: code.definition,
      cursor: hub.system.clock.now(),
    }
  );
}

function toStatus(state: ScheduleState, waitingFor: readonly string[]): ScheduleStatus {
  const { definition, cursor, alarm, firings, isPaused = false, lastSkipped } = state;
  const next = isPaused ? undefined : (alarm?.at ?? nextTime(definition, cursor));
  const last = firings.at(-1);
  return {
    ...definition,
    isPaused,
    nextTime: next === undefined ? null : new Date(next),
    lastRun: last ? { instanceId: last.instanceId, time: new Date(last.time) } : null,
    lastSkippedTime: lastSkipped === undefined ? null : new Date(lastSkipped),
    waitingFor,
  };
}

function noSuchSchedule(name: string): RequestError {
  return new RequestError("notFound", `There is no schedule named ${JSON.stringify(name.slice(0, 200))}.`);
}
