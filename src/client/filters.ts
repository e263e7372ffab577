import { kindOf } from "../model/run";
import type { ColumnValue, Comparison, RowQuery } from "../storage/port";
import { escapeKey } from "../store/keys";
import type { InstanceFilter } from "../model/instance-filter";
import { checkNameLength, LATEST_TIME } from "./refusals";

type Conditions = RowQuery["where"];

/** A table accepts the times from this to `LATEST_TIME`. */
const EARLIEST_TIME = Date.UTC(1601, 0, 1);
const MOST_STATUSES = 6;
const HIGHEST_CHARACTER = "\u{10FFFD}";

const NOT_AN_ENTITY: readonly Comparison[] = [
  { column: "PartitionKey", operator: "lt", value: "@" },
  { column: "PartitionKey", operator: "ge", value: "A" },
];

const NOTHING: Conditions = [{ column: "PartitionKey", operator: "eq", value: "@" }];

/** Some filters are left to `mayMatch`, since Azure allows only 15 comparisons. */
export function instanceConditions(filter: InstanceFilter): Conditions {
  const { instanceIdPrefix = "", name, version } = filter;
  for (const text of [instanceIdPrefix, name, version]) checkNameLength(text, "A filter");
  const statuses = Array.from(new Set(filter.runtimeStatus), (status) =>
    compare("RuntimeStatus", "eq", status),
  );
  if (kindOf(instanceIdPrefix) !== "orchestration") return NOTHING;
  // Rows that Microsoft's engine wrote have the name only as it was spelt.
  const names = [
    ...compare("PerdureLowerCaseName", "eq", name?.toLowerCase()),
    ...compare("Name", "eq", name),
  ];
  return [
    ...(instanceIdPrefix === "" ? [NOT_AN_ENTITY] : startingWith(instanceIdPrefix)),
    ...(statuses.length > 0 && statuses.length <= MOST_STATUSES ? [statuses.flat()] : []),
    ...(names.length > 0 ? [names] : []),
    ...compare("Version", "eq", version),
    ...compare("CreatedTime", "ge", toDate(filter.createdFrom)),
    ...compare("CreatedTime", "le", toDate(filter.createdTo)),
    ...compare("CompletedTime", "ge", toDate(filter.completedFrom)),
    ...compare("CompletedTime", "le", toDate(filter.completedTo)),
  ];
}

export function startingWith(prefix: string): Comparison[] {
  const first = escapeKey(prefix);
  const last = first.charCodeAt(first.length - 1);
  // Keys sort by UTF-16 unit. Only next to a surrogate does adding one to the last give no usable bound.
  const isPlain = last < 0xd7ff || (last >= 0xdc00 && last !== 0xdfff && last < 0xfffd);
  const beyond = isPlain ? first.slice(0, -1) + String.fromCharCode(last + 1) : first + HIGHEST_CHARACTER;
  return [...compare("PartitionKey", "ge", first), ...compare("PartitionKey", "lt", beyond)];
}

export function compare(
  column: string,
  operator: Comparison["operator"],
  value: ColumnValue | undefined,
): Comparison[] {
  return value === undefined ? [] : [{ column, operator, value }];
}

export function toDate(time: number | undefined): Date | undefined {
  return time === undefined ? undefined : new Date(Math.min(Math.max(time, EARLIEST_TIME), LATEST_TIME));
}
