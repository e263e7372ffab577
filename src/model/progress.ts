import { z } from "zod";
import { stamp } from "./message-parts";

export const progressMessage = z.object({ kind: z.literal("progress"), stamp, runId: z.string() });

/** The fields that an outcome's message has for the stream. */
export const progressOfOutcome = {};

/** What the ledger says of a run's stream. */
export interface StreamState {
  readonly length: number;
}
