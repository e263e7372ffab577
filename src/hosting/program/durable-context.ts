import { randomUUID } from "node:crypto";
import { format } from "node:util";
import { InvocationContext, type InvocationContextInit } from "@azure/functions";
import { type DurableFunction, isDurableClientInput } from "../../registration/registry";
import type { LogFields, Logger } from "../../system/logger";
import { functionTable } from "../core/function-table";

/** The context for one run of a durable function. What it logs carries `fields`. */
export function createContext(
  registered: DurableFunction,
  logger: Logger,
  fields: LogFields,
  init?: InvocationContextInit,
): InvocationContext {
  const context: InvocationContext = new InvocationContext({
    invocationId: randomUUID(),
    functionName: registered.name,
    ...init,
    options: {
      trigger: registered.trigger,
      return: registered.return,
      extraInputs: registered.extraInputs?.filter((input) => !isDurableClientInput(input)) ?? [],
      extraOutputs: registered.extraOutputs ?? [],
    },
    logHandler(level, ...args) {
      const entry = { level, message: format(...args), invocationContext: context };
      functionTable.hooks.log(logger, entry, { function: registered.name, ...fields });
    },
  });
  return context;
}
