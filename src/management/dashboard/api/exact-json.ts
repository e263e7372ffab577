/** Sixteen digits, or an exponent of three. A double holds any shorter number well enough to show it again. */
const LONG_NUMBER = /[\d.]{16}|\de[+-]?\d{3}/i;

/** Like `JSON.parse`, but a number that a double would change becomes raw JSON, which `JSON.stringify` restores. */
export function parseExactly(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, { source }: { source?: string } = {}) =>
    typeof value === "number" && source && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

export function showExactly(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value ?? null, undefined, indent);
  } catch {
    return "This value is nested too deeply to show.";
  }
}
