import { isDeepStrictEqual } from "node:util";
import { fromJson } from "../api/values";
import { entityAddress, entityInstanceId, type EntityRequest } from "../model/entity-protocol";
import type { Action } from "../model/history";
import { describeAction } from "../replay/descriptions";
import { HTTP_ACTIVITY, type HttpCallRequest } from "../replay/tasks/http-call";

const SHOWN_LENGTH = 120;
const SHOWN_BEFORE_DIFFERENCE = 40;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
/** An ISO date, or milliseconds since 1970. */
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+|(?<![\d.])[12]\d{12}(?!\d)/;
/** Stack frames name the engine's own functions, which are not the same on a replay. They may be within JSON text. */
const STACK_FRAMES = /\n {4}at .*|\\n {4}at (?:[^"\\]|\\[^n])*/g;

interface Difference {
  /** Such as `input.items[2].id`. */
  readonly path: string;
  readonly recorded: unknown;
  readonly replayed: unknown;
}

/** Says what differs between two tries at one call, and the likely cause. Undefined if nothing does. */
export function describeDifference(recorded: Action, replayed: Action): string | undefined {
  // The usual case, without parsing every input at every step.
  if (isDeepStrictEqual(recorded, replayed)) return undefined;
  const difference = firstDifference(argumentsOf(recorded), argumentsOf(replayed), "");
  if (!difference) return undefined;
  const [before, after] = [textOf(difference.recorded), textOf(difference.replayed)];
  const from = Math.max(0, commonLength(before, after) - SHOWN_BEFORE_DIFFERENCE);
  return (
    `${describeCall(recorded)} had the ${difference.path} ${excerpt(before, from)} at first, ` +
    `but ${excerpt(after, from)} on replay. ${likelyCause(recorded, before, after)}`
  );
}

/** What the code gave the call, under the names that it knows. */
function argumentsOf(action: Action): object {
  switch (action.type) {
    case "TaskScheduled": {
      const input = fromJson(action.input);
      if (action.name !== HTTP_ACTIVITY) return { input, timeoutMs: action.timeoutMs };
      const { uri, content, ...request } = input as HttpCallRequest;
      return { url: uri, body: content, ...request };
    }
    case "SubOrchestrationInstanceCreated": {
      const { instanceId, input, version, timeoutMs } = action;
      return { "instance id": instanceId, input: fromJson(input), version, timeoutMs };
    }
    case "TimerCreated": {
      const time = action.waitEndsAt ?? action.fireAt;
      return { "due time": new Date(time).toJSON() ?? time };
    }
    case "EventSent": {
      const { input, due, lockset } = JSON.parse(action.input) as EntityRequest;
      if (lockset) return { entities: lockset.map(entityInstanceId) };
      return { key: entityAddress(action.instanceId).key, input: fromJson(input), deliverAt: due };
    }
  }
}

function describeCall(action: Action): string {
  return action.type === "TaskScheduled" && action.name === HTTP_ACTIVITY
    ? "callHttp"
    : describeAction(action);
}

function firstDifference(recorded: unknown, replayed: unknown, path: string): Difference | undefined {
  if (!isObject(recorded) || !isObject(replayed) || Array.isArray(recorded) !== Array.isArray(replayed)) {
    const isSame = recorded === replayed || withoutFrames(recorded) === withoutFrames(replayed);
    return isSame ? undefined : { path, recorded, replayed };
  }
  for (const key of new Set([...Object.keys(recorded), ...Object.keys(replayed)])) {
    const inner = Array.isArray(recorded) ? `${path}[${key}]` : `${path}${path && "."}${key}`;
    const difference = firstDifference(recorded[key], replayed[key], inner);
    if (difference) return difference;
  }
  return undefined;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

function withoutFrames(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll(STACK_FRAMES, "") : value;
}

function textOf(value: unknown): string {
  return JSON.stringify(withoutFrames(value)) ?? "undefined";
}

function commonLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

function excerpt(text: string, from: number): string {
  if (text.length <= SHOWN_LENGTH) return text;
  const end = from + SHOWN_LENGTH;
  return `${from > 0 ? "…" : ""}${text.slice(from, end)}${end < text.length ? "…" : ""}`;
}

function likelyCause({ type }: Action, before: string, after: string): string {
  const differIn = (pattern: RegExp): boolean => {
    const [first, second] = [before, after].map((text) => text.match(new RegExp(pattern, "gi"))?.join());
    return first !== undefined && second !== undefined && first !== second;
  };
  if (type === "TimerCreated") {
    return "Work out times from df.currentUtcDateTime, and delays without Date.now() or Math.random().";
  }
  if (differIn(UUID)) return "Use df.newGuid() in place of crypto.randomUUID() or context.invocationId.";
  if (differIn(TIME)) return "Use df.currentUtcDateTime in place of new Date() or Date.now().";
  return (
    "The value may come from Math.random(), the clock, process.env or a variable outside the orchestrator. " +
    "Use df.random(), or get it from an activity, whose result is stored."
  );
}
