import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import JSON5 from "json5";
import { globSync } from "tinyglobby";
import { errorText, type Logger } from "../../system/logger";
import { installCore } from "./install-core";
import { stackText } from "./stack-text";

interface Manifest {
  readonly name?: unknown;
  readonly main?: unknown;
  readonly perdure?: { readonly main?: unknown } | null;
}

/** Imports the files that package.json `main` names, which fills the function table. */
export async function loadFunctions(appRoot: string, logger: Logger): Promise<void> {
  const main = readMain(join(appRoot, "package.json"));
  const files = globSync(main, { cwd: appRoot, absolute: true, expandDirectories: false }).toSorted();
  if (files.length === 0) {
    throw new Error(`No file matches "${main}", the "main" of package.json. Has the app been compiled?`);
  }
  installCore(logger);
  for (const file of files) {
    try {
      await import(pathToFileURL(file).href);
    } catch (error) {
      throw new Error(`Could not load ${file}:\n${stackText(error)}`);
    }
  }
}

export function readPackage(packageFile: string): Manifest {
  try {
    return { ...JSON5.parse<object>(readFileSync(packageFile, "utf8")) };
  } catch (error) {
    throw new Error(`Could not read ${packageFile}: ${errorText(error)}`);
  }
}

/** `perdure.main` is for a package that is a library as well as an app, whose `main` is taken. */
function readMain(packageFile: string): string {
  const manifest = readPackage(packageFile);
  const main = manifest.perdure?.main ?? manifest.main;
  if (typeof main !== "string" || main === "") {
    throw new Error(
      `${packageFile} needs a "main" naming the function files, such as "dist/functions/*.js".`,
    );
  }
  return main;
}
