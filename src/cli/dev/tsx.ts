import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { CompilerOptions, Project } from "./sources";

/** The loader that runs TypeScript, as the app has installed it. */
export interface Tsx {
  readonly entry: string;
  readonly tsconfig?: string;
  /** What it will find there. It reads them once, so a process cannot be kept when they change. */
  readonly options?: CompilerOptions;
}

/** Undefined if it is not installed. Throws if it could not run the app. */
export function findTsx(root: string, project: Project | undefined): Tsx | undefined {
  let entry: string;
  try {
    entry = require.resolve("tsx", { paths: [root] });
  } catch {
    return undefined;
  }
  const packageFile = join(root, "package.json");
  if (readFileSync(packageFile, "utf8").startsWith("\ufeff")) {
    throw new Error(
      `${packageFile} begins with a byte order mark, which tsx cannot read. Save it as UTF-8 without one.`,
    );
  }
  return { entry, tsconfig: project?.tsconfig, options: project?.options };
}

/** From here on, `import` and `require` take TypeScript, and stack traces give its lines. */
export async function useTsx({ entry, tsconfig }: Tsx): Promise<void> {
  if (tsconfig !== undefined) process.env.TSX_TSCONFIG_PATH = tsconfig;
  await import(pathToFileURL(entry).href);
}
