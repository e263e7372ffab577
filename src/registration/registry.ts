import type { FunctionInput, FunctionOptions } from "@azure/functions";

export type DurableKind = "orchestration" | "activity" | "entity";

/** An orchestration, activity or entity as the app registered it. The Functions host never sees these. */
export interface DurableFunction extends Omit<FunctionOptions, "handler"> {
  readonly kind: DurableKind;
  readonly name: string;
  readonly handler: (...args: never[]) => unknown;
  /** Made during the registration. Its stack is read only if the name clashes. */
  readonly callSite?: Error;
}

/** In order of registration. Clashing names are refused when the app starts. */
export const durableFunctions: DurableFunction[] = [];

/** A quoted text, property or number, which a bundler keeps; or else a variable, which it may rename. */
const WORD = /("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<!\.)\.[\w$]+|\d[\w.]*)|[\w$]+/g;
const LONGEST_MINIFIED_NAME = 3;

let fromEarlierBundles: readonly DurableFunction[] = [];

/** Called as each copy of Perdure loads, which is before the code that it is bundled with. */
export function beginBundle(): void {
  fromEarlierBundles = [...durableFunctions];
}

/** A file that several bundles import runs once in each, and its functions count once. */
export function addDurableFunction(added: DurableFunction): void {
  const isSame = ({ kind, name, handler }: DurableFunction): boolean =>
    name === added.name && kind === added.kind && codeOf(handler) === codeOf(added.handler);
  if (!fromEarlierBundles.some(isSame)) durableFunctions.push(added);
}

/** Without what differs between bundles: minified names, and the numbers that tell equal names apart. */
function codeOf(handler: DurableFunction["handler"]): string {
  return String(handler).replace(
    WORD,
    (word, kept?: string) => kept ?? (word.length <= LONGEST_MINIFIED_NAME ? "_" : word.replace(/\d+$/, "")),
  );
}

export function isDurableClientInput({ type }: Pick<FunctionInput, "type">): boolean {
  return type === "durableClient" || type === "orchestrationClient";
}
