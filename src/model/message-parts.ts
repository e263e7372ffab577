import { z } from "zod";
import { isStorableId } from "../api/ids";

// The fields that messages of several kinds have.

export const optionalText = z.string().optional();
export const instanceId = z.string().refine(isStorableId, "No instance can have this id");

/** Places a message in its sender's sequence; see `MessageOrder`. */
export const stamp = z.object({
  from: z.string(),
  seq: z.number(),
  after: z.number().optional(),
  /** Where a sequence with no predecessor begins, if an earlier one had the same name. */
  since: z.number().optional(),
});
