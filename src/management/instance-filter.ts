import { checkRuntimeStatus } from "../client/filter-arguments";
import type { InstanceFilter } from "../model/instance-filter";
import type { Query } from "./query";

export { FILTER_NAMES as FILTER_PARAMETERS } from "../client/filter-arguments";

export function instanceFilter(query: Query): InstanceFilter {
  const statuses = query.list("runtimeStatus").map(checkRuntimeStatus);
  return {
    name: query.text("name"),
    version: query.text("version"),
    instanceIdPrefix: query.text("instanceIdPrefix"),
    runtimeStatus: statuses.length > 0 ? statuses : undefined,
    createdFrom: query.time("createdTimeFrom"),
    createdTo: query.time("createdTimeTo"),
  };
}
