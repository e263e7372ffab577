import type { Bulk, BulkTarget } from "../api/bulk";
import type { OrchestrationFilter } from "../api/listing";
import { RequestError } from "../api/request-error";
import { BULK_ACTIONS, checkBulkAction, hasCondition, type Target, toSelection } from "./bulk/targets";
import { checkOptions, reasonText } from "./client-arguments";
import { FILTER_NAMES, isEmptyValue, toInstanceFilter } from "./filter-arguments";
import type { AskHub } from "./hub-client";

const WATCHING = ["signal", "onProgress"];

export function bulkClient(ask: AskHub): Bulk {
  return {
    async plan(action, given, planOptions) {
      checkBulkAction(action);
      checkOptions(planOptions, WATCHING);
      const target = toTarget(given);
      const plan = await ask((hub) => hub.bulk.plan(action, target, { ...planOptions }));
      return {
        count: plan.count,
        async run(options) {
          checkOptions(options, [...BULK_ACTIONS[action].options, ...WATCHING]);
          return plan.run({ ...options, reason: reasonText(options?.reason) });
        },
      };
    },
  };
}

function toTarget(given: BulkTarget): Target {
  if (given === "all") return { filter: {} };
  if (Array.isArray(given)) return { selection: toSelection(given) };
  if (typeof given !== "object" || given === null)
    throw new RequestError("invalid", 'The target must be a filter, an array of instance ids, or "all".');
  checkOptions(given, FILTER_NAMES);
  // An unset variable must not widen the action.
  for (const [name, value] of Object.entries(given)) {
    if (isEmptyValue(value))
      throw new RequestError("invalid", `${name} must not be empty, null or undefined in a bulk action.`);
  }
  const filter = toInstanceFilter(given as OrchestrationFilter);
  if (hasCondition(filter)) return { filter };
  throw new RequestError("invalid", 'The filter has no condition. To act on every instance, give "all".');
}
