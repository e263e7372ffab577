import { readFileSync } from "node:fs";
import JSON5 from "json5";
import { errorText } from "../../system/logger";

interface Manifest {
  readonly name?: unknown;
  readonly main?: unknown;
  readonly perdure?: { readonly main?: unknown } | null;
}

export function readPackage(packageFile: string): Manifest {
  try {
    return { ...JSON5.parse<object>(readFileSync(packageFile, "utf8")) };
  } catch (error) {
    throw new Error(`Could not read ${packageFile}: ${errorText(error)}`);
  }
}

/** The glob of the function files. `perdure.main` is for a package that is a library as well, whose `main` is taken. */
export function readMain(packageFile: string): string {
  const manifest = readPackage(packageFile);
  const main = manifest.perdure?.main ?? manifest.main;
  if (typeof main !== "string" || main === "") {
    throw new Error(
      `${packageFile} needs a "main" naming the function files, such as "dist/functions/*.js".`,
    );
  }
  return main;
}
