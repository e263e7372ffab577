import { existsSync, statSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { readMain } from "../../config/app-files";
import { chooseFunctionFiles, filesMatching } from "../../hosting/core/load-functions";
import { findSources, isTest, isWithin, type Project } from "./sources";
import { findTsx, useTsx } from "./tsx";

/** How far apart the files of one build may be written. */
const BUILD_SPAN_MS = 2000;
const REBUILD = 'Run "npm run build".';

interface App {
  /** The sources of the function files. */
  readonly files: readonly string[];
  readonly project: Project;
  /** What `main` matches. */
  readonly compiled: readonly string[];
}

/**
 * Gives a warning if the compiled app is behind its sources. Files' times can mislead, so they decide nothing:
 * only an app with no compiled code at all is loaded from its sources, if `mayUseSources`.
 */
export async function checkCompiledCode(
  root: string,
  { mayUseSources }: { mayUseSources: boolean },
): Promise<string | undefined> {
  const app = findApp(root);
  if (!app) return undefined;
  const { files, project, compiled } = app;
  if (compiled.length > 0) {
    const lag = describeLag(root, app);
    return lag && `This uses the compiled code, but ${lag}`;
  }
  const suitsTsx = mayUseSources && files.length > 0 && !project.options.emitDecoratorMetadata;
  const tsx = suitsTsx ? findTsx(root, project) : undefined;
  if (!tsx) return undefined;
  await useTsx(tsx);
  chooseFunctionFiles(files);
  return "This checks the TypeScript sources, as the app has not been compiled.";
}

function findApp(root: string): App | undefined {
  try {
    const main = readMain(root);
    const { files, project } = findSources(root, main);
    return project && { files, project, compiled: filesMatching(root, main).map((file) => resolve(file)) };
  } catch {
    // Loading the app reports a bad package.json. A deployed app may well lack what its tsconfig.json extends.
    return undefined;
  }
}

function describeLag(
  root: string,
  { files, project: { outDir, outputs }, compiled }: App,
): string | undefined {
  const name = (file: string): string => relative(root, file);
  const uncompiled = files.find((file) => !existsSync(outputs.get(file) ?? file));
  if (uncompiled) return `${name(uncompiled)} has not been compiled. ${REBUILD}`;
  // `main` names the sources themselves.
  if (compiled.some((file) => outputs.has(file))) return undefined;

  // An incremental build leaves unchanged files alone, so only the last write tells when it ran.
  const expected = new Set(outputs.values());
  const builtAt = [...expected, ...compiled].reduce((latest, file) => Math.max(latest, changedAt(file)), 0);
  const edited = [...outputs.keys()].find((file) => !isTest(name(file)) && changedAt(file) > builtAt);
  if (edited) return `${name(edited)} has changed since the app was compiled. ${REBUILD}`;

  // A bundler's chunks have no source either, but are as new as the build. A deletion shows in its folder's time.
  const mayHaveDeleted = files.some((file) => changedAt(dirname(file)) > builtAt);
  const orphan = compiled
    .filter((file) => isWithin(outDir, file) && !expected.has(file))
    .find((file) => mayHaveDeleted || changedAt(file) < builtAt - BUILD_SPAN_MS);
  return orphan && `${name(orphan)} has no source. If that was renamed or deleted, delete this too.`;
}

function changedAt(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}
