import { entityAddress, type EntityRequest } from "../model/entity-protocol";
import type { Action, EventSent } from "../model/history";
import type { LinkedList } from "./linked-list";

const NAMED_PER_KIND = 2;
const NAMED_LOCKS = 5;
const MAX_QUOTED_LENGTH = 128;

/** Two actions are the same call if this matches, ignoring case. Inputs, times and keys may differ. */
export function describeAction(action: Action): string {
  switch (action.type) {
    case "TaskScheduled":
      return `activity ${quote(action.name)}`;
    case "SubOrchestrationInstanceCreated":
      return `sub-orchestration ${quote(action.name)}`;
    case "TimerCreated":
      return "a timer";
    case "EventSent":
      return `${describeMessage(action)} entity ${quote(entityAddress(action.instanceId).name)}`;
  }
}

function describeMessage({ name, input }: EventSent): string {
  if (name === "release") return "release of";
  const request = JSON.parse(input) as EntityRequest;
  if (request.lockset) return "lock on";
  return `${request.signal ? "signal" : "call"} ${quote(request.op ?? "")} to`;
}

/** The request passes from entity to entity, and the run hears only from the last, so it cannot know where it waits. */
export function describeLocks(entityIds: readonly string[]): string {
  const named = entityIds.slice(0, NAMED_LOCKS).map(quote).join(", ");
  if (entityIds.length === 1) return `lock on entity ${named}`;
  const more = entityIds.length > NAMED_LOCKS ? ` and ${entityIds.length - NAMED_LOCKS} more` : "";
  return `locks on entities ${named}${more} (it may hold some already)`;
}

/** The first few by name, and a count of the rest. */
export function summarise<T>(items: LinkedList<T>, plural: string, describe: (item: T) => string): string[] {
  if (items.size <= NAMED_PER_KIND + 1) return items.take().map(describe);
  return [...items.take(NAMED_PER_KIND).map(describe), `${items.size - NAMED_PER_KIND} more ${plural}`];
}

export function quote(name: string): string {
  return JSON.stringify(name.length > MAX_QUOTED_LENGTH ? `${name.slice(0, MAX_QUOTED_LENGTH)}…` : name);
}
