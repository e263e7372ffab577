import { existsSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { chooseFunctionFiles, filesMatching } from "../../hosting/core/load-functions";
import { readMain } from "../../hosting/core/package-file";
import { findSources, isWithin, type Project } from "./sources";
import { findTsx, useTsx } from "./tsx";

interface Lag {
  /** How the compiled app differs from its sources, and what to do. */
  readonly description: string;
  readonly sources: readonly string[];
  readonly project: Project;
}

/**
 * Gives a warning if the compiled app is behind its sources. With `preferSources`, the command then loads those
 * where it can. Files' times can mislead, so this never stops a command.
 */
export async function checkCompiledCode(
  root: string,
  { preferSources }: { preferSources: boolean },
): Promise<string | undefined> {
  const lag = findLag(root);
  if (!lag) return undefined;
  const canUseSources = preferSources && !lag.project.options.emitDecoratorMetadata;
  const tsx = canUseSources ? findTsx(root, lag.project) : undefined;
  if (!tsx) return `This uses the compiled code, but ${lag.description}`;
  await useTsx(tsx);
  chooseFunctionFiles(lag.sources);
  return `This checks the TypeScript sources, as ${lag.description}`;
}

function findLag(root: string): Lag | undefined {
  try {
    const main = readMain(join(root, "package.json"));
    const { files, project } = findSources(root, main);
    if (!project || !files.some((file) => project.outputs.has(file))) return undefined;
    const description = describeLag(root, main, files, project);
    return description === undefined ? undefined : { description, sources: files, project };
  } catch {
    // Loading the app reports a bad package.json. A deployed app may well lack what its tsconfig.json extends.
    return undefined;
  }
}

function describeLag(
  root: string,
  main: string,
  files: readonly string[],
  { outDir, outputs }: Project,
): string | undefined {
  const name = (file: string): string => relative(root, file);
  const expected = new Set(outputs.values());
  const compiled = filesMatching(root, main).map((file) => resolve(file));
  const orphan = compiled.find((file) => isWithin(outDir, file) && !expected.has(file));
  if (orphan) return `${name(orphan)} has no source any more. Delete it, and compile the app.`;

  // An incremental build leaves unchanged files alone, so only the last write tells when it ran.
  const builtAt = [...expected].reduce((latest, file) => Math.max(latest, changedAt(file)), 0);
  const uncompiled = files.find((file) => !existsSync(outputs.get(file) ?? file));
  if (uncompiled) return `${name(uncompiled)} has not been compiled. Run "npm run build" to do that.`;
  const edited = [...outputs.keys()].find((file) => changedAt(file) > builtAt);
  return edited && `${name(edited)} has changed since the app was compiled. Run "npm run build" again.`;
}

function changedAt(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}
