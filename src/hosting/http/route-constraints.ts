/** What follows a colon in a route's parameter, as in `{id:int}`. */
export interface Constraint {
  accepts(value: string): boolean;
  /** Whether .NET is sure to judge this ASCII value alike. Its parsers take more forms than are known here. */
  isClear(value: string): boolean;
}

const SHORT_OF_64_BITS = /^(.{0,18}|.*[a-z].*)$/i;
const PLAIN_NUMBER_OR_WORD = /^(-?\d{1,20}(\.\d+)?|(?!.*(nan|infinity))\D*)$/i;
const PLAIN_GUID_OR_TOO_SHORT = /^([\da-f]{32}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|.{0,31})$/i;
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
  switch (kind) {
    case "int":
      return integer(-(2 ** 31), 2 ** 31 - 1);
    case "long":
      return integer(-(2 ** 63), 2 ** 63);
    case "min":
      return integer(low, Infinity);
    case "max":
      return integer(-Infinity, low);
    case "range":
      return integer(low, high);
    case "length":
      return length(low, high);
    case "minlength":
      return length(low, Infinity);
    case "maxlength":
      return length(0, low);
    case "required":
      return length(1, Infinity);
    case "decimal":
    case "double":
    case "float":
      return {
        accepts: (value) => /\d/.test(value) && !Number.isNaN(Number(value.replaceAll(",", ""))),
        isClear: matching(PLAIN_NUMBER_OR_WORD),
      };
    case "datetime":
      return {
        accepts: (value) => !Number.isNaN(Date.parse(value)),
        isClear: (value) => !/\d/.test(value) || isRealDay(value),
      };
    case "bool":
      return exact(matching(/^ *(true|false) *$/i));
    case "alpha":
      return exact(matching(/^[a-z]*$/i));
    case "file":
    case "nonfile":
      return exact((value) => /\.[^./][^/]*$/.test(value) === (kind === "file"));
    case "guid":
      return {
        accepts: matching(/^[{(]?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}[})]?$/i),
        isClear: matching(PLAIN_GUID_OR_TOO_SHORT),
      };
    case "regex":
      return { accepts: matching(new RegExp(argument, "i")), isClear: () => !DOTNET_SYNTAX.test(argument) };
    default:
      throw new Error(`"${kind}" is not a known constraint`);
  }
}

/** JavaScript takes 30 February for a day in March. */
function isRealDay(value: string): boolean {
  const [, day] =
    /^([1-9]\d{3}-\d\d-\d\d)(T([01]\d|2[0-3])(:[0-5]\d){1,2}(\.\d{1,7})?Z?)?$/.exec(value) ?? [];
  return day !== undefined && !Number.isNaN(Date.parse(day)) && new Date(day).toISOString().startsWith(day);
}
