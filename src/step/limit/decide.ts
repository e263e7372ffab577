import { type Holder, IN_USE, type LimitRun } from "../../model/limit-run";
import { describeLimit, type Waiter } from "../../model/limits";
import { type Outbound, reportsLoss } from "../../model/messages";
import { HEAD_START_MS, type Permit } from "../../model/work-item";
import { droppedActivity } from "../failures";
import { nudge, orderedStamp, unorderedStamp } from "../outbound";
import { ask, giveBack } from "../permits";
import type { Decision } from "../step";
import { type Intake, type LimitStep, PATIENCE_MS } from "./intake";
import type { Line } from "./line";
import { restMsOf } from "./slots";

/** An activity gets its permit early enough to cross the work-item queue. It waits out the rest without a slot. */
const ACTIVITY_LEAD_MS = 2000;
const MOST_SERVED_IN_A_STEP = 256;
/** A longer timer goes through a queue, which may be a second late. */
const LONGEST_EXACT_TIMER_MS = 4000;
const LONGEST_TIME_BETWEEN_CHECKS_MS = 24 * 3600_000;
/** Past this age, only a new message has the holders looked at. */
const OLDEST_WATCHED_MS = 30 * 24 * 3600_000;

/** What was read for a step, as its intake asked. */
export interface LimitReading {
  readonly line: Line;
  /** Of the runs at the front of the line, those that want no more activities. */
  readonly calledOffRuns: ReadonlySet<string>;
  /** The serials of the overdue holders that will never give their permits back. */
  readonly abandoned: readonly number[];
}

/** How much of the line's front to read. */
export function frontWanted({ run, slots, overdue }: Intake): number {
  const ready = slots.readyWithin(ACTIVITY_LEAD_MS) + overdue.length;
  if (ready === 0) return 0;
  return run.hasMoreToServe ? MOST_SERVED_IN_A_STEP : Math.min(ready, MOST_SERVED_IN_A_STEP);
}

/** Whether another step must follow without any message. */
export function hasWork(run: LimitRun | undefined): boolean {
  return run?.hasMoreToServe === true || run?.line.withdrawn !== undefined;
}

export function hasNews({ chain }: LimitStep, { recorded, run }: Intake): boolean {
  return recorded.size > 0 || (chain !== undefined && hasWork(run));
}

/** Lets waiters join and leave the line, and gives permits to as many of the first as there are slots for. */
export function decideLimit(step: LimitStep, intake: Intake, reading: LimitReading): Decision<never> {
  const { run: before, slots, ready: messages, dispositionOf } = intake;
  const now = step.system.clock.now();
  for (const serial of reading.abandoned) slots.release(serial, now);
  const { line } = reading;
  const outbound: Outbound[] = [];
  for (const message of messages) {
    if (message.kind === "withdraw") outbound.push(...withdrawn(line.withdraw(message.waiterId), now));
    if (message.kind !== "ask") continue;
    const { waiter } = message;
    if (waiter.afterLoss) outbound.push(...giveBack(line.withdraw(waiter.id)?.permits ?? []));
    if (!line.add(waiter)) outbound.push(...giveBack(waiter.permits));
  }
  const { lastSerial, sent } = serve(step, intake, reading);

  const hasMoreToServe = !line.first && !line.isEmpty && slots.readyWithin(ACTIVITY_LEAD_MS) > 0;
  const { alarm, ...timers } = alarmFor(step, intake, line);
  const { checkAt, reminders } = nextCheck(step, intake, line);
  const { sideRows, line: span } = line.toStore();
  const run: LimitRun = {
    ...before,
    customStatus: slots.holders.size > 0 || !line.isEmpty ? IN_USE : undefined,
    lastSerial,
    holders: [...slots.holders.values()],
    resting: slots.resting,
    line: span,
    hasMoreToServe: hasMoreToServe || undefined,
    alarm,
    checkAt,
    updatedAt: now,
  };
  const recoveredAnchors = messages.flatMap((each) => (each.kind === "nudge" ? (each.recovers ?? []) : []));
  const allOutbound = [...sent, ...outbound, ...lineReports(step, run, reading), ...reminders];
  return {
    dispositionOf,
    memory: undefined,
    change: { run, events: [], sideRows, outbound: allOutbound, recoveredAnchors, ...timers },
    isClosed: (taskId) => taskId !== alarm?.id,
  };
}

