import { parseTags } from "../api/tags";
import { checkFilter, checkRuntimeStatus, FILTER_NAMES } from "../client/filter-arguments";
import type { InstanceFilter } from "../model/instance-filter";
import type { Query } from "./query";

export const FILTER_PARAMETERS = FILTER_NAMES.map((name) => (name === "tags" ? "tag" : name));

export function instanceFilter(query: Query): InstanceFilter {
  const statuses = query.list("runtimeStatus").map(checkRuntimeStatus);
  const tags = query.all("tag");
  return checkFilter({
    name: query.text("name"),
    version: query.text("version"),
    instanceIdPrefix: query.text("instanceIdPrefix"),
    runtimeStatus: statuses.length > 0 ? statuses : undefined,
    createdFrom: query.time("createdTimeFrom"),
    createdTo: query.time("createdTimeTo"),
    completedFrom: query.time("completedTimeFrom"),
    completedTo: query.time("completedTimeTo"),
    noVersion: query.optionalFlag("noVersion"),
    tags: tags.length > 0 ? parseTags(tags) : undefined,
    onHold: query.optionalFlag("onHold"),
    errorContains: query.text("errorContains"),
  });
}
