import { checkName } from "../api/arguments";
import type { Schedules } from "../api/schedule";
import type { AskHub, HubClient } from "./hub-client";

export function scheduleClient(ask: AskHub): Schedules {
  async function about<Result>(name: string, question: (hub: HubClient) => Promise<Result>): Promise<Result> {
    checkName(name, "A schedule's name");
    return ask(question);
  }
  return {
    list: () => ask((hub) => hub.schedules.list()),
    pause: (name) => about(name, (hub) => hub.schedules.pause(name)),
    resume: (name) => about(name, (hub) => hub.schedules.resume(name)),
    fire: (name) => about(name, async (hub) => (await hub.schedules.fire(name)).instanceId),
  };
}
