import { createHash } from "node:crypto";
import { z } from "zod";
import type { Payload } from "./history";
import { instanceId, optionalText, stamp } from "./message-parts";
import { type Permit, permit, type WorkItem, workItem } from "./work-item";

// Each key of each limit is an instance, which hands out permits and keeps the line of those who wait for one.

export const LIMIT_PREFIX = "@@limit@";
const LONGEST_SHOWN_KEY = 100;

const limit = z.object({
  kind: z.enum(["concurrency", "rate"]),
  name: z.string(),
  limit: z.int().min(1),
  periodMs: z.number().optional(),
  key: optionalText,
});

const permits = z.array(permit).readonly();

const waiter = z.object({
  /** The same for every ask on behalf of one attempt of an activity, or one wait of a run. */
  id: z.string(),
  instanceId,
  runId: z.string(),
  /** Absent if the run itself waits. */
  item: workItem.optional(),
  /** Those that it has yet to pass after this one, and the permits of those that it has passed. */
  next: z.array(limit).readonly(),
  permits,
  /** An earlier ask or its answer may have been deleted from storage, and this one takes its place. */
  afterLoss: z.boolean().optional(),
});

export const limitMessages = [
  z.object({ kind: z.literal("ask"), stamp, limit, waiter }),
  z.object({ kind: z.literal("withdraw"), stamp, waiterId: z.string() }),
  /** `usedAt` is when the work began, if this is a rate's permit and it did. */
  z.object({ kind: z.literal("giveBack"), serial: z.number(), usedAt: z.number().optional() }),
  /** A limit's last word to a run that waits. */
  z.object({ kind: z.literal("admit"), waiterId: z.string(), permits }),
  /** Its last word for an activity. This alone leaves an outbox for the work-item queue. */
  z.object({ kind: z.literal("dispatch"), item: workItem }),
  /** Tells a run, for its status, that more or fewer of its activities stand in a line. */
  z.object({ kind: z.literal("inLine"), stamp, runId: z.string(), line: z.string(), change: z.int() }),
] as const;

export type Limit = z.infer<typeof limit>;
export type Rule = Omit<Limit, "key">;
export type Waiter = z.infer<typeof waiter>;

/** The app's limits. */
export interface Limits {
  /** Those that a call must pass, in order. Undefined if the function has none. Throws if a key does. */
  on(functionName: string, input: Payload): readonly Limit[] | undefined;
  rule(limit: Pick<Rule, "kind" | "name">): Rule | undefined;
}

/** Where a run stands with its own limits. */
export type Admission =
  /** While it is suspended it stands in no line, and has no `waiterId`. */
  | { readonly state: "waiting"; readonly limits: readonly Limit[]; readonly waiterId?: string }
  /** A rate's permit is held only within the step in which the run begins. */
  | { readonly state: "admitted"; readonly permits: readonly Permit[] };

/** Names ignore case, as those of functions do. */
export function sharedName({ kind, name }: Pick<Rule, "kind" | "name">): string {
  return `${kind}@${name.toLowerCase()}`;
}

export function limitInstanceId({ key, ...rule }: Limit): string {
  // JSON keeps apart the halves of surrogate pairs, which UTF-8 would make alike.
  const digest = key === undefined ? "" : createHash("sha256").update(JSON.stringify(key)).digest("hex");
  return `${LIMIT_PREFIX}${sharedName(rule)}@${digest.slice(0, 32)}`;
}

export function describeLimit({ kind, name, key }: Limit): string {
  const ofKey = key === undefined ? "" : ` for ${JSON.stringify(key.slice(0, LONGEST_SHOWN_KEY))}`;
  return `the ${kind} limit "${name}"${ofKey}`;
}

export function activityWaiterId({ executionId, taskId }: Pick<WorkItem, "executionId" | "taskId">): string {
  return `${executionId}/${taskId}`;
}

export function rateAmong(held: readonly Permit[]): Required<Permit> | undefined {
  return held.find((each): each is Required<Permit> => each.restMs !== undefined);
}
