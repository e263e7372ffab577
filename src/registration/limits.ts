import { NonRetriableError } from "../api/errors";
import { fromJson } from "../api/values";
import type { Payload } from "../model/history";
import { describeLimit, type Limit, type Limits, type Rule, sharedName } from "../model/limits";
import type { DurableFunction } from "./registry";

const LONGEST_KEY = 1024;

/** A limit as one function has it. */
interface Declared {
  readonly rule: Rule;
  readonly key: ((input: never) => unknown) | undefined;
  readonly functionName: string;
}

/** Throws if functions that share a limit disagree about it. */
export function limitsOf(functions: readonly DurableFunction[]): Limits {
  const byFunction = new Map<string, Declared[]>();
  const byName = new Map<string, Declared>();
  for (const registered of functions) {
    const declared = declaredBy(registered);
    if (declared.length > 0) byFunction.set(registered.name.toLowerCase(), declared);
    for (const each of declared) {
      const name = sharedName(each.rule);
      checkAgreement(byName.get(name) ?? each, each);
      byName.set(name, each);
    }
  }
  return {
    on: (functionName, input) =>
      byFunction.get(functionName.toLowerCase())?.map((each) => keyed(each, input)),
    rule: (limit) => byName.get(sharedName(limit))?.rule,
  };
}

/** A waiter keeps its first permit while it waits for the second, which must not hold up other keys. */
function declaredBy({ name: functionName, concurrency, rateLimit }: DurableFunction): Declared[] {
  const options = [
    ["concurrency", concurrency],
    ["rate", rateLimit],
  ] as const;
  const inOrder = rateLimit?.key && !concurrency?.key ? options.toReversed() : options;
  return inOrder.flatMap(([kind, given]): Declared[] => {
    if (!given) return [];
    const { limit, key, name = functionName } = given;
    const periodMs = kind === "rate" ? rateLimit?.periodMs : undefined;
    return [{ rule: { kind, name, limit, periodMs }, key, functionName }];
  });
}

function checkAgreement(a: Declared, b: Declared): void {
  if (a.rule.limit === b.rule.limit && a.rule.periodMs === b.rule.periodMs && !a.key === !b.key) return;
  throw new Error(
    `"${a.functionName}" and "${b.functionName}" share ${describeLimit(a.rule)}, so they need the same numbers, ` +
      "and a key on both or on neither.",
  );
}

function keyed({ rule, key: keyOf, functionName }: Declared, input: Payload): Limit {
  if (!keyOf) return rule;
  const subject = `The key of ${describeLimit(rule)} on "${functionName}"`;
  let key: unknown;
  try {
    key = keyOf(fromJson(input) as never);
  } catch (cause) {
    throw new NonRetriableError(`${subject} threw ${String(cause)}`, { cause });
  }
  if (typeof key === "number" && Number.isFinite(key)) return { key: String(key), ...rule };
  if (typeof key === "string" && key.length <= LONGEST_KEY) return { key, ...rule };
  // An async key that fails must not end the process.
  if (key instanceof Promise) key.catch(() => {});
  const given =
    typeof key === "string" ? "a longer one" : typeof key === "object" && key ? "an object" : String(key);
  throw new NonRetriableError(
    `${subject} must give a number, or a string of up to ${LONGEST_KEY} characters. It gave ${given}.`,
  );
}
