import { z } from "zod";
import { instanceId, optionalText } from "./message-parts";

/** How long before the end of a slot's rest its next user may take it, so that the write is done in time. */
export const HEAD_START_MS = 50;

/** A place under a limit, which its holder must give back. */
export const permit = z.object({
  /** The limit's instance. */
  from: instanceId,
  /** No two permits of one limit have the same. Later ones are higher. */
  serial: z.number(),
  /** A limit of n has n slots, each with a row that says who last used it. */
  slot: z.int(),
  /** Present if it is a rate's: how long its slot rests after each beginning. */
  restMs: z.number().optional(),
});

/** One attempt of an activity. */
export const workItem = z.object({
  instanceId,
  runId: z.string(),
  executionId: z.string(),
  taskId: z.int(),
  name: z.string(),
  version: optionalText,
  input: optionalText,
  app: optionalText,
  attempt: z.int(),
  firstTaskId: z.int(),
  timeoutMs: z.number().optional(),
  traceParent: optionalText,
  /** Present once its limits have let it through. */
  permits: z.array(permit).readonly().optional(),
});

export type Permit = z.infer<typeof permit>;
export type WorkItem = z.infer<typeof workItem>;
