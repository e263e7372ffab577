import { type Arrival, type SideRow, withSideRows } from "../../model/history";
import { callbackKey, isUpdate, replyTo, textLength, updateKey, waitingRefusal } from "../../model/updates";
import type { Carried, Episode } from "../../replay/episode";
import type { Intake, OrchestrationStep, Progress } from "./stages";

// What updates and callbacks mean outside the code: which are new, what the history keeps, and their replies.

const FIRST_FORMAT_WITH_SIDE_ROWS = 2;

/** Leaves out the updates that have a reply, or wait for the execution to begin. The code knows those that wait for it. */
export function withNewUpdates({ answered }: OrchestrationStep, intake: Intake): Intake {
  const { run } = intake;
  if (!run || !intake.arrivals.some(isUpdate)) return intake;
  const waiting = run.opening?.arrivals.filter(isUpdate) ?? [];
  const length = waiting.reduce((sum, update) => sum + textLength(update), 0);
  const refusal = waitingRefusal(waiting.length, length);
  const seen = new Set(waiting.map(({ updateId }) => updateId));
  const updateReplies = [...(intake.updateReplies ?? [])];
  const arrivals = intake.arrivals.filter((arrival) => {
    if (!isUpdate(arrival)) return true;
    // An execution that has yet to begin has made no callback.
    if (arrival.type === "CallbackReceived") return !run.opening;
    if (answered?.has(updateKey(run.runId, arrival.updateId)) || seen.has(arrival.updateId)) return false;
    seen.add(arrival.updateId);
    if (refusal) updateReplies.push(replyTo(arrival, refusal));
    return !refusal;
  });
  return { ...intake, arrivals: withPostsBeforeLaterTimers(arrivals), updateReplies };
}

/** A queue may give a callback's timeout ahead of a POST that was made in time. A timer may always be late. */
function withPostsBeforeLaterTimers(arrivals: Intake["arrivals"]): Intake["arrivals"] {
  const posts = arrivals.filter(isUpdate).filter(({ type }) => type === "CallbackReceived");
  const last = posts.at(-1);
  if (!last) return arrivals;
  const postedAt = posts.reduce((earliest, { timestamp }) => Math.min(earliest, timestamp), Infinity);
  const isLater = (each: Intake["arrivals"][number]): boolean =>
    "outcome" in each && each.outcome.type === "TimerFired" && each.outcome.fireAt > postedAt;
  const upToLast = arrivals.slice(0, arrivals.indexOf(last) + 1);
  return [
    ...upToLast.filter((each) => !isLater(each)),
    ...upToLast.filter(isLater),
    ...arrivals.slice(upToLast.length),
  ];
}

export function withUpdateNews(before: Progress, { updates, actions, ending }: Episode): Progress {
  if (!updates) return before;
  const { executionId } = before.run;
  const events = [...before.events.filter((event) => !updates.leftOut.has(event)), ...updates.rows];
  // An older execution may be Microsoft's, whose takeover needs an episode of its own.
  const isOurs = (before.run.format ?? 1) > 1;
  const isWithoutTrace =
    isOurs && updates.leftOut.size > 0 && events.length + actions.length === 1 && !ending;
  // The run's `updatedAt` moves on even then, so no later episode's time is behind the clock of the code in memory.
  return {
    ...before,
    events: isWithoutTrace ? [] : events,
    updateReplies: [...(before.updateReplies ?? []), ...updates.replies],
    callbackReplies: updates.callbacks.map((change) => ({ executionId, ...change })),
  };
}

/** What waits for the next execution, in the order it came. An update may have come in the midst of the backlog. */
export function carriedArrivals(
  carried: readonly Carried[],
  backlogEnd: number,
  timestamp: number,
): Arrival[] {
  const arrivals: Arrival[] = [];
  let arrivedUpTo = 0;
  const letBacklogArrive = (upTo: number): void => {
    if (upTo > arrivedUpTo) arrivals.push({ type: "BacklogArrived", timestamp, upTo });
    arrivedUpTo = Math.max(arrivedUpTo, upTo);
  };
  for (const item of carried) {
    letBacklogArrive("update" in item ? item.afterBacklog : backlogEnd);
    arrivals.push("update" in item ? item.update : item);
  }
  letBacklogArrive(backlogEnd);
  return arrivals;
}

/** Puts the step's replies in the ledger, and moves those that an earlier commit has stored to side rows. */
export function withReplies({ instance }: OrchestrationStep, before: Progress): Progress {
  const stored = instance.ledger.run?.replies ?? [];
  const added = newReplies(before);
  if (stored.length + added.length === 0) return before;
  const hasSideRows = instance.hubFormat >= FIRST_FORMAT_WITH_SIDE_ROWS;
  const byKey = new Map([...(hasSideRows ? [] : stored), ...added].map((reply) => [reply.key, reply]));
  const run = { ...before.run, replies: byKey.size > 0 ? [...byKey.values()] : undefined };
  return withSideRows({ ...before, run }, { put: hasSideRows ? stored : [] });
}

function newReplies({ run, updateReplies = [], callbackReplies = [] }: Progress): SideRow[] {
  return [
    ...updateReplies.map((reply) => ({
      key: updateKey(run.runId, reply.updateId),
      text: JSON.stringify(reply),
    })),
    ...callbackReplies.map((reply) => ({ key: callbackKey(reply.name), text: JSON.stringify(reply) })),
  ];
}
