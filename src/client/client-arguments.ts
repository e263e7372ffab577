import { types } from "node:util";
import type { IdempotencyOptions } from "../api/client";
import { RequestError } from "../api/request-error";
import type { EntityAddress } from "../model/entity-protocol";

// JavaScript callers have no compiler to check their arguments, so these functions do.

const HUB = ["taskHubName", "connectionName"] as const;

/** The options that each kind of call takes. */
export const OPTIONS = {
  start: ["instanceId", "input", "version", "startAt", "timeoutMs", "tags", "inPlace", "idempotencyKey"],
  restart: ["newInstanceId", "version", "idempotencyKey"],
  status: ["showHistory", "showHistoryOutput", "showInput"],
  recursive: ["recursive"],
  rewind: [...HUB, "force", "idempotencyKey"],
  event: [...HUB, "idempotencyKey"],
  hub: HUB,
  page: ["pageSize", "continuationToken", ...HUB],
  signal: [...HUB, "deliverAt", "idempotencyKey"],
  result: ["timeoutInMilliseconds", "signal"],
  update: ["updateId", "timeoutInMilliseconds", "signal"],
  response: ["timeoutInMilliseconds", "retryIntervalInMilliseconds"],
} as const;

const FLAGS = new Set([
  "showHistory",
  "showHistoryOutput",
  "showInput",
  "showOutput",
  "fetchState",
  "recursive",
  "force",
  "inPlace",
  "noVersion",
  "onHold",
  "locked",
  "includeStateless",
]);

/** To overlook a misspelt option would list or delete too much, or act on another hub than was meant. */
export function checkOptions(options: unknown, known: readonly string[]): void {
  if (options === undefined || options === null) return;
  const choices = known.join(", ");
  if (typeof options !== "object" || Array.isArray(options) || types.isDate(options))
    throw new RequestError("invalid", `The options must be an object with any of ${choices}.`);
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || value === null) continue;
    if (!known.includes(name))
      throw new RequestError("invalid", `'${name}' is not an option of this call. It takes ${choices}.`);
    if (FLAGS.has(name) && typeof value !== "boolean")
      throw new RequestError("invalid", `${name} must be true or false.`);
  }
}

export function requireText(value: unknown, what: string): string {
  if (typeof value !== "string" || value === "") {
    throw new RequestError("invalid", `${what} must be a valid string.`);
  }
  return value;
}

/** Apps pass numbers as ids, keys and versions, which `durable-functions` turns into text on their way into a URL. */
export function idText(value: unknown, what: string): string {
  return requireText(typeof value === "number" ? String(value) : value, what);
}

export function optionalText(value: unknown, what: string): string | undefined {
  return value === undefined || value === null || value === "" ? undefined : idText(value, what);
}

export function keyIn(options: IdempotencyOptions | undefined): IdempotencyOptions {
  return { idempotencyKey: options?.idempotencyKey ?? undefined };
}

/** An `Error` given as the reason becomes its text. */
export function reasonText(reason: string | Error | null | undefined): string | undefined {
  return reason?.toString();
}

export function optionalTime(date: Date | null | undefined, what: string): number | undefined {
  if (date === undefined || date === null) return undefined;
  // Not `instanceof`: test runners and fake timers bring their own Date.
  const time = typeof date.getTime === "function" ? date.getTime() : NaN;
  if (Number.isNaN(time)) throw new RequestError("invalid", `${what} must be a valid Date`);
  return time;
}

export function milliseconds(value: number, what: string): number {
  const duration = Number(value);
  if (duration >= 0) return duration;
  throw new RequestError("invalid", `${what} must be a number of milliseconds, 0 or more.`);
}

export function toEntityAddress(entityId: { name: string; key: string } | undefined): EntityAddress {
  return {
    name: requireText(entityId?.name, "entityId.name").toLowerCase(),
    key: entityId?.key === "" ? "" : idText(entityId?.key, "entityId.key"),
  };
}
