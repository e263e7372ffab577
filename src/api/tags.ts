import { RequestError } from "./request-error";

/** Labels to find an instance by, such as `{ customer: "c-17" }`. */
export type Tags = Readonly<Record<string, string>>;

/** Null removes a tag. */
export type TagChanges = Readonly<Record<string, string | null>>;

export const MOST_TAGS = 10;
const LONGEST_KEY = 64;
const LONGEST_VALUE = 256;

/** Gives a copy. */
export function checkTags(value: unknown): Tags {
  return tagsFrom(entriesOf(value));
}

/** From texts such as `customer=c-17`. */
export function parseTags(pairs: readonly string[]): Tags {
  const tags = new Map<string, string>();
  for (const pair of pairs) {
    const end = pair.indexOf("=");
    if (end < 0) throw invalid(`A tag is written as key=value, which ${quote(pair)} is not.`);
    const [key, value] = [pair.slice(0, end), pair.slice(end + 1)];
    if ((tags.get(key) ?? value) !== value) throw invalid(`The tag ${quote(key)} is given two values.`);
    tags.set(key, value);
  }
  return tagsFrom([...tags]);
}

export function checkTagChanges(value: unknown): [key: string, value: string | null][] {
  const entries = entriesOf(value);
  tagsFrom(entries.filter(([, each]) => each !== null));
  return entries as [string, string | null][];
}

/** Undefined if none are left. There may be too many. */
export function changedTags(
  tags: Tags | undefined,
  changes: ReadonlyMap<string, string | null> | undefined,
): Tags | undefined {
  if (!changes) return tags;
  const merged = new Map([...Object.entries(tags ?? {}), ...changes]);
  return unlessEmpty(Object.fromEntries([...merged].filter(([, value]) => value !== null)) as Tags);
}

export function unlessEmpty(tags: Tags | undefined): Tags | undefined {
  return tags && Object.keys(tags).length > 0 ? tags : undefined;
}

function entriesOf(value: unknown): [string, unknown][] {
  if (Object.prototype.toString.call(value) === "[object Object]") return Object.entries(value as object);
  throw invalid('tags must be an object of strings, as in { customer: "c-17" }.');
}

function tagsFrom(entries: readonly (readonly [string, unknown])[]): Tags {
  if (entries.length > MOST_TAGS) throw invalid(`An instance has at most ${MOST_TAGS} tags.`);
  for (const [key, value] of entries) {
    if (key === "" || key.length > LONGEST_KEY || key.includes("="))
      throw invalid(`A tag's key has 1 to ${LONGEST_KEY} characters and no =, unlike ${quote(key)}.`);
    if (typeof value !== "string" || value.length > LONGEST_VALUE)
      throw invalid(`The tag ${quote(key)} must be a string of at most ${LONGEST_VALUE} characters.`);
  }
  // Unlike an assignment, this keeps `__proto__` a key like any other.
  return Object.fromEntries(entries) as Tags;
}

function quote(text: string): string {
  return JSON.stringify(text.slice(0, 2 * LONGEST_KEY));
}

function invalid(message: string): RequestError {
  return new RequestError("invalid", message);
}
