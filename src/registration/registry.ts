import type { FunctionInput, FunctionOptions } from "@azure/functions";
import type { LimitOptions } from "../api/limits";
import type { OperationTable } from "../api/operation-table";
import type { StandardSchema } from "../api/schema";

export type DurableKind = "orchestration" | "activity" | "entity";

/** An orchestration, activity or entity as the app registered it. The Functions host never sees these. */
export interface DurableFunction extends Omit<FunctionOptions, "handler">, LimitOptions<never> {
  readonly kind: DurableKind;
  readonly name: string;
  readonly handler: (...args: never[]) => unknown;
  readonly pipelined?: boolean;
  readonly input?: StandardSchema;
  /** Of an entity that is registered as named operations. Its handler runs them. */
  readonly operations?: OperationTable;
  /** Made during the registration. Its stack is read only if the name clashes. */
  readonly callSite?: Error;
}

/** In order of registration. Clashing names are refused when the app starts. */
export const durableFunctions: DurableFunction[] = [];

export function isDurableClientInput({ type }: Pick<FunctionInput, "type">): boolean {
  return type === "durableClient" || type === "orchestrationClient";
}
