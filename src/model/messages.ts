import { z } from "zod";
import type { Tags } from "../api/tags";
import type { EntityRequest } from "./entity-protocol";
import type { Failure, ParentLink, TaskOutcome } from "./history";
import { type InstanceRecord, RUNTIME_STATUSES } from "./instance-record";
import { limitMessages } from "./limits";
import { instanceId, optionalText, stamp } from "./message-parts";
import { progressMessage } from "./progress";
import { scheduleMessages } from "./schedule";
import { updateMessage } from "./updates";

// What travels on the queues. The schemas give the types, and tell a readable message from a damaged one.

/** What a nudge recovers, in place of an anchor, when any of the instance's messages may have been deleted. */
export const EVERYTHING = "*";

const parentLink: z.ZodType<ParentLink> = z.object({
  instanceId: z.string(),
  executionId: z.string(),
  taskId: z.int(),
  name: z.string(),
  version: optionalText,
});

const failure: z.ZodType<Failure> = z.looseObject({ errorType: z.string(), errorMessage: z.string() });
const settled = { timestamp: z.number(), taskId: z.int() };
const taskOutcome: z.ZodType<TaskOutcome> = z.discriminatedUnion("type", [
  z.object({
    ...settled,
    type: z.enum(["TaskCompleted", "SubOrchestrationInstanceCompleted"]),
    result: optionalText,
  }),
  z.object({
    ...settled,
    type: z.enum(["TaskFailed", "SubOrchestrationInstanceFailed"]),
    reason: z.string(),
    details: optionalText,
    failure: failure.optional(),
  }),
  z.object({ ...settled, type: z.literal("TimerFired"), fireAt: z.number() }),
]);

const lockset = z.array(z.object({ name: z.string(), key: z.string() })).readonly();
const entityRequest: z.ZodType<EntityRequest> = z.object({
  op: z.string().nullish(),
  signal: z.boolean().optional(),
  input: optionalText,
  id: z.string(),
  parent: optionalText,
  parentExecution: optionalText,
  due: optionalText,
  lockset: lockset.optional(),
  pos: z.int().optional(),
});

/** Not `z.record`, which would drop the key `__proto__`. */
const tags = z.custom<Tags>(
  (value) =>
    typeof value === "object" &&
    value !== null &&
    Object.values(value).every((each) => typeof each === "string"),
);

const claim: z.ZodType<InstanceRecord> = z.looseObject({
  instanceId: z.string(),
  etag: z.string(),
  runId: z.string(),
  executionId: z.string(),
  generation: z.int(),
  rewinds: z.int(),
  commit: z.int(),
  name: z.string(),
  status: z.enum(RUNTIME_STATUSES),
  waitingFor: z.array(z.string()),
  createdAt: z.number(),
  updatedAt: z.number(),
});

/** The same in every try of a request that has an idempotency key, while each try has a `stamp` of its own. */
const once = stamp.optional();

const message = z.discriminatedUnion("kind", [
  /** Says that the Instances row holds a claim. A copy of a small first claim saves reading it. */
  z.object({ kind: z.literal("start"), runId: z.string(), rewinds: z.int(), claim: claim.optional() }),
  z.object({
    kind: z.literal("startChild"),
    parent: parentLink,
    name: z.string(),
    version: optionalText,
    input: optionalText,
    app: optionalText,
    rewind: z.boolean().optional(),
    timeoutMs: z.number().optional(),
    tags: tags.optional(),
    sentAt: z.number().optional(),
    traceParent: optionalText,
  }),
  z.object({ kind: z.enum(["terminateChild", "cancelChild"]), parent: parentLink, reason: optionalText }),
  z.object({ kind: z.literal("outcome"), executionId: z.string(), outcome: taskOutcome }),
  z.object({
    kind: z.literal("event"),
    stamp,
    once,
    runId: z.string(),
    name: z.string(),
    input: optionalText,
  }),
  z.object({
    kind: z.enum(["terminate", "suspend", "resume"]),
    stamp,
    runId: z.string(),
    reason: optionalText,
    recursive: z.boolean().optional(),
  }),
  /** With `timeoutMs`, it is the run's own, sent at its start and due at its deadline. */
  z.object({
    kind: z.literal("cancel"),
    stamp,
    runId: z.string(),
    reason: optionalText,
    timeoutMs: z.number().optional(),
  }),
  z.object({ kind: z.literal("request"), stamp, once, request: entityRequest }),
  z.object({ kind: z.literal("release"), stamp, lockId: z.string() }),
  /** From an entity. A grant of locks names them, so that a receiver that has ended can give them back. */
  z.object({
    kind: z.literal("response"),
    executionId: z.string(),
    requestId: z.string(),
    response: z.string(),
    lockset: lockset.optional(),
  }),
  /**
   * Causes a commit, and so a chain. With `recovers`, that chain takes over what the named anchor covered. With `fails`,
   * an execution's code has gone wrong between steps.
   */
  z.object({
    kind: z.literal("nudge"),
    stamp,
    recovers: optionalText,
    fails: z.object({ executionId: z.string(), failure }).optional(),
  }),
  updateMessage,
  progressMessage.extend({ outcome: taskOutcome.optional() }),
  ...scheduleMessages,
  ...limitMessages,
]);

/** Covers every run in a nursery. From a client it also hands over the empty row, and the claims that name it. */
const nurseryAnchor = z.object({
  id: z.string().regex(/^\w+$/),
  etag: optionalText,
  claims: z.array(claim).optional(),
});

export const controlBody = z.object({
  to: instanceId,
  dueAt: z.number().optional(),
  messages: z.array(message),
  nursery: nurseryAnchor.optional(),
});

export type Stamp = z.infer<typeof stamp>;
export type Message = z.infer<typeof message>;
export type MessageOf<Kind extends Message["kind"]> = Message & { readonly kind: Kind };
export type StampedMessage = Extract<Message, { stamp: Stamp }>;
export type ControlBody = z.infer<typeof controlBody>;
export type NurseryAnchor = z.infer<typeof nurseryAnchor>;
export { type WorkItem, workItem } from "./work-item";

/** A message and where it goes. */
export interface Outbound {
  readonly to: string;
  readonly message: Message;
  /** It is not delivered before this time. */
  readonly dueAt?: number;
}

export function reportsLoss(message: Message): boolean {
  return message.kind === "nudge" && message.recovers === EVERYTHING;
}

export function onceOf(message: Message): Stamp | undefined {
  return "once" in message ? message.once : undefined;
}

/** Whether it ends a child, whose start may still be on its way. */
export function isStopOfChild(message: Message): message is MessageOf<"terminateChild" | "cancelChild"> {
  return message.kind === "terminateChild" || message.kind === "cancelChild";
}

const KINDS_OF_FORMAT_1: ReadonlySet<Message["kind"]> = new Set([
  "start",
  "startChild",
  "terminateChild",
  "outcome",
  "event",
  "terminate",
  "suspend",
  "resume",
  "request",
  "release",
  "response",
  "nudge",
]);

/** A release that knows only format 1 would lose it, so it names format 2 on any hub. */
export function needsFormat2(message: Message): boolean {
  if (message.kind === "startChild") return message.timeoutMs !== undefined || message.tags !== undefined;
  return !KINDS_OF_FORMAT_1.has(message.kind) || onceOf(message) !== undefined;
}
