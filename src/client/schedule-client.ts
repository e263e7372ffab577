import type { Schedules } from "../api/schedule";
import type { AskHub } from "./hub-client";

export function scheduleClient(ask: AskHub): Schedules {
  return { list: () => ask((hub) => hub.schedules.list()) };
}
