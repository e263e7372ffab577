import { type Message, type Outbound, reportsLoss } from "../../model/messages";
import type { Obstacle } from "../../model/obstacle";
import type { ScheduleRun } from "../../model/run";
import { type Schedule, type ScheduleState, scheduleStateOf } from "../../model/schedule-state";
import { nextTime } from "../../model/timetable";
import { type Decision, type Instance, lastCommit, type Step } from "../step";
import { admitMessages, unclaimedRun } from "../unclaimed";
import { Planner, type RunSightings, timeOfStamp } from "./planner";

type ScheduleStep = Step<ScheduleRun, undefined> & ScheduleFacts;

/** What was loaded for a step. */
export interface ScheduleFacts {
  /** As this worker's code has it. Undefined if that has none of the name. */
  readonly code: Schedule | undefined;
  /** Present if another worker's code is to decide. */
  readonly obstacle: Obstacle | undefined;
  readonly app: string | undefined;
  readonly sightings: RunSightings;
}

/** If the History table has been lost, the Instances row has all that it takes to go on. */
export function storedState({ run, record }: Instance): ScheduleState | undefined {
  return scheduleStateOf(run ?? record);
}

/** Whether a message that has no mark is one that the schedule still waits for. */
export function isAwaited(state: ScheduleState | undefined, message: Message): boolean {
  if (message.kind === "tick") return message.alarm === state?.alarm?.id;
  if (message.kind !== "outcome") return false;
  return (
    state?.firings.some(({ number, hasEnded }) => number === message.outcome.taskId && !hasEnded) ?? false
  );
}

/** Whatever its messages, a step follows this worker's code, starts the runs that are due, and sets the next alarm. */
export function decideSchedule(step: ScheduleStep): Decision<undefined> {
  const { instance, code, obstacle, sightings, settings, system, app } = step;
  if (obstacle) return { dispositionOf: () => "forAnotherWorker", memory: undefined, obstacle };
  const now = system.clock.now();
  const stored = storedState(instance);
  const before = stored ?? (code && firstState(step, code));
  if (!before) return { dispositionOf: () => "unwanted", memory: undefined };

  const { recorded, ready, dispositionOf } = admitMessages(
    step,
    (message) => "stamp" in message || isAwaited(stored, message),
  );
  if (recorded.size === 0) return { dispositionOf, memory: undefined };

  const planner = new Planner(before, { code, sightings, now, app, version: settings.defaultVersion });
  if (!stored) planner.news.push({ what: "began" });
  planner.plan(ready);
  const isAlarmSpent = [...recorded].some((message) => message.kind === "tick" || reportsLoss(message));
  const { alarm, tick } = alarmAfter(instance, planner.state, isAlarmSpent);
  const run: ScheduleRun = {
    ...(instance.run ?? { kind: "schedule", ...unclaimedRun(step, instance.record?.runId) }),
    app,
    customStatus: JSON.stringify({ ...planner.state, alarm }),
    news: planner.news,
    updatedAt: now,
  };
  const outbound = tick ? [...planner.starts, tick] : planner.starts;
  // A schedule has no tasks, so this commit's chain takes on all that earlier ones owed.
  return { dispositionOf, memory: undefined, change: { run, events: [], outbound, earlierTasks: "forget" } };
}

/** It counts from when it was first asked for, however long that took to reach a worker that has it. */
function firstState({ inbound, system }: Step, { definition }: Schedule): ScheduleState {
  const askedAt = inbound.flatMap(({ messages }) =>
    messages.flatMap((message) => (message.kind === "schedule" ? timeOfStamp(message.stamp) : [])),
  );
  return { definition, cursor: Math.min(system.clock.now(), ...askedAt), missed: [], firings: [] };
}

/** Sees to it that a tick comes at the next time. One that is no longer wanted is dropped when it comes. */
function alarmAfter(
  instance: Instance,
  { definition, cursor, alarm, isPaused, removedAt }: ScheduleState,
  isSpent: boolean,
): { alarm?: ScheduleState["alarm"]; tick?: Outbound } {
  const at = isPaused || removedAt !== undefined ? undefined : nextTime(definition, cursor);
  if (at === undefined) return {};
  if (alarm?.at === at && !isSpent) return { alarm };
  const id = lastCommit(instance) + 1;
  return {
    alarm: { id, at },
    tick: { to: instance.instanceId, dueAt: at, message: { kind: "tick", alarm: id } },
  };
}
