import type { ParentLink, TaskOutcome } from "../model/history";
import { isFinal } from "../model/instance-record";
import type { WorkItem } from "../model/messages";
import { kindOf } from "../model/run";
import { readFailure, readParent } from "../store/event-rows";
import { blobFolder } from "../store/large-values";
import { fingerprint, type MicrosoftCommits } from "./microsoft-commits";
import { activityInput, EventType, parseTime } from "./microsoft-formats";
import { readOutline } from "./outline";
import { loneStamp } from "./stamps";
import { type Found, nudgeOnce, type Translated, type Translation } from "./translation";

/** With the translator's pauses, this outlasts the five minutes for which Microsoft's workers lock a message. */
const DELIVERIES_TO_WAIT_FOR_A_PARENT = 14;
const DELIVERIES_TO_WAIT_FOR_A_ROW = 3;
/** Replay ignores a response that no request awaits, so this event does nothing but run the code. */
const WAKE = { kind: "event", name: "entity-request:takeover" } as const;

type Call = Pick<ParentLink, "instanceId" | "executionId" | "taskId">;

export async function forOrchestration(found: Found): Promise<Translation> {
  const commits = await found.commitsOf(found.to);
  const translation = await translateEvent(found, commits);
  if (typeof translation !== "object" || !commits.owes) return translation;
  const executionId = commits.executionId ?? "";
  const repair =
    commits.owes === "status"
      ? { messages: [nudgeOnce(executionId)] }
      : await toRun({ ...found, stamp: loneStamp(executionId, found.timestamp) }, WAKE);
  return { ...translation, messages: [...repair.messages, ...translation.messages] };
}

/** Undefined if the activity has its result, or will be scheduled again. */
export async function toWorkItem(found: Found): Promise<WorkItem | undefined> {
  const { hub, commitsOf, event, to, executionId = "" } = found;
  const commits = await commitsOf(to);
  const taskId = event.EventId;
  if (commits.executionId === executionId && commits.open.tasks.get(taskId) !== "activity") return undefined;
  const record = commits.executionId === executionId ? await hub.instances.get(to) : undefined;
  return {
    instanceId: to,
    runId: record?.runId ?? executionId,
    executionId,
    taskId,
    name: event.Name ?? "",
    version: commits.version,
    input: activityInput(event.Input),
    attempt: 1,
    firstTaskId: taskId,
  };
}

/** A child that began from a lost episode must not end before its parent has run that episode again. */
export async function mustWaitForParent(found: Found): Promise<boolean> {
  const { parent } = await found.commitsOf(found.to);
  return parent !== undefined && (await standingOf(found, parent, found.to)) === "expected";
}

async function translateEvent(found: Found, commits: MicrosoftCommits): Promise<Translation> {
  const { event, timestamp } = found;
  const { TaskScheduledId: taskId = -1, Result: result, Reason: reason } = event;
  const failed = {
    timestamp,
    taskId,
    reason: reason ?? "",
    details: event.Details,
    failure: readFailure(event.FailureDetails),
  };
  switch (event.EventType) {
    case EventType.ExecutionStarted:
      return start(found);
    case EventType.TaskCompleted:
      return outcome(found, commits, { type: "TaskCompleted", timestamp, taskId, result });
    case EventType.TaskFailed:
      return outcome(found, commits, { type: "TaskFailed", ...failed });
    case EventType.SubOrchestrationInstanceCompleted:
      return childOutcome(found, { type: "SubOrchestrationInstanceCompleted", timestamp, taskId, result });
    case EventType.SubOrchestrationInstanceFailed:
      return childOutcome(found, { type: "SubOrchestrationInstanceFailed", ...failed });
    case EventType.TimerFired: {
      // Microsoft's engine rounds the delay down, so the message shows early.
      const fireAt = parseTime(event.FireAt ?? event.Timestamp);
      const fired = { type: "TimerFired", timestamp, taskId: event.TimerId ?? -1, fireAt } as const;
      return { ...outcome(found, commits, fired), dueAt: fireAt };
    }
    case EventType.EventRaised:
      return raised(found, commits);
    case EventType.ExecutionTerminated:
      return toRun(found, { kind: "terminate", reason: event.Input });
    case EventType.ExecutionSuspended:
      if (isRecorded(found, commits, "ExecutionSuspended", reason)) return { messages: [] };
      return toRun(found, { kind: "suspend", reason });
    case EventType.ExecutionResumed:
      if (isRecorded(found, commits, "ExecutionResumed", reason)) return { messages: [] };
      return toRun(found, { kind: "resume", reason });
    case EventType.GenericEvent:
      // A rewind, which has already erased the failure from the history.
      return toRun(found, WAKE);
    default:
      return undefined;
  }
}

