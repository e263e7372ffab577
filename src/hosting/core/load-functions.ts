import { pathToFileURL } from "node:url";
import { globSync } from "tinyglobby";
import { readMain } from "../../config/app-files";
import { errorText, type Logger, stackText } from "../../system/logger";
import { functionTable } from "./function-table";
import { installCore } from "./install-core";
import { describeV3Folders, v3Folders } from "./v3-folders";

/** These would bury the line that matters. */
const LOADER_FRAME = /\n +at .*(?:\bnode:|[/\\](?:node_modules[/\\](?:tsx|esbuild)|cli[/\\]dev)[/\\]).*/g;

let chosenFiles: readonly string[] | undefined;

/** For a command that runs the app's sources, in place of what `main` names. */
export function chooseFunctionFiles(files: readonly string[]): void {
  chosenFiles = files;
}

/** Imports the files that package.json `main` names, which fills the function table. */
export async function loadFunctions(appRoot: string, logger: Logger): Promise<void> {
  try {
    await importFiles(chosenFiles ?? functionFiles(appRoot), logger);
  } catch (error) {
    throw mentioningV3(appRoot, error);
  }
  const folders = v3Folders(appRoot);
  if (folders.length === 0) return;
  const isV4 = functionTable.durable.length + functionTable.hosted.length > 0;
  if (!isV4) throw new Error(describeV3Folders(folders));
  logger.warn(`Only the functions that are registered in code will run. ${describeV3Folders(folders)}`);
}

/** An app of the v3 model most often shows as one without `main`, or without the files that it names. */
export function mentioningV3(appRoot: string, error: unknown): unknown {
  const folders = v3Folders(appRoot);
  return folders.length === 0 ? error : new Error(`${describeV3Folders(folders)}\n\n${errorText(error)}`);
}

export function filesMatching(appRoot: string, main: string): string[] {
  return globSync(main, { cwd: appRoot, absolute: true, expandDirectories: false }).toSorted();
}

function functionFiles(appRoot: string): string[] {
  const main = readMain(appRoot);
  const files = filesMatching(appRoot, main);
  if (files.length > 0) return files;
  throw new Error(
    `No file matches "${main}", the "main" of package.json. Has the app been compiled? ` +
      'Run "npm run build", or run the sources with "perdure dev".',
  );
}

async function importFiles(files: readonly string[], logger: Logger): Promise<void> {
  installCore(logger);
  for (const file of files) {
    try {
      await import(pathToFileURL(file).href);
    } catch (error) {
      throw new Error(`Could not load ${file}:\n${stackText(error).replace(LOADER_FRAME, "")}`);
    }
  }
}
