import { type Constraint, parseConstraint } from "./route-constraints";

export type RouteParams = Record<string, string>;

/** An ASP.NET route template, which is what an HTTP trigger's `route` is. */
export interface RouteTemplate {
  readonly paramNames: readonly string[];
  /** The segments of a path that it stands for, with values that no literal equals. */
  readonly example: readonly string[];
  /** `segments` are decoded. */
  match(segments: readonly string[]): RouteParams | undefined;
  /** Whether ASP.NET is sure to give the same answer as `match`. */
  isClear(segments: readonly string[]): boolean;
}

interface Parameter {
  readonly name: string;
  readonly catchAll: boolean;
  readonly optional: boolean;
  readonly fallback: string | undefined;
  readonly constraints: readonly Constraint[];
}

type Found = [Parameter, string][];
/** Literal text, with its case folded, and parameters, as in `{name}.{extension}`. */
type Segment = readonly (string | Parameter)[];

/** A parameter, a slash or literal text. A doubled brace stands for a brace. */
const TOKEN = /\{(?!\{)((?:[^{}]|\{\{|\}\})+)\}|\/|(?:[^{}/]|\{\{|\}\})+/gy;
const PARAMETER = /^(\*{0,2})([^:=?*]+)((?::\w+(?:\(.*?\))?)*)(?:=(.*)|(\?))?$/;
const CONSTRAINT = /:(\w+)(?:\((.*?)\))?(?=:\w|$)/g;

export function parseRoute(template: string): RouteTemplate {
  const segments = parseSegments(template);
  const exampleOf = (part: Segment[number]): string =>
    typeof part === "string" ? part : part.catchAll ? "?/?" : "?";
  return {
    paramNames: segments.flat().flatMap((part) => (typeof part === "string" ? [] : part.name)),
    example: segments.flatMap((segment) => segment.map(exampleOf).join("").split("/")),
    match(path) {
      const found = findValues(segments, path);
      return found && toParams(found);
    },
    isClear(path) {
      if (segments.some((segment, index) => hasLooseSeparator(segment, path[index] ?? ""))) return false;
      const found = findValues(segments, path);
      return !found || (!path.slice(0, -1).includes("") && found.every(isClearValue));
    },
  };
}

/** Matches the shape of the path, and leaves constraints aside. */
function findValues(segments: readonly Segment[], path: readonly string[]): Found | undefined {
  const found: Found = [];
  for (const [index, segment] of segments.entries()) {
    const [first] = segment;
    if (typeof first === "object" && first.catchAll) return [...found, [first, path.slice(index).join("/")]];
    const values = matchSegment(segment, path[index] ?? "");
    if (!values) return undefined;
    found.push(...values);
  }
  // Only a catch-all's value keeps a trailing slash.
  const length = path.at(-1) === "" ? path.length - 1 : path.length;
  return length > segments.length ? undefined : found;
}

/** For `{name}.{extension?}`, ASP.NET has rules of its own for text with a dot at either end. */
function hasLooseSeparator(segment: Segment, text: string): boolean {
  const last = segment.at(-1);
  if (typeof last !== "object" || !last.optional) return false;
  return segment.some((part) => typeof part === "string" && (text.startsWith(part) || text.endsWith(part)));
}

function isClearValue([{ catchAll, constraints }, value]: Found[number]): boolean {
  if (value === "" && !catchAll) return true;
  return constraints.every((constraint) => /^[ -~]+$/.test(value) && constraint.isClear(value));
}

/** As .NET's OrdinalIgnoreCase: one character for one, and none from outside ASCII into it. */
function foldCase(text: string): string {
  return text.replace(/[a-z]+|[^ -~]/gu, (chars) => {
    const upper = chars.toUpperCase();
    return upper.length === chars.length && upper < "\x80" === chars < "\x80" ? upper : chars;
  });
}

function parseSegments(template: string): Segment[] {
  const segments: Segment[number][][] = [[]];
  let parsedLength = 0;
  for (const [token, parameter] of template.matchAll(TOKEN)) {
    parsedLength += token.length;
    if (token === "/") segments.push([]);
    else segments.at(-1)?.push(parameter ? parseParameter(unbrace(parameter)) : foldCase(unbrace(token)));
  }
  if (parsedLength < template.length) throw new Error("its braces do not pair up");
  return segments.filter((segment) => segment.length > 0);
}

function unbrace(text: string): string {
  return text.replaceAll("{{", "{").replaceAll("}}", "}");
}

function parseParameter(text: string): Parameter {
  const [, stars, name, constraints = "", fallback, questionMark] = PARAMETER.exec(text) ?? [];
  if (name === undefined) throw new Error(`{${text}} is not a valid parameter`);
  return {
    name,
    catchAll: Boolean(stars),
    optional: Boolean(stars || questionMark) || fallback !== undefined,
    fallback,
    constraints: [...constraints.matchAll(CONSTRAINT)].map(([, kind = "", argument = ""]) =>
      parseConstraint(kind.toLowerCase(), argument),
    ),
  };
}

/** Works from the right as ASP.NET does, so `{name}.{extension}` splits `a.b.c` at the last dot. */
function matchSegment(segment: Segment, text: string): Found | undefined {
  const found: Found = [];
  let rest = text;
  for (const [index, part] of [...segment.entries()].toReversed()) {
    const before = segment[index - 1];
    if (typeof part === "string") {
      if (!foldCase(rest).endsWith(part)) return undefined;
      rest = rest.slice(0, -part.length);
    } else if (typeof before === "string") {
      const start = foldCase(rest.slice(0, -1)).lastIndexOf(before);
      if (start < 0) return part.optional ? matchSegment(segment.slice(0, index - 1), text) : undefined;
      found.push([part, rest.slice(start + before.length)]);
      rest = rest.slice(0, start + before.length);
    } else {
      found.push([part, rest]);
      rest = "";
    }
  }
  return rest === "" ? found : undefined;
}

function toParams(found: Found): RouteParams | undefined {
  const params: RouteParams = {};
  for (const [{ name, optional, fallback, constraints }, value] of found) {
    if (value === "" ? !optional : !constraints.every((constraint) => constraint.accepts(value)))
      return undefined;
    const effective = value || fallback;
    if (effective !== undefined) params[name] = effective;
  }
  return params;
}