function serve(
  step: LimitStep,
  { run, slots }: Intake,
  { line, calledOffRuns }: LimitReading,
): { lastSerial: number; sent: Outbound[] } {
  const now = step.system.clock.now();
  const sent: Outbound[] = [];
  let { lastSerial } = run;
  for (let waiter = line.first; waiter; waiter = line.first) {
    const { id: waiterId, instanceId, runId, item } = waiter;
    if (item && calledOffRuns.has(runId)) {
      sent.push(...giveBack(waiter.permits));
    } else {
      const slot = slots.take(leadMsFor(waiter));
      if (slot === undefined) break;
      // By the time, so that serials go on rising even if the ledger is lost.
      const serial = (lastSerial = Math.max(lastSerial + 1, Math.floor(now) * 1000));
      slots.holders.set(serial, {
        serial,
        slot,
        since: now,
        waiterId,
        instanceId,
        runId,
        isRun: !item || undefined,
      });
      sent.push(
        ...passOn(step, waiter, { from: step.instance.instanceId, serial, slot, restMs: restMsOf(run.rule) }),
      );
    }
    line.removeFirst();
  }
  return { lastSerial, sent };
}

/** A run begins in a step, which cannot wait without a slot. */
function leadMsFor(waiter: Waiter | undefined): number {
  return waiter && !waiter.item ? HEAD_START_MS : ACTIVITY_LEAD_MS;
}

function passOn(step: LimitStep, waiter: Waiter, permit: Permit): Outbound[] {
  const { id: waiterId, instanceId: to, item, next } = waiter;
  const permits = [...waiter.permits, permit];
  if (next.length > 0) return ask({ ...waiter, permits }, next, (target) => orderedStamp(step, target));
  if (item) return [{ to, message: { kind: "dispatch", item: { ...item, permits } } }];
  return [{ to, message: { kind: "admit", waiterId, permits } }];
}

/** A cancelled activity stays open until it has an outcome. */
function withdrawn(waiter: Waiter | undefined, now: number): Outbound[] {
  const { item, permits = [] } = waiter ?? {};
  if (!item) return giveBack(permits);
  const message = {
    kind: "outcome",
    executionId: item.executionId,
    outcome: droppedActivity(item, now),
  } as const;
  return [...giveBack(permits), { to: item.instanceId, message }];
}

/** The changes add up to the same in any order. */
function lineReports(step: LimitStep, { rule }: LimitRun, { line, calledOffRuns }: LimitReading): Outbound[] {
  const byRun = new Map<string, { to: string; change: number }>();
  const count = ({ instanceId: to, runId, item }: Waiter, change: number): void => {
    if (item && !calledOffRuns.has(runId))
      byRun.set(runId, { to, change: (byRun.get(runId)?.change ?? 0) + change });
  };
  for (const waiter of line.joined) count(waiter, 1);
  for (const waiter of line.left) count(waiter, -1);
  return Array.from(byRun).flatMap(([runId, { to, change }]): Outbound[] => {
    const report = {
      kind: "inLine",
      stamp: unorderedStamp(step.system),
      runId,
      line: describeLimit(rule),
      change,
    } as const;
    return change === 0 ? [] : [{ to, message: report }];
  });
}

/** A nudge may mean that the last alarm went down with its worker. */
function alarmFor(
  { instance, system }: LimitStep,
  { run, slots, ready: messages }: Intake,
  line: Line,
): Pick<LimitRun, "alarm"> & Pick<NonNullable<Decision["change"]>, "tasks" | "cancelledTimers"> {
  const restEndsAt = line.isEmpty ? undefined : slots.nextRestEndsAt;
  const at = restEndsAt === undefined ? undefined : restEndsAt - leadMsFor(line.first);
  const isStillSet = !messages.some(({ kind }) => kind === "outcome" || kind === "nudge");
  if (isStillSet && at === run.alarm?.at) return { alarm: run.alarm };
  const cancelledTimers = run.alarm ? [run.alarm.id] : [];
  if (at === undefined) return { cancelledTimers };
  const id = instance.ledger.commit + 1;
  const isFar = at - system.clock.now() > LONGEST_EXACT_TIMER_MS;
  const fireAt = isFar && line.first && !line.first.item ? at - ACTIVITY_LEAD_MS : at;
  return {
    alarm: { id, at },
    cancelledTimers,
    tasks: [{ kind: "timer", id, executionId: run.executionId, fireAt }],
  };
}

/** Only a loss in storage keeps a permit from coming back, so the looks grow rarer as the holders grow older. */
function nextCheck(
  { instance, system }: LimitStep,
  { run, slots, ready: messages }: Intake,
  line: Line,
): { checkAt: number | undefined; reminders: Outbound[] } {
  const now = system.clock.now();
  if ((run.checkAt ?? now) > now && !messages.some(reportsLoss))
    return { checkAt: run.checkAt, reminders: [] };
  const [oldest] = slots.holders.values();
  const isOld = ({ since }: Holder): boolean => now - since > OLDEST_WATCHED_MS;
  const hasWatchedEnough = run.checkAt !== undefined && [...slots.holders.values()].every(isOld);
  if (!oldest || line.isEmpty || hasWatchedEnough) return { checkAt: undefined, reminders: [] };
  const dueAt = now + Math.min(Math.max(now - oldest.since, PATIENCE_MS), LONGEST_TIME_BETWEEN_CHECKS_MS);
  return { checkAt: dueAt, reminders: [nudge(instance.instanceId, system, { dueAt })] };
}
