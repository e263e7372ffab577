export type VersionOrder = (a: string, b: string) => number;

const LEADING_NUMBERS = /^\d+(\.\d+)*/;
const DOTTED_VERSION = /^\d+(\.\d+){1,3}$/;
const MAX_DOTTED_PART = 2 ** 31 - 1;

let orderInForce: VersionOrder = byLeadingNumbers;

/**
 * Orders two versions: -1, 0 or 1. No version is the oldest. The numbers that a version starts with compare as
 * numbers, so `9` < `10`, `1.9` < `1.10` and `1` < `1.0`. The rest compares as text, ignoring case.
 */
export function compareVersions(a: string | null | undefined, b: string | null | undefined): number {
  if (!a?.trim() || !b?.trim()) return Number(Boolean(a?.trim())) - Number(Boolean(b?.trim()));
  return orderInForce(a, b);
}

/**
 * Orchestrators branch on `compareVersions`, so each execution's code runs with the order that it began under. Gives
 * the order to put back afterwards.
 */
export function useVersionOrder(versionOrder: VersionOrder): VersionOrder {
  const outer = orderInForce;
  orderInForce = versionOrder;
  return outer;
}

/** Digits are neighbours in the order of text, so versions that start with one stay together: a total order. */
export function byLeadingNumbers(a: string, b: string): number {
  const left = split(a);
  const right = split(b);
  if (left.numbers.length === 0 || right.numbers.length === 0) return order(left.text, right.text);
  return orderNumbers(left.numbers, right.numbers) || order(left.rest, right.rest);
}

/** The order of Microsoft's engine: by number only if both are two to four numbers, so `10` < `9`. */
export function byDottedNumbers(a: string, b: string): number {
  if (!isDotted(a) || !isDotted(b)) return order(a.toUpperCase(), b.toUpperCase());
  return orderNumbers(split(a).numbers, split(b).numbers);
}

function isDotted(version: string): boolean {
  return (
    DOTTED_VERSION.test(version.trim()) && split(version).numbers.every((part) => part <= MAX_DOTTED_PART)
  );
}

function split(version: string): { text: string; numbers: bigint[]; rest: string } {
  const text = version.trim().toUpperCase();
  const leading = LEADING_NUMBERS.exec(text)?.[0];
  return { text, numbers: leading?.split(".").map(BigInt) ?? [], rest: text.slice(leading?.length) };
}

function orderNumbers(left: readonly bigint[], right: readonly bigint[]): number {
  const difference = left.map((part, index) => order(part, right[index] ?? part)).find(Boolean);
  return difference ?? order(left.length, right.length);
}

function order<T>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
