import { readHostJson } from "../../config/app-files";
import { mergeHostConfiguration } from "../../config/host-configuration";
import { createConsoleLogger } from "../console-logger";
import { checkFunctionNames } from "../core/function-names";
import { functionTable } from "../core/function-table";
import { loadFunctions } from "../core/load-functions";
import { registerManagement } from "../management-function";
import { checkBindings } from "../program/create-program";
import { registerPumpAndSweep } from "../pump-functions";
import { type FolderChanges, writeFunctionFolders } from "./function-folders";

/** Loads the app in `root` to learn its functions, and writes their folders. It runs no hook and no function. */
export async function buildFunctionFolders(root: string): Promise<FolderChanges & { total: number }> {
  const hostConfiguration = mergeHostConfiguration(readHostJson(root), process.env);
  await loadFunctions(root, createConsoleLogger());
  const notRunning = (): Promise<never> => Promise.reject(new Error("A build runs no functions."));
  registerManagement(notRunning);
  registerPumpAndSweep(hostConfiguration, process.env, notRunning);

  const { durable, hosted } = functionTable;
  checkFunctionNames([...durable, ...hosted]);
  checkBindings(durable);
  return { ...writeFunctionFolders(root, hosted), total: hosted.length };
}
