import { existsSync } from "node:fs";
import { dirname, isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import { createFilesMatcher, parseTsconfig, type TsConfigJson } from "get-tsconfig";
import picomatch from "picomatch";
import { convertPathToPattern, globSync } from "tinyglobby";
import { filesMatching } from "../../hosting/core/load-functions";
import { errorText } from "../../system/logger";

const TYPESCRIPT = /\.([cm]?)tsx?$/;

export type CompilerOptions = TsConfigJson.CompilerOptions;

/** What lies behind package.json's `main`. All paths are absolute. */
export interface Sources {
  /** The function files, as their author writes them. */
  readonly files: readonly string[];
  readonly project?: Project;
}

/** What one tsconfig.json compiles. */
export interface Project {
  readonly tsconfig: string;
  /** Undefined if the output lies among the sources. */
  readonly outDir?: string;
  /** For each source, the JavaScript that the compiler makes of it. */
  readonly outputs: ReadonlyMap<string, string>;
  /** With those that it inherits. */
  readonly options: CompilerOptions;
}

/** Works out what the compiler would write, and gives the sources of the part that `main` names. */
export function findSources(root: string, main: string): Sources {
  const matches = picomatch(posix.normalize(main));
  const entriesOf = ({ outputs }: Project): [source: string, output: string][] =>
    [...outputs].filter(([, output]) => matches(relative(root, output).replaceAll(sep, "/")));

  const fits = (project: Project): boolean => entriesOf(project).length > 0;
  const usual = join(root, "tsconfig.json");
  const projects = existsSync(usual) ? projectsOf(root, usual) : [];
  if (!projects.some(fits)) projects.push(...otherProjects(root));
  const fitting = projects.filter(fits);
  const compiled = fitting.find((project) => entriesOf(project).some(([, output]) => existsSync(output)));
  const project = compiled ?? fitting[0] ?? projects[0];
  if (!project) return { files: filesMatching(root, main) };

  const outputs = new Set(project.outputs.values());
  const handWritten = filesMatching(root, main)
    .map((file) => resolve(file))
    .filter((file) => !outputs.has(file) && !isWithin(project.outDir, file));
  // In the order of the compiled app.
  const entries = [...entriesOf(project), ...handWritten.map((file) => [file, file] as const)];
  const files = entries.toSorted(([, a], [, b]) => (a < b ? -1 : 1)).map(([source]) => source);
  return { files, project };
}

export function isTypeScript(file: string): boolean {
  return TYPESCRIPT.test(file);
}

/** `path` is from the app's folder. */
export function isTest(path: string): boolean {
  return /\.(test|spec)\.\w+$|^tests?[/\\]/.test(path);
}

export function isWithin(folder: string | undefined, path: string): boolean {
  if (folder === undefined) return false;
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** A build may use tsconfig.build.json or the like. One that cannot be read is some other tool's. */
function otherProjects(root: string): Project[] {
  return globSync("tsconfig?*.json", { cwd: root })
    .toSorted()
    .flatMap((name) => {
      try {
        return projectsOf(root, join(root, name));
      } catch {
        return [];
      }
    });
}

/** Several if `rootDir` is not set, since its default differs between versions of TypeScript. */
function projectsOf(root: string, tsconfig: string): Project[] {
  const config = readTsconfig(tsconfig);
  const options = config.compilerOptions ?? {};
  const target = resolve(root, options.outDir ?? ".");
  const ownOutDir = isWithin(target, root) ? undefined : target;
  const isCompiled = createFilesMatcher({ config, path: tsconfig });
  const ignore = ["**/node_modules/**", "**/*.d.{ts,cts,mts}"];
  if (ownOutDir) ignore.push(`${convertPathToPattern(relative(root, ownOutDir))}/**`);
  const inputs = globSync(`**/*.{ts,tsx,cts,mts${ownOutDir ? ",js,cjs,mjs" : ""}}`, { cwd: root, ignore })
    .map((file) => join(root, file))
    .filter((file) => isCompiled(file));

  const stated = options.outDir === undefined ? "." : options.rootDir;
  const bases = stated === undefined ? foldersHolding(inputs, root) : [resolve(root, stated)];
  return bases.map((base) => ({
    tsconfig,
    outDir: ownOutDir,
    outputs: new Map(
      inputs.map((file) => [file, join(target, relative(base, file)).replace(TYPESCRIPT, ".$1js")]),
    ),
    options,
  }));
}

function readTsconfig(path: string): ReturnType<typeof parseTsconfig> {
  try {
    return parseTsconfig(path);
  } catch (error) {
    throw new Error(`Could not read ${path}: ${errorText(error)}`);
  }
}

/** From the nearest upwards. */
function foldersHolding(files: readonly string[], root: string): string[] {
  const folders = [files[0] === undefined ? root : dirname(files[0])];
  for (const folder of folders) if (dirname(folder) !== folder) folders.push(dirname(folder));
  return folders.filter((folder) => files.every((file) => isWithin(folder, file)));
}
