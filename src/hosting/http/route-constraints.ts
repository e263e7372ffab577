/** What follows a colon in a route's parameter, as in `{id:int}`. */
export interface Constraint {
  accepts(value: string): boolean;
  /** Whether .NET is sure to judge this ASCII value alike. Its parsers take more forms than are known here. */
  isClear(value: string): boolean;
}

const SHORT_OF_64_BITS = /^(.{0,18}|.*[a-z].*)$/i;
const PLAIN_NUMBER_OR_WORD = /^(-?\d{1,20}(\.\d+)?|(?!.*(nan|infinity))\D*)$/i;
const PLAIN_GUID_OR_TOO_SHORT = /^([\da-f]{32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|.{0,31})$/i;
const FILE_NAME = /\.[^./][^/]*$/;
/** Escapes and classes that mean something else in JavaScript. */
const DOTNET_SYNTAX = /\\[AGZzPp]|-\[/;

export function parseConstraint(kind: string, argument: string): Constraint {
  const [low = 0, high = low] = argument.split(",").map(Number);
  const matching = (pattern: RegExp) => (value: string) => pattern.test(value);
  const exact = (accepts: Constraint["accepts"]): Constraint => ({ accepts, isClear: () => true });
  const length = (min: number, max: number) => exact((value) => value.length >= min && value.length <= max);
  const integer = (min: number, max: number): Constraint => ({
    accepts: (value) => /^[+-]?\d+$/.test(value.trim()) && Number(value) >= min && Number(value) <= max,
    isClear: matching(SHORT_OF_64_BITS),
  });
  if (kind === "regex")
    return { accepts: matching(new RegExp(argument, "i")), isClear: () => !DOTNET_SYNTAX.test(argument) };

  const fraction: Constraint = {
    accepts: (value) => /\d/.test(value) && !Number.isNaN(Number(value.replaceAll(",", ""))),
    isClear: matching(PLAIN_NUMBER_OR_WORD),
  };
  const byKind: Record<string, Constraint> = {
    int: integer(-(2 ** 31), 2 ** 31 - 1),
    long: integer(-(2 ** 63), 2 ** 63),
    min: integer(low, Infinity),
    max: integer(-Infinity, low),
    range: integer(low, high),
    length: length(low, high),
    minlength: length(low, Infinity),
    maxlength: length(0, low),
    required: length(1, Infinity),
    decimal: fraction,
    double: fraction,
    float: fraction,
    datetime: {
      accepts: (value) => !Number.isNaN(Date.parse(value)),
      isClear: (value) => !/\d/.test(value) || isRealDay(value),
    },
    bool: exact(matching(/^ *(true|false) *$/i)),
    alpha: exact(matching(/^[a-z]*$/i)),
    file: exact((value) => FILE_NAME.test(value)),
    nonfile: exact((value) => !FILE_NAME.test(value)),
    guid: {
      accepts: matching(/^[{(]?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}[})]?$/i),
      isClear: matching(PLAIN_GUID_OR_TOO_SHORT),
    },
  };
  if (!Object.hasOwn(byKind, kind)) throw new Error(`"${kind}" is not a known constraint`);
  return byKind[kind] as Constraint;
}

/** JavaScript takes 30 February for a day in March. */
function isRealDay(value: string): boolean {
  const [, day] =
    /^([1-9]\d{3}-\d\d-\d\d)(T([01]\d|2[0-3])(:[0-5]\d){1,2}(\.\d{1,7})?Z?)?$/.exec(value) ?? [];
  return day !== undefined && !Number.isNaN(Date.parse(day)) && new Date(day).toISOString().startsWith(day);
}
