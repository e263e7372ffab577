import { entityAddress, type EntityRequest } from "../model/entity-protocol";
import type { Action, EventSent } from "../model/history";
import type { LinkedList } from "./linked-list";

const NAMED_PER_KIND = 2;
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

/** The first few by name, and a count of the rest. */
export function summarise<T>(items: LinkedList<T>, plural: string, describe: (item: T) => string): string[] {
  if (items.size <= NAMED_PER_KIND + 1) return items.take().map(describe);
  return [...items.take(NAMED_PER_KIND).map(describe), `${items.size - NAMED_PER_KIND} more ${plural}`];
}

export function quote(name: string): string {
  return JSON.stringify(name.length > MAX_QUOTED_LENGTH ? `${name.slice(0, MAX_QUOTED_LENGTH)}…` : name);
}
