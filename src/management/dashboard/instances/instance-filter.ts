import type { Query } from "../api/paths";
import { PERIODS, periodStart, textsOf } from "../ui/filter";
import { FINISHED, UNFINISHED } from "./status";

/** The API's own parameters, with the words for each. */
const PARAMETERS = {
  instanceIdPrefix: "Id starts with",
  name: "Orchestrator",
  runtimeStatus: "Status",
  onHold: "On hold",
  version: "Version",
  noVersion: "No version",
  errorContains: "Error contains",
  createdTimeFrom: "Created from",
  createdTimeTo: "Created until",
  completedTimeFrom: "Finished from",
  completedTimeTo: "Finished until",
};

type Parameter = keyof typeof PARAMETERS;
const NAMES = Object.keys(PARAMETERS) as Parameter[];

/** As in the page's address. `minutes` is a period that ends now. */
export type InstanceFilter = Readonly<Record<Parameter | "minutes", string> & { tag: readonly string[] }>;

export function filterFrom(query: URLSearchParams): InstanceFilter {
  return { ...textsOf(query, [...NAMES, "minutes"]), tag: query.getAll("tag") };
}

export function labelOf(parameter: Parameter): string {
  return PARAMETERS[parameter];
}

/** "Failed, last hour" is about when they failed, however long ago they began. */
export function isAboutFinish({ runtimeStatus, errorContains }: InstanceFilter): boolean {
  const isFinal = (status: string): boolean => FINISHED.some((final) => final === status);
  return errorContains !== "" || runtimeStatus.split(",").every(isFinal);
}

export function filterQuery(filter: InstanceFilter, now: number): Query {
  const { minutes, ...query } = filter;
  const bound = isAboutFinish(filter) ? "completedTimeFrom" : "createdTimeFrom";
  const start = periodStart(minutes, now);
  const isOwnBoundLater = start === "" || Date.parse(query[bound]) > Date.parse(start);
  return { ...query, [bound]: isOwnBoundLater ? query[bound] : start };
}

/** One phrase for each condition. */
export function describeFilter(filter: InstanceFilter): string[] {
  const phrases = NAMES.filter((name) => filter[name] !== "").map((name) => {
    const value = filter[name] === UNFINISHED.join() ? "Unfinished" : filter[name];
    const isFlag = (name === "onHold" || name === "noVersion") && value === "true";
    return isFlag ? PARAMETERS[name] : `${PARAMETERS[name]}: ${value}`;
  });
  const period =
    PERIODS.find(([minutes]) => minutes === filter.minutes)?.[1] ?? `Last ${filter.minutes} minutes`;
  if (filter.minutes) phrases.push(`${isAboutFinish(filter) ? "Finished" : "Created"}: ${period}`);
  return [...phrases, ...filter.tag.filter(Boolean).map((tag) => `Tag: ${tag}`)];
}
