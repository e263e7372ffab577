import type { Cron } from "croner";

export interface Timing {
  readonly cron: string;
  readonly timeZone: string;
}

/** There are only as many as the app's releases have had. */
const parsed = new Map<string, Cron>();

/** Throws if the expression or the time zone is invalid. Undefined if no time is left. */
export function nextTime(timing: Timing, after: number): number | undefined {
  return cronOf(timing).nextRun(new Date(after))?.getTime();
}

/** The last `most` times after `after`, up to and including `upTo`, oldest first. A long stretch costs no more. */
export function latestTimes(timing: Timing, after: number, upTo: number, most: number): number[] {
  const first = nextTime(timing, after) ?? Infinity;
  if (first > upTo) return [];
  if ((nextTime(timing, first) ?? Infinity) > upTo) return [first];
  const nextSecond = new Date((Math.floor(upTo / 1000) + 1) * 1000);
  const times = cronOf(timing).previousRuns(most, nextSecond).map(Number);
  return times.filter((time) => time > after).toReversed();
}

function cronOf({ cron, timeZone }: Timing): Cron {
  const key = JSON.stringify([cron, timeZone]);
  const known = parsed.get(key);
  if (known) return known;
  // Croner would take it for a single date.
  if (cron.includes(":")) throw new TypeError("It must have five or six fields, with spaces between them.");
  const croner: typeof import("croner") = require("croner");
  const made = new croner.Cron(cron, {
    timezone: timeZone,
    // These three read an expression as the Functions host does.
    mode: "5-or-6-parts",
    domAndDow: true,
    sloppyRanges: true,
    // So that `0 0 2,14 * * *` too runs once for 02:00 on the nights when the clocks change.
    fixedTimeRule: "no-wildcard",
  });
  parsed.set(key, made);
  return made;
}
