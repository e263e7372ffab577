import type { DefinedUpdate, UpdateOptions } from "../api/update";
import { fromJson, toJson } from "../api/values";
import { checkOptions, idText, milliseconds, OPTIONS } from "./client-arguments";
import type { HubClient } from "./hub-client";
import { DEFAULT_UPDATE_TIMEOUT_MS } from "./hub-updates";

/** `client.update`. Its refusals keep their own words, since `durable-functions` has none for them. */
export async function sendUpdate<Result>(
  opening: () => Promise<HubClient>,
  [instanceId, update, input, options]: UpdateArguments,
): Promise<Result> {
  checkOptions(options, OPTIONS.update);
  const { updateId, timeoutInMilliseconds, signal } = options ?? {};
  const id = idText(instanceId, "instanceId");
  const request = {
    name: idText(typeof update === "object" ? update?.updateName : update, "updateName"),
    input: toJson(input, "The update's input"),
    updateId: updateId === undefined ? undefined : idText(updateId, "updateId"),
    timeoutMs: milliseconds(timeoutInMilliseconds ?? DEFAULT_UPDATE_TIMEOUT_MS, "timeoutInMilliseconds"),
    signal,
  };
  return fromJson(await (await opening()).updates.send(id, request)) as Result;
}

export type UpdateArguments = [
  instanceId: string,
  update: string | DefinedUpdate,
  input?: unknown,
  options?: UpdateOptions,
];
