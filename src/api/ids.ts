import { RequestError } from "./request-error";

const MAX_ID_LENGTH = 256;
const MAX_NAME_LENGTH = 128;
const MAX_ROW_KEY_LENGTH = 512;
const MAX_ESCAPED_KEY_LENGTH = MAX_ROW_KEY_LENGTH - MAX_NAME_LENGTH - "@@".length;
/** What a row key or a listing of blobs cannot hold. */
const UNSTORABLE = /[\p{Control}\p{Surrogate}\u2028\u2029\uFFFE\uFFFF]/u;
const PATH_SYNTAX = /[/\\?#]/;

export function checkInstanceId(instanceId: string): void {
  if (instanceId === "") throw new RequestError("invalid", "An instance id must not be empty.");
  if (instanceId.startsWith("@")) {
    throw new RequestError("invalid", "An instance id must not start with @, which marks entities.");
  }
  checkStorable(instanceId, "An instance id");
  checkFitsInPath(instanceId, "An instance id");
}

/** For the id of an orchestration or an entity. */
export function isStorableId(instanceId: string): boolean {
  return instanceId !== "" && !UNSTORABLE.test(instanceId) && escapedLength(instanceId) <= MAX_ROW_KEY_LENGTH;
}

export function checkEntityName(name: string): void {
  if (
    name === "" ||
    name.length > MAX_NAME_LENGTH ||
    name.includes("@") ||
    UNSTORABLE.test(name) ||
    PATH_SYNTAX.test(name)
  ) {
    throw new RequestError(
      "invalid",
      `${JSON.stringify(name.slice(0, 200))} is not a valid name for an entity.`,
    );
  }
}

export function checkEntityKey(key: string): void {
  checkStorable(key, "An entity key");
  if (escapedLength(key) > MAX_ESCAPED_KEY_LENGTH) {
    throw new RequestError(
      "invalid",
      `An entity key is too long: each of ^ / \\ ? # counts twice, up to ${MAX_ESCAPED_KEY_LENGTH}.`,
    );
  }
}

/** As in `durable-functions`, only orchestrations and entities may signal a key with URL syntax in it. */
export function checkSignalledKey(key: string): void {
  checkEntityKey(key);
  checkFitsInPath(key, "An entity key");
}

function checkStorable(text: string, what: string): void {
  if (text.length > MAX_ID_LENGTH) {
    throw new RequestError("invalid", `${what} must not be longer than ${MAX_ID_LENGTH} characters.`);
  }
  if (UNSTORABLE.test(text)) {
    throw new RequestError(
      "invalid",
      `${what} must not contain control characters, line separators or invalid Unicode.`,
    );
  }
}

function escapedLength(text: string): number {
  return text.replace(/[\^/\\?#]/g, "^^").length;
}

function checkFitsInPath(text: string, what: string): void {
  if (PATH_SYNTAX.test(text)) throw new RequestError("invalid", `${what} must not contain /, \\, ? or #.`);
}
