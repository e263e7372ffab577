import { types } from "node:util";
import { type ExceptionPropertiesProvider, type FailureDetails, TaskFailedError } from "../api/errors";
import type { Failure } from "../model/history";
import { attempt, type Member, MemberCopier, memberNames, shorten } from "./error-members";

const MAX_CAUSES = 8;
const MAX_NAME_LENGTH = 256;
const MAX_MESSAGE_LENGTH = 128 * 1024;
const MAX_STACK_LENGTH = 16 * 1024;
const MAX_PROPERTIES_LENGTH = 128 * 1024;
const RECORDED_ELSEWHERE = new Set(["name", "message", "stack", "cause", "isNonRetriable"]);
const ABOUT_THE_CALL = new Set(["failureDetails", "taskName", "taskId"]);

let provider: ExceptionPropertiesProvider | undefined;

export function setExceptionPropertiesProvider(next: ExceptionPropertiesProvider | undefined): void {
  provider = next;
}

/** The storable form of anything thrown. Never throws, whatever getters or cycles it meets. */
export function describeFailure(error: unknown): Failure {
  return describe(error, []);
}

/** The error as the calling orchestrator catches it. */
export function reviveFailure(failure: Failure, taskName?: string, taskId?: number): TaskFailedError {
  const error = new TaskFailedError(toDetails(failure), taskName, taskId);
  error.name = failure.errorType;
  error.message = failure.errorMessage;
  // The engine's own stack would differ between the first run and a replay.
  error.stack = failure.stackTrace || `${failure.errorType}: ${failure.errorMessage}`;
  for (const [key, value] of Object.entries(error.failureDetails.properties ?? {})) {
    if (!(key in error)) Reflect.set(error, key, value);
  }
  if (failure.innerFailure) error.cause = reviveFailure(failure.innerFailure);
  return error;
}

export function toDetails(failure: Failure): FailureDetails {
  const innerFailure = failure.innerFailure && toDetails(failure.innerFailure);
  return {
    errorType: failure.errorType,
    errorMessage: failure.errorMessage,
    stackTrace: failure.stackTrace,
    isNonRetriable: failure.isNonRetriable ?? false,
    // A copy, so that the code cannot change what is about to be stored.
    properties: structuredClone(failure.properties),
    innerFailure,
    isCausedBy: (type) => type === failure.errorType || (innerFailure?.isCausedBy(type) ?? false),
  };
}

function describe(error: unknown, effects: readonly unknown[]): Failure {
  const read = (key: string): unknown => attempt(() => Reflect.get(Object(error), key));
  const text = (key: string): string | undefined => {
    const value = read(key);
    return typeof value === "string" ? value : undefined;
  };
  const passedOn = attempt(() => (error instanceof TaskFailedError ? error.failureDetails : undefined));
  const isWrapper = passedOn !== undefined && text("name") === "TaskFailedError";
  const name = isWrapper ? passedOn.errorType : text("name");
  const message = isWrapper ? passedOn.errorMessage : text("message");
  const stack = text("stack");
  const properties = propertiesOf(error, passedOn);
  const cause =
    read("cause") ?? attempt(() => passedOn?.innerFailure && reviveFailure(passedOn.innerFailure));
  const chain = [...effects, error];
  const hasCause =
    cause !== undefined && cause !== null && chain.length <= MAX_CAUSES && !chain.includes(cause);
  return {
    errorType: shorten(name || "Error", MAX_NAME_LENGTH),
    errorMessage: shorten(message ?? textOf(error), MAX_MESSAGE_LENGTH),
    ...(stack !== undefined && { stackTrace: shorten(stack, MAX_STACK_LENGTH) }),
    ...((passedOn?.isNonRetriable ?? read("isNonRetriable")) === true && { isNonRetriable: true }),
    ...(properties && { properties }),
    ...(hasCause && { innerFailure: describe(cause, chain) }),
  };
}

function textOf(thrown: unknown): string {
  if (thrown === undefined || thrown === null) return "Unknown error";
  const text = attempt(() =>
    hasMembers(thrown) || Array.isArray(thrown)
      ? JSON.stringify(new MemberCopier(thrown, MAX_MESSAGE_LENGTH).whole())
      : String(thrown as { toString(): string }),
  );
  return text ?? "Unknown error";
}

function hasMembers(thrown: unknown): thrown is object {
  if (typeof thrown !== "object" || thrown === null) return false;
  return !Array.isArray(thrown) && !ArrayBuffer.isView(thrown) && !types.isDate(thrown);
}

/** The provider's properties win, then the error's members, and then what a failure that is passed on came with. */
function propertiesOf(error: unknown, passedOn: FailureDetails | undefined): Failure["properties"] {
  const kept = new Map<string, unknown>();
  let room = MAX_PROPERTIES_LENGTH;
  const shortened: string[] = [];
  // Through JSON, so that the first run sees just what a replay will read.
  const keep = ([name, value]: Member): void => {
    const json = kept.has(name) ? undefined : attempt(() => JSON.stringify(value, bigIntAsText));
    if (json === undefined) return;
    if (name.length + json.length > room) return void shortened.push(name);
    room -= name.length + json.length;
    kept.set(name, JSON.parse(json));
  };

  attempt(() => Object.entries(provider?.getExceptionProperties(error) ?? {}))?.forEach(keep);
  for (const name of attempt(() => newMemberNames(error, passedOn)) ?? []) {
    // Half of what is left, so that a huge member leaves room for those after it.
    const copier = new MemberCopier(error as object, room >> 1);
    keep([name, copier.member(name)]);
    if (copier.cuts > 0) shortened.push(name);
  }
  attempt(() => Object.entries(passedOn?.properties ?? {}))?.forEach(keep);
  if (shortened.length > 0) kept.set("shortenedMembers", [...new Set(shortened)]);
  return kept.size > 0 ? Object.fromEntries(kept) : undefined;
}

/** Of a failure that an orchestrator throws on, only what the orchestrator has set is new. */
function newMemberNames(error: unknown, passedOn: FailureDetails | undefined): string[] {
  if (!hasMembers(error)) return [];
  const names = memberNames(error).filter((name) => !RECORDED_ELSEWHERE.has(name));
  if (!passedOn) return names;
  return names.filter(
    (name) => !ABOUT_THE_CALL.has(name) && Reflect.get(error, name) !== passedOn.properties?.[name],
  );
}

function bigIntAsText(_name: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** The error and then each of its causes, once even if they form a ring. */
export function withCauses(thrown: unknown): Error[] {
  const seen = new Set<Error>();
  for (let error = thrown; error instanceof Error && !seen.has(error); error = error.cause) seen.add(error);
  return [...seen];
}
