import { z } from "zod";
import { instanceId, optionalText, stamp } from "./message-parts";

export const scheduleMessages = [
  /** A schedule's own reminder of its next time. It needs no mark, since only that of the current alarm counts. */
  z.object({ kind: z.literal("tick"), alarm: z.int() }),
  z.object({
    kind: z.literal("schedule"),
    stamp,
    /** The sender's, on a hub that apps may share by accident. */
    app: optionalText,
    request: z.discriminatedUnion("to", [
      /** `check` says that the sender's code has it. Each step takes the definition from its own worker's. */
      z.object({ to: z.enum(["check", "pause", "resume"]) }),
      z.object({ to: z.literal("fire"), instanceId }),
    ]),
  }),
] as const;
