import type { FunctionHandler, LogLevel } from "@azure/functions";
import type { Logger } from "../../system/logger";
import type { FunctionMetadata, Hook, ProgrammingModel, Registration } from "./core-api";
import { functionTable } from "./function-table";

/** Takes the Node worker's part towards `@azure/functions`, and fills the function table. */
export function createCore(logger: Logger): object {
  return {
    registerFunction(metadata: FunctionMetadata, handler: FunctionHandler): Registration {
      functionTable.add(metadata, handler);
      // The library gives apps no way to unregister a function.
      return { dispose() {} };
    },
    registerHook: (name: string, callback: Hook) => functionTable.hooks.register(name, callback),
    functionTable,
    setProgrammingModel(model: ProgrammingModel): void {
      functionTable.model = model;
    },
    getProgrammingModel: () => functionTable.model,
    log(level: LogLevel, _category: string, message: string): void {
      functionTable.hooks.log(logger, { level, message });
    },
  };
}
