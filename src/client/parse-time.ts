// Microsoft's API reads times with .NET's DateTime.TryParse. Date.parse cannot stand in for it: it reads most of these
// forms in the machine's zone, takes 31 February for a day in March, and finds a date in "order 1".

const LONGEST_TEXT = 100;
const MONTHS = "january february march april may june july august september october november december";
const WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday";

/** The + of an offset arrives as a space when the caller did not encode it. */
const LOST_PLUS = /(?<=:\d\d?(?:[.,]\d+)?(?:\s*[ap]m)?) +(?=\d\d(?::?\d\d)?$)/;
/** A dash begins an offset only where it cannot be a part of the date. */
const ZONE =
  /(?:z|gmt|utc|(?:\+|(?<=:\d[\d.,\s]*|[ap]m\s*)-|-(?=\d\d:\d\d$))(?<hours>\d\d??)(?::?(?<minutes>\d\d))?)$/;
const CLOCK =
  /(?:^|\s|(?<=\d)t)(?<hour>\d\d?)(?=:|\s*[ap]m)(?::(?<minute>\d\d?)(?::(?<second>\d\d?)(?:[.,](?<fraction>\d+))?)?)?(?:\s*(?<half>[ap])m)?(?=$|[\s,])/;
const DATE_SEPARATOR = /[\s,./年月日-]+/;

/** From how a date is written (Y for four digits, N for one or two, M for a month's name) to what its parts are. */
const DATE_ORDERS: Readonly<Record<string, string>> = {
  YNN: "ymd",
  YMN: "ymd",
  YNM: "ydm",
  NYN: "myd",
  MYN: "myd",
  NYM: "dym",
  NNY: "mdy",
  NNN: "mdy",
  MNY: "mdy",
  MNN: "mdy",
  NMY: "dmy",
  NMN: "dmy",
  YN: "ym",
  YM: "ym",
  NY: "my",
  MY: "my",
};

/** Gives epoch milliseconds, or undefined. A time is in UTC unless it has an offset, and must name its year. */
export function parseTime(given: string): number | undefined {
  if (given.length > LONGEST_TEXT) return undefined;
  const text = given.trim().toLowerCase().replace(LOST_PLUS, "+");
  const local = text.replace(ZONE, "");
  const time = dayOf(local) + timeOfDay(local) - offsetOf(text);
  return Number.isNaN(time) ? undefined : time;
}

// Each of these gives milliseconds, or NaN.

function dayOf(text: string): number {
  const parts = text
    .replace(CLOCK, " ")
    .split(DATE_SEPARATOR)
    .filter((part) => part !== "");
  const weekday = positionIn(WEEKDAYS, parts[0]);
  if (weekday >= 0) parts.shift();
  const order = DATE_ORDERS[parts.map(shapeOf).join("")];
  if (order === undefined || (!order.includes("d") && CLOCK.test(text))) return NaN;
  const [year = "", month = "", day = "1"] = ["y", "m", "d"].map((unit) => parts[order.indexOf(unit)]);
  const century = year.length > 2 ? 0 : Number(year) < 50 ? 2000 : 1900;
  const monthIndex = shapeOf(month) === "M" ? positionIn(MONTHS, month) : Number(month) - 1;
  const date = new Date(0);
  date.setUTCFullYear(century + Number(year), monthIndex, Number(day));
  return date.getUTCMonth() === monthIndex && (weekday < 0 || weekday === date.getUTCDay()) ? +date : NaN;
}

function shapeOf(part: string): string {
  if (/^\d{4}$/.test(part)) return "Y";
  if (/^\d\d?$/.test(part)) return "N";
  return positionIn(MONTHS, part) >= 0 ? "M" : "?";
}

/** A name may be cut to three letters. */
function positionIn(names: string, word: string | undefined): number {
  return names.split(" ").findIndex((name) => word === name || word === name.slice(0, 3));
}

function timeOfDay(text: string): number {
  const { hour = "0", minute = "0", second = "0", fraction = "", half } = CLOCK.exec(text)?.groups ?? {};
  let hours = Number(hour);
  if (half === "a") hours = hours > 12 ? NaN : hours % 12;
  if (half === "p" && hours < 12) hours += 12;
  const seconds = (hours * 60 + Number(minute)) * 60 + Number(second);
  const ms = seconds * 1000 + Number(fraction.padEnd(3, "0").slice(0, 3));
  // ISO 8601 has 24:00 for the end of a day.
  return Number(minute) < 60 && Number(second) < 60 && ms <= 24 * 3_600_000 ? ms : NaN;
}

function offsetOf(text: string): number {
  const zone = ZONE.exec(text);
  const { hours = "0", minutes = "0" } = zone?.groups ?? {};
  if (Number(hours) > 23 || Number(minutes) > 59) return NaN;
  return (zone?.[0].startsWith("-") ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}
