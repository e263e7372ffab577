import { InvalidArgumentError } from "commander";
import { isTimeout } from "../../api/arguments";
import { parseTime } from "../../client/parse-time";
import { DAY, HOUR, MINUTE, SECOND } from "../../config/time-span";

const UNITS: Readonly<Record<string, number>> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const DURATION = /^(\d{1,6})([smhd])$/;
const DAY_OR_MONTH_FIRST = /(?<![\d:./-])\d\d?[\s./-]+\d\d?[\s,./-]+\d/;

/** An unset shell variable must not widen a filter. */
export function parseText(text: string): string {
  if (text !== "") return text;
  throw new InvalidArgumentError("It must not be empty.");
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 1.");
}

export function parseDuration(text: string): number {
  const [, count, unit = ""] = DURATION.exec(text) ?? [];
  if (count !== undefined) return Number(count) * (UNITS[unit] ?? 0);
  throw new InvalidArgumentError("It must be a duration such as 30s, 15m, 12h or 7d.");
}

export function parseDeadline(text: string): number {
  const timeoutMs = parseDuration(text);
  if (isTimeout(timeoutMs)) return timeoutMs;
  throw new InvalidArgumentError("It must be from 1s to 100 years.");
}

/** A duration counts back from now. */
export function parsePastTime(text: string): number {
  return DURATION.test(text) ? Date.now() - parseDuration(text) : parseFixedTime(text);
}

export function parseFutureTime(text: string): number {
  return DURATION.test(text) ? Date.now() + parseDuration(text) : parseFixedTime(text);
}

function parseFixedTime(text: string): number {
  // People differ on which is the month, and a purge by the wrong one cannot be undone.
  if (DAY_OR_MONTH_FIRST.test(text))
    throw new InvalidArgumentError(
      "Write the year first, as in 2030-01-31, so that day and month cannot be mixed up.",
    );
  const time = parseTime(text);
  if (time !== undefined) return time;
  throw new InvalidArgumentError(
    "It must be a time such as 2030-01-31 or 2030-01-31T12:00Z, or a duration such as 7d.",
  );
}

/** For an option that may be repeated. */
export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}