async function start(found: Found): Promise<Translation> {
  const { hub, tags, commitsOf, event, to, executionId, deliveries } = found;
  const parent = readParent(event.ParentInstance);
  if (parent) {
    const isAwaited = awaitsChild(await commitsOf(parent.instanceId), parent, to);
    if (isAwaited && event.Tags) {
      const columns = { Tags: JSON.stringify(event.Tags) };
      tags.expectChild(parent, await hub.largeValues.spill(`${blobFolder(to)}tags-`, columns));
    }
    const child = { name: event.Name ?? "", version: event.Version || undefined, input: event.Input };
    return { messages: isAwaited ? [{ kind: "startChild", parent, ...child }] : [] };
  }
  // A client sends the start first. The Pending row that follows is the claim, and acknowledges it.
  const record = await hub.instances.get(to);
  if (record && record.runId === executionId)
    return { messages: [{ kind: "start", runId: record.runId, rewinds: 0 }] };
  const mayYetBeClaimed =
    !record || (isFinal(record.status) && record.createdAt < parseTime(event.Timestamp));
  return mayYetBeClaimed && deliveries < DELIVERIES_TO_WAIT_FOR_A_ROW ? "later" : { messages: [] };
}

/** An episode that is run again may give the id to another task, so only a committed task's outcome counts. */
function outcome({ executionId }: Found, commits: MicrosoftCommits, settled: TaskOutcome): Translated {
  const isAwaited =
    executionId !== undefined &&
    executionId === commits.executionId &&
    commits.open.tasks.has(settled.taskId);
  return { messages: isAwaited ? [{ kind: "outcome", executionId, outcome: settled }] : [] };
}

/** A child is not run again as an activity is, so its outcome waits for a lost episode's second run. */
async function childOutcome(found: Found, settled: TaskOutcome): Promise<Translation> {
  const { to, executionId = "", senderId } = found;
  const standing = await standingOf(found, { instanceId: to, executionId, taskId: settled.taskId }, senderId);
  if (standing === "expected") return "later";
  return { messages: standing === "made" ? [{ kind: "outcome", executionId, outcome: settled }] : [] };
}

/** Whether the parent's history has the call that started a child, may yet get it, or never will. */
async function standingOf(
  found: Found,
  call: Call,
  childId: string,
): Promise<"made" | "expected" | "unknown"> {
  const { hub, commitsOf, deliveries } = found;
  const commits = await commitsOf(call.instanceId);
  if (awaitsChild(commits, call, childId)) return "made";
  if (commits.executionId !== call.executionId) return "unknown";

  const head = await hub.history.readHead(call.instanceId);
  if (head.ledger.run && (head.executionId !== call.executionId || head.ledger.run.end)) return "unknown";
  const events = await readOutline(found, head);
  const action = events.find((event) => "id" in event && event.id === call.taskId);
  if (action)
    return action.type === "SubOrchestrationInstanceCreated" && action.instanceId === childId
      ? "made"
      : "unknown";
  return deliveries < DELIVERIES_TO_WAIT_FOR_A_PARENT ? "expected" : "unknown";
}

function awaitsChild({ executionId, open }: MicrosoftCommits, call: Call, childId: string): boolean {
  const task = open.tasks.get(call.taskId);
  return executionId === call.executionId && typeof task === "object" && task.childId === childId;
}

async function raised(found: Found, commits: MicrosoftCommits): Promise<Translation> {
  const { Name: name = "", Input: input } = found.event;
  if (kindOf(found.senderId) === "orchestration") {
    if (isRecorded(found, commits, name, input)) return { messages: [] };
    return toRun(found, { kind: "event", name, input });
  }
  const { executionId } = commits;
  if (executionId === undefined || !commits.requests.has(name)) return { messages: [] };
  const lockset = commits.requests.get(name);
  return {
    messages: [{ kind: "response", executionId, requestId: name, response: input ?? "null", lockset }],
  };
}

/** Whether Microsoft's engine committed this very message, and died before deleting it. */
function isRecorded(
  { deliveries, timestamp }: Found,
  { recorded }: MicrosoftCommits,
  name: string,
  content: string | undefined,
): boolean {
  return deliveries > 1 && recorded.has(fingerprint(timestamp, name, content));
}

type RunMessage =
  | { readonly kind: "event"; readonly name: string; readonly input?: string }
  | { readonly kind: "terminate" | "suspend" | "resume"; readonly reason: string | undefined };

/** Microsoft's clients address an id, not a run. */
async function toRun({ hub, to, stamp }: Found, message: RunMessage): Promise<Translated> {
  const record = await hub.instances.get(to);
  return { messages: record ? [{ ...message, stamp, runId: record.runId }] : [] };
}
