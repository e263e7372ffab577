import { isStorableId } from "../api/ids";
import type { Random } from "../system/random";
import { kindOf } from "./run";

// Both parts are in the path, so that a query can be added to the URL, and only a few characters can occur there.

export const CALLBACK_ROUTE = "/callbacks/:instance/:token";

/** For a program that no host has given an address. */
const LOCAL_MANAGEMENT_URL = "http://localhost:7071/api/durabletask";

/** The token is random, and follows from nothing that the instance shows. */
export function newCallbackUrl(
  managementUrl: string | undefined,
  instanceId: string,
  random: Random,
): string {
  const instance = Buffer.from(instanceId).toString("base64url");
  return `${managementUrl ?? LOCAL_MANAGEMENT_URL}/callbacks/${instance}/${random.id()}${random.id()}`;
}

/** Undefined if no callback can have these parts. */
export function instanceOfCallback({
  instance,
  token,
}: Record<"instance" | "token", string>): string | undefined {
  const instanceId = Buffer.from(instance, "base64url").toString();
  const isSound =
    /^[\da-f]{64}$/.test(token) && isStorableId(instanceId) && kindOf(instanceId) === "orchestration";
  return isSound ? instanceId : undefined;
}

/** For text that is shown to those who may not settle a callback. The URL may be in another's query, or in JSON. */
export function withoutCallbackTokens(text: string): string {
  return text.replace(/(callbacks(\\*\/|%2F)[\w-]+\2)[\da-f]{64}/gi, "$1(hidden)");
}
