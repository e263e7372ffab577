import { z } from "zod";
import { stamp } from "./message-parts";

export const scheduleMessages = [z.object({ kind: z.literal("schedule"), stamp })] as const;
