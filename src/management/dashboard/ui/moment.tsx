import type { VNode } from "preact";

const DAY_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** Local time, with the exact UTC time as its tooltip. A brief one leaves out the day if that is today. */
export function Moment({ at, isBrief }: { at: number | string; isBrief?: boolean }): VNode {
  const date = new Date(at);
  const format = isBrief && date.toDateString() === new Date().toDateString() ? TIME : DAY_AND_TIME;
  return (
    <time dateTime={date.toISOString()} title={date.toISOString()}>
      {format.format(date)}
    </time>
  );
}
