import { types } from "node:util";
import { TaskFailedError } from "../api/errors";
import { isHttpRequest, isSecret, isUnsafeHeaders, REDACTED, withoutSecrets } from "./error-secrets";

const MAX_MEMBERS = 1000;
const MAX_DEPTH = 32;
/** Reserved for an object's later members, such as the `status` that follows a huge `data`. */
const MOST_RESERVED = 1024;
const KNOWN_MEMBERS = ["issues", "errors", "code", "status", "statusCode"];

export type Member = readonly [name: string, value: unknown];

/** Its enumerable members, and the well-known hidden ones. A library may hide others because they are confidential. */
export function memberNames(error: object): string[] {
  const isData = isError(error) || isPlain(error);
  // A leading underscore marks a library's internals, unless the member is plainly part of the data.
  const listed = Object.keys(error).filter((name) => isData || !name.startsWith("_"));
  return [...new Set([...listed, ...KNOWN_MEMBERS.filter((name) => name in error)])].slice(0, MAX_MEMBERS);
}

/** Copies members as JSON values, without credentials, and spends no more than `room` characters or steps on it. */
export class MemberCopier {
  /** How often something was cut for its size or depth. */
  cuts = 0;
  readonly #ancestors: object[];

  constructor(
    private readonly owner: object,
    public room: number,
  ) {
    this.#ancestors = [owner];
  }

  /** Undefined if the member is left out. */
  member(name: string, owner = this.owner, ownerName = ""): unknown {
    this.room -= name.length + 4;
    return attempt(() => {
      const value: unknown = Reflect.get(owner, name);
      if (isUnsafeHeaders(name, owner)) return undefined;
      return this.#value(name, isSecret(name, value, ownerName) ? REDACTED : value);
    });
  }

  /** The owner as a whole, as JSON would show it. */
  whole(): unknown {
    const shown = asShown(this.owner);
    return typeof shown === "object" && shown !== null ? this.#contents("", shown) : shown;
  }

  #value(name: string, given: unknown): unknown {
    const value = attempt(() => asShown(given));
    if (typeof value === "string" || typeof value === "bigint") return this.#text(String(value));
    if (typeof value === "function" || typeof value === "symbol" || value === undefined) return undefined;
    if (typeof value !== "object" || value === null) {
      this.room -= JSON.stringify(value).length;
      return value;
    }
    // A getter may have begun work, whose rejection would otherwise end the process.
    if (types.isPromise(value)) value.catch(() => {});
    const isData = Array.isArray(value) || (isPlain(value) && !isHttpRequest(name, value));
    if (!(isData || isError(value)) || this.#ancestors.includes(given as object)) return undefined;
    if (this.#ancestors.length > MAX_DEPTH) {
      this.cuts++;
      return undefined;
    }
    this.#ancestors.push(given as object);
    const copy = attempt(() => this.#contents(name, value));
    this.#ancestors.pop();
    return copy;
  }

  #contents(name: string, value: object): unknown {
    this.room -= 2;
    if (Array.isArray(value)) return this.#items(name, value);
    const members: Member[] = [];
    for (const key of nestedNames(value)) {
      if (this.#isFull()) break;
      const reserved = Math.min(this.room >> 3, MOST_RESERVED);
      this.room -= reserved;
      members.push([key, this.member(key, value, name)]);
      this.room += reserved;
    }
    return Object.fromEntries(members);
  }

  /** A list that does not fit ends with its last whole item. */
  #items(name: string, list: readonly unknown[]): unknown[] {
    const items: unknown[] = [];
    for (let index = 0; index < list.length && !this.#isFull(); index++) {
      const { cuts } = this;
      const item = this.#value(name, list[index]) ?? null;
      this.room -= item === null ? 5 : 1;
      if (index > 0 && this.cuts > cuts) break;
      items.push(item);
    }
    return items;
  }

  #text(whole: string): string {
    const limit = Math.max(this.room, 0);
    if (whole.length > limit) this.cuts++;
    const text = withoutSecrets(shorten(whole, limit));
    this.room -= text.length + 2;
    return text;
  }

  #isFull(): boolean {
    if (this.room <= 0) this.cuts++;
    return this.room <= 0;
  }
}

/** An error within another goes without its stack. */
function nestedNames(value: object): Iterable<string> {
  if (isPlain(value)) return Object.keys(value);
  if (!isError(value)) return memberNames(value);
  const repeated = ["stack", ...(value instanceof TaskFailedError ? ["failureDetails"] : [])];
  return new Set([
    "name",
    "message",
    ...memberNames(value).filter((name) => !repeated.includes(name)),
    "cause",
  ]);
}

/** What a value's own `toJSON` chooses to show. An error's tends to add its request, and bytes or a URL may be a key. */
function asShown(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (isError(value) || ArrayBuffer.isView(value) || value instanceof URL) return value;
  return "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
}

// Neither relies on `instanceof`, since Jest gives a test its own Object and Error.

function isPlain(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function isError(value: object): boolean {
  return types.isNativeError(value) || value instanceof Error;
}

export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit)}… (${text.length - limit} more characters)`;
}

/** Undefined if `read` throws, as any getter or proxy may. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
