import { checkName } from "./arguments";
import { EntityId } from "./entity-id";
import type { Operation, OperationHandler } from "./entity-operations";
import { NonRetriableError } from "./errors";
import { checkIsSchema, type InputCheck, parse } from "./input-checks";
import type { StandardSchema } from "./schema";
import { fromJson } from "./values";

export class UnknownOperationError extends NonRetriableError {
  static override readonly name: string = "UnknownOperationError";
}

interface Entry {
  readonly input?: StandardSchema;
  readonly handler: OperationHandler<unknown, unknown>;
}

/** An entity's named operations. A `Map`, so that `constructor` and `__proto__` are names like any other. */
export class OperationTable {
  readonly #entries = new Map<string, Entry>();

  constructor(
    readonly entityName: string,
    operations: Readonly<Record<string, Operation<unknown>>>,
  ) {
    for (const [name, operation] of Object.entries(operations ?? {})) {
      checkName(name, "An operation's name");
      const entry = (typeof operation === "function" ? { handler: operation } : operation) as Entry;
      if (typeof entry?.handler !== "function")
        throw new TypeError(`The ${this.#describe(name)} must be a function, or { input, handler }.`);
      const misspelt = Object.keys(entry).find((key) => key !== "input" && key !== "handler");
      if (misspelt !== undefined)
        throw new TypeError(`The ${this.#describe(name)} has "${misspelt}". It takes input and handler.`);
      if (entry.input !== undefined) checkIsSchema(entry.input, `The input of the ${this.#describe(name)}`);
      this.#entries.set(name, entry);
    }
    if (this.#entries.size === 0)
      throw new TypeError(`The entity "${entityName}" needs an object with at least one operation.`);
  }

  get names(): string[] {
    return [...this.#entries.keys()];
  }

  handler(name: string): Entry["handler"] {
    return this.#entry(name).handler;
  }

  /** Gives what the handler is to get. It also refuses an operation that the entity does not have. */
  async parseInput(name: string, value: unknown): Promise<unknown> {
    const { input } = this.#entry(name);
    return input ? parse(input, value, `The input of the ${this.#describe(name)}`) : value;
  }

  /** Undefined if a sender has nothing to check. */
  check(name: string): InputCheck | undefined {
    const entry = this.#entries.get(name);
    return entry && !entry.input ? undefined : (json) => this.parseInput(name, fromJson(json));
  }

  #entry(name: string): Entry {
    const entry = this.#entries.get(name);
    if (entry) return entry;
    throw new UnknownOperationError(
      `The entity "${this.entityName}" has no operation ${JSON.stringify(name.slice(0, 200))}. ` +
        `It has ${this.names.join(", ")}.`,
    );
  }

  #describe(name: string): string {
    return `operation "${name}" of "${this.entityName}"`;
  }
}

/** Beside the ids, so that each is a plain `EntityId` to JSON and to a test's comparisons. */
const tablesById = new WeakMap<object, OperationTable>();

export function entityIdWith(table: OperationTable, key: string): EntityId {
  const id = new EntityId(table.entityName, key);
  tablesById.set(id, table);
  return id;
}

/** Undefined unless the id came from a registered entity. */
export function operationsOf(id: EntityId): OperationTable | undefined {
  return tablesById.get(id);
}
