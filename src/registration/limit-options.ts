import type * as Zod from "zod";
import type { LimitOptions } from "../api/limits";
import type { DurableKind } from "./registry";

const MOST_AT_ONCE = 10_000;
const MOST_PER_PERIOD = 1_000_000;
/** As long as the record of a beginning is kept. */
const LONGEST_PERIOD_MS = 7 * 24 * 3600_000;

/** Importing the package loads no library. */
function limitOptions(): Zod.ZodType {
  const { z } = require("zod") as typeof Zod;
  const common = {
    key: z.custom((key) => typeof key === "function", "must be a function of the input").optional(),
    name: z
      .string()
      .regex(/^[\w-]{1,128}$/, "must be 1 to 128 letters, digits, _ or -")
      .optional(),
  };
  return z.object({
    concurrency: z.strictObject({ limit: z.int().min(1).max(MOST_AT_ONCE), ...common }).optional(),
    rateLimit: z
      .strictObject({
        limit: z.int().min(1).max(MOST_PER_PERIOD),
        periodMs: z.number().min(1).max(LONGEST_PERIOD_MS),
        ...common,
      })
      .optional(),
  });
}

export function checkLimitOptions(kind: DurableKind, name: string, options: LimitOptions<never>): void {
  if (options.concurrency === undefined && options.rateLimit === undefined) return;
  if (kind === "entity")
    throw new TypeError(`The entity "${name}" has a limit. Only activities and orchestrations take one.`);
  const [issue] = limitOptions().safeParse(options).error?.issues ?? [];
  if (!issue) return;
  const example = issue.path[0] === "concurrency" ? "{ limit: 2 }" : "{ limit: 5, periodMs: 1000 }";
  throw new TypeError(
    `The ${kind} "${name}" has a bad ${issue.path.join(".")}: ${issue.message}. Write it like ${example}.`,
  );
}
