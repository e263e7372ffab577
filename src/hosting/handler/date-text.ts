// The host's JSON reader takes some strings for dates, and writes them back in another form and time zone.

const DATE_TEXT =
  /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,7})?([Zz]|[+-]\d\d:?(\d\d)?)?|\/Date\(-?\d+([+-]\d+)?\)\/)$/;

export function looksLikeDate(value: unknown): value is string {
  return typeof value === "string" && DATE_TEXT.test(value);
}

export function holdsDateText(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some(holdsDateText)
    : looksLikeDate(value);
}
