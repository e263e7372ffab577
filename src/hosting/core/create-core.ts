import type { LogLevel } from "@azure/functions";
import type { Logger } from "../../system/logger";
import type { CoreApi, ProgrammingModel } from "./core-api";
import { functionTable } from "./function-table";

/** Takes the Node worker's part towards `@azure/functions`, and fills the function table. */
export function createCore(logger: Logger): object {
  const registrations: CoreApi = {
    registerFunction(metadata, handler) {
      functionTable.add(metadata, handler);
      // The library gives apps no way to unregister a function.
      return { dispose() {} };
    },
    registerHook: (name, callback) => functionTable.hooks.register(name, callback),
  };
  return {
    ...registrations,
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
