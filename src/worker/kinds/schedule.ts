import { childStartId, isSameCall } from "../../model/claims";
import { isFinal } from "../../model/instance-record";
import { PURGE_MEMORY_MS } from "../../model/message-order";
import type { Outbound } from "../../model/messages";
import type { ScheduleRun } from "../../model/run";
import { type Firing, linkToSchedule, scheduleKey, type ScheduleState } from "../../model/schedule-state";
import { decideSchedule, isAwaited, type ScheduleFacts, storedState } from "../../step/schedule/decide";
import type { RunSightings } from "../../step/schedule/planner";
import type { Inbound } from "../../step/step";
import { emptyHead } from "../../store/history-store";
import { clearWorkerHolds } from "../../store/holds";
import type { Hub } from "../../store/hub";
import { InternalInstance } from "../../store/internal-instance";
import { pLimit } from "../../system/concurrency";
import type { Peers } from "../peers";
import type { Program } from "../program";
import { scheduleObstacle } from "../schedules/obstacle";
import type { Kind } from "./kind";

const PARALLEL_STEPS = 16;
/** With the pauses between them, about a minute. */
const DELIVERIES_TO_FIND_THE_CODE = 12;

/** Has a tick sent some other way than through the outbox. */
export type TakeTick = (tick: Outbound) => void;

export function scheduleKind(
  hub: Hub,
  program: Program,
  peers: Peers,
  takeTick: TakeTick | undefined,
): Kind<InternalInstance<ScheduleRun>, undefined, ScheduleFacts> {
  return {
    slots: pLimit(PARALLEL_STEPS),
    // Whoever sees a run finds it in the list of schedules too, and a lost history cannot fire its time again.
    publishesBeforeSending: true,
    open: (instanceId) => new InternalInstance(hub, emptyHead(instanceId)),
    // An old reading would take a later tick for an unwanted one.
    expects: (instance, _, message) => isAwaited(storedState(instance), message),
    hasWork: () => false,
    attempt: () => undefined,

    async load(instance, inbound) {
      const key = scheduleKey(instance.instanceId);
      const code = program.schedules?.get(key);
      const state = storedState(instance);
      const isInUse = state !== undefined && state.removedAt === undefined;
      const requests = requestsIn(inbound);
      const obstacle = await scheduleObstacle(hub, peers, {
        key,
        app: isInUse ? (instance.run ?? instance.record)?.app : requests[0]?.app,
        isInCode: code !== undefined,
        isNewlyAskedFor: !isInUse && requests.some(({ count }) => count <= DELIVERIES_TO_FIND_THE_CODE),
        format: instance.hubFormat,
      });
      if (!obstacle) instance.record &&= await clearWorkerHolds(hub, instance.record);
      const minds = !obstacle && state && code?.definition.overlap === "skip" && mayFire(hub, state);
      const sightings = minds ? await lookForRuns(hub, state) : new Map();
      return { code, obstacle, sightings, app: hub.catalogue.own?.app };
    },

    decide(step) {
      const decision = decideSchedule(step);
      const { change } = decision;
      if (!takeTick || !change) return decision;
      const isTick = ({ message }: Outbound): boolean => message.kind === "tick";
      change.outbound.filter(isTick).forEach(takeTick);
      return {
        ...decision,
        change: { ...change, outbound: change.outbound.filter((each) => !isTick(each)) },
      };
    },
  };
}

/** Who sent each, and how often it has been delivered. */
function requestsIn(inbound: readonly Inbound[]): { app: string | undefined; count: number }[] {
  return inbound.flatMap(({ messages, delivery: { count } }) =>
    messages.flatMap((message) => (message.kind === "schedule" ? { app: message.app, count } : [])),
  );
}

function mayFire({ system }: Hub, { alarm, missed }: ScheduleState): boolean {
  return missed.length > 0 || (alarm?.at ?? 0) <= system.clock.now();
}

/** Word of a run's end is not enough: it can be lost with its queue, and a failed run can be rewound. */
async function lookForRuns(hub: Hub, { definition, firings }: ScheduleState): Promise<RunSightings> {
  const look = async (firing: Firing): Promise<"ended" | "unfinished" | "notStarted"> => {
    const link = linkToSchedule(definition.name, firing);
    const record = await hub.instances.get(firing.instanceId);
    if (record) {
      // A run tells its schedule before it writes its final status.
      const isLagging = firing.hasEnded && record.rewinds === 0 && isSameCall(record.parent, link);
      return isFinal(record.status) || isLagging ? "ended" : "unfinished";
    }
    if (firing.hasEnded || hub.system.clock.now() - firing.sentAt > PURGE_MEMORY_MS) return "ended";
    const tombstone = await hub.notes.get("tombstone", firing.instanceId);
    return tombstone?.childStarts.includes(childStartId(link)) ? "ended" : "notStarted";
  };
  return new Map(
    await Promise.all(firings.map(async (firing) => [firing.number, await look(firing)] as const)),
  );
}
