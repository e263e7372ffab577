import { z } from "zod";
import { RequestError } from "../../api/request-error";
import { type HistoryEvent, MICROSOFT_FORMAT } from "../../model/history";
import { NEWEST_RULES_FORMAT } from "../../replay/rules";
import { errorText } from "../../system/logger";
import { type CheckedApp, checkHistory } from "./check-history";
import { problemOf, type ReplayReport } from "./check-hub";

const base = z.looseObject({
  timestamp: z.number(),
  input: z.string().optional(),
  result: z.string().optional(),
  truncated: z.undefined("Values were cut short. Save the history without maxValueLength").optional(),
});
const id = z.int();
const name = z.string();
const format = z.int().positive().max(NEWEST_RULES_FORMAT, "A newer release of Perdure recorded it");

const event = z.discriminatedUnion("type", [
  base.extend({ type: z.literal("ExecutionStarted"), instanceId: z.string(), executionId: z.string(), name }),
  base.extend({
    type: z.literal("ExecutionCompleted"),
    status: z.enum(["Completed", "Failed", "Canceled", "Terminated"]),
  }),
  base.extend({ type: z.literal("TaskScheduled"), id, name }),
  base.extend({ type: z.literal("SubOrchestrationInstanceCreated"), id, name, instanceId: z.string() }),
  base.extend({ type: z.literal("EventSent"), id, name, instanceId: z.string(), input: z.string() }),
  base.extend({ type: z.literal("TimerCreated"), id, fireAt: z.number() }),
  base.extend({ type: z.literal("EventRaised"), name, backlogPosition: id.optional() }),
  base.extend({
    type: z.literal("CancelRequested"),
    reason: z.string().optional(),
    timeoutMs: z.number().optional(),
  }),
  base.extend({ type: z.literal("BacklogArrived"), upTo: id }),
  base.extend({ type: z.enum(["UpdateReceived", "CallbackReceived"]), updateId: z.string(), name }),
  base.extend({ type: z.literal("UpdateAnswered"), updateId: z.string(), outcome: z.string() }),
  base.extend({ type: z.literal("CallbackCreated"), place: z.string(), url: z.string() }),
  base.extend({
    type: z.enum(["TaskCompleted", "SubOrchestrationInstanceCompleted", "TimerFired"]),
    taskId: id,
  }),
  base.extend({
    type: z.enum(["TaskFailed", "SubOrchestrationInstanceFailed"]),
    taskId: id,
    reason: z.string(),
  }),
  base.extend({ type: z.literal("OrchestratorStarted"), format: format.optional() }),
  base.extend({
    type: z.enum([
      "OrchestratorCompleted",
      "ExecutionTerminated",
      "ExecutionSuspended",
      "ExecutionResumed",
      "GenericEvent",
    ]),
  }),
]);

const savedHistory = z.object({ length: z.int().optional(), events: z.array(event) });

/** Replays `{ events }`, as the management API and `perdure show --history --json` give it. */
export async function checkSavedHistory(app: CheckedApp, json: string): Promise<ReplayReport> {
  const events = parseHistory(json);
  const started = events.find((event) => event.type === "ExecutionStarted");
  if (!started) return refuse("It has no ExecutionStarted event");
  const failure = await checkHistory(app, events);
  return { checked: 1, problems: failure ? [problemOf(started, failure)] : [] };
}

function parseHistory(json: string): HistoryEvent[] {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (error) {
    return refuse(`It is not JSON: ${errorText(error)}`);
  }
  const { data, error } = savedHistory.safeParse(value);
  if (!data) {
    const [issue] = error.issues;
    return refuse(`${issue?.message} (at ${z.core.toDotPath(issue?.path ?? []) || "the top"})`);
  }
  const { events, length = events.length } = data;
  if (length !== events.length) return refuse(`It is one page, with ${events.length} of ${length} events`);
  for (const saved of events) if (saved.legacy) saved.format = MICROSOFT_FORMAT;
  return events as HistoryEvent[];
}

function refuse(cause: string): never {
  throw new RequestError("invalid", `This is not a whole saved history. ${cause}.`);
}
