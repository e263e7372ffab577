import { RequestError } from "../api/request-error";
import { parseTime } from "../client/parse-time";

const ON_EVERY_ROUTE = ["taskHub", "connection", "code"];
const LONGEST_QUOTED_NAME = 100;

/** A query string. Names ignore case, an empty value counts as absent, and one that cannot be read is refused. */
export class Query {
  constructor(private readonly given: URLSearchParams) {}

  /** To overlook a misspelt name would list or delete too much, or act on a default. */
  allowOnly(...names: readonly string[]): void {
    const allowed = [...names, ...ON_EVERY_ROUTE];
    for (const name of this.given.keys()) {
      if (allowed.some((known) => known.toLowerCase() === name.toLowerCase())) continue;
      throw invalid(
        `'${name.slice(0, LONGEST_QUOTED_NAME)}'`,
        `one of this route's parameters: ${allowed.join(", ")}`,
      );
    }
  }

  /** An unset variable in a script must not widen a purge. */
  refuseEmptyValues(...except: readonly string[]): void {
    const mayBeEmpty = ["code", ...except].map((name) => name.toLowerCase());
    for (const [name, value] of this.given) {
      if (/^[\s,]*$/.test(value) && !mayBeEmpty.includes(name.toLowerCase()))
        throw invalid(name, "given a value, or left out");
    }
  }

  all(name: string): string[] {
    const named = [...this.given].filter(([key]) => key.toLowerCase() === name.toLowerCase());
    return named.map(([, value]) => value).filter((value) => value !== "");
  }

  text(name: string): string | undefined {
    const [value, other] = new Set(this.all(name));
    if (other !== undefined) throw invalid(name, "given only once");
    return value;
  }

  /** For a parameter whose absence widens a request, so that an unset variable must not pass for that. */
  filledText(name: string): string | undefined {
    const value = this.text(name);
    const isGiven = [...this.given.keys()].some((key) => key.toLowerCase() === name.toLowerCase());
    if (isGiven && value === undefined) throw invalid(name, "given a value, or left out");
    return value;
  }

  /** Repeated or comma-separated. */
  list(name: string): string[] {
    return this.all(name).flatMap((value) => {
      const items = value
        .split(",")
        .map((item) => item.trim())
        .filter((item) => item !== "");
      if (items.length === 0) throw invalid(name, "given a value, or left out");
      return items;
    });
  }

  flag(name: string, otherwise = false): boolean {
    const value = this.text(name)?.toLowerCase() ?? String(otherwise);
    if (value !== "true" && value !== "false") throw invalid(name, "true or false");
    return value === "true";
  }

  optionalFlag(name: string): boolean | undefined {
    return this.text(name) === undefined ? undefined : this.flag(name);
  }

  /** 0 or more. Anything above `largest` counts as that. */
  number(name: string, largest: number): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^\d*\.?\d+$/.test(text)) throw invalid(name, "a number, 0 or more");
    return Math.min(Number(text), largest);
  }

  /** A whole number from `least`. Anything above `largest` counts as that. */
  count(name: string, largest: number, least = 1): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^\d+$/.test(text) || Number(text) < least) throw invalid(name, `a whole number, ${least} or more`);
    return Math.min(Number(text), largest);
  }

  time(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    const time = parseTime(text);
    if (time !== undefined) return time;
    throw invalid(name, "a time such as 2030-01-31T12:00:00Z or, with the month first, 01/31/2030 12:00:00");
  }
}

function invalid(name: string, wanted: string): RequestError {
  return new RequestError("invalid", `${name} must be ${wanted}.`);
}
