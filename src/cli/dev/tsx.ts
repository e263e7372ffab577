import { pathToFileURL } from "node:url";
import type { CompilerOptions, Project } from "./sources";

/** The loader that runs TypeScript, as the app has installed it. */
export interface Tsx {
  readonly entry: string;
  readonly tsconfig?: string;
  /** What it will find there. It reads them once, so a process cannot be kept when they change. */
  readonly options?: CompilerOptions;
}

export const INSTALL_TSX = 'Run "npm install --save-dev tsx".';

export function findTsx(root: string, project: Project | undefined): Tsx | undefined {
  try {
    return {
      entry: require.resolve("tsx", { paths: [root] }),
      tsconfig: project?.tsconfig,
      options: project?.options,
    };
  } catch {
    return undefined;
  }
}

/** From here on, `import` and `require` take TypeScript, and stack traces give its lines. */
export async function useTsx({ entry, tsconfig }: Tsx): Promise<void> {
  if (tsconfig !== undefined) process.env.TSX_TSCONFIG_PATH = tsconfig;
  await import(pathToFileURL(entry).href);
}
