import { types } from "node:util";

export function checkName(value: unknown, what: string): asserts value is string {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${typeof value}.`);
  if (value.trim() === "") throw new Error(`${what} must not be blank.`);
}

export function checkNumber(value: unknown, what: string): asserts value is number {
  if (typeof value !== "number") throw new TypeError(`${what} must be a number, not ${typeof value}.`);
}

export function timeOf(date: unknown, what: string): number {
  if (types.isDate(date) && !Number.isNaN(date.getTime())) return date.getTime();
  throw new TypeError(`${what} must be a valid Date.`);
}

const LONGEST_TIMEOUT_MS = 100 * 365.25 * 86_400_000;
export const A_TIMEOUT = "a number of milliseconds, greater than 0 and at most 100 years";

/** For an orchestration, whose deadline must be a date that storage can hold. */
export function isTimeout(value: unknown): value is number {
  return typeof value === "number" && value > 0 && value <= LONGEST_TIMEOUT_MS;
}
