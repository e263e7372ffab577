import { existsSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { RequestError } from "../api/request-error";

const PACKAGE_ROOT = join(__dirname, "../../..");
const TEMPLATE = join(PACKAGE_ROOT, "templates/app");
const IGNORED = ["node_modules/", "dist/", "local.settings.json"];
/** Written here, since npm and git treat these names specially wherever they lie. */
const LOCAL_SETTINGS = {
  IsEncrypted: false,
  Values: { AzureWebJobsStorage: "UseDevelopmentStorage=true", FUNCTIONS_WORKER_RUNTIME: "node" },
};
const LOCAL = "file:";

interface Manifest {
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly devDependencies?: Readonly<Record<string, string>>;
}

/** Writes a new app, or nothing if any of its files exists. Gives their paths within `folder`. */
export function createApp(folder: string, perdureSpec?: string): string[] {
  const files = new Map([
    [".gitignore", `${IGNORED.join("\n")}\n`],
    ["package.json", jsonText(manifestFor(folder, perdureSpec))],
    ["local.settings.json", jsonText(LOCAL_SETTINGS)],
    ...globSync("**", { cwd: TEMPLATE }).map(
      (path) => [path, readFileSync(join(TEMPLATE, path), "utf8")] as const,
    ),
  ]);
  const paths = [...files.keys()].toSorted();
  const taken = paths.filter((path) => lstatSync(join(folder, path), { throwIfNoEntry: false }));
  if (taken.length > 0) {
    throw new RequestError(
      "conflict",
      `${resolve(folder)} already has ${taken.join(", ")}, so nothing was written. Name an empty folder.`,
    );
  }
  for (const [path, text] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { flag: "wx" });
  }
  return paths;
}

function manifestFor(folder: string, perdureSpec: string | undefined): object {
  const own = readManifest(PACKAGE_ROOT);
  const asTested = (...names: string[]): object =>
    Object.fromEntries(names.map((name) => [name, own.devDependencies?.[name]]));

  const words =
    basename(resolve(folder))
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  return {
    name: words.join("-").replace(/^(perdure)?$/, "perdure-app"),
    private: true,
    main: "dist/src/functions/*.js",
    scripts: {
      dev: "perdure dev",
      // The compiler never deletes, so a renamed file would live on in dist with its functions.
      clean: `node -e "fs.rmSync('dist', { recursive: true, force: true })"`,
      build: "npm run -s clean && tsc",
      start: "npm run -s build && perdure start",
      test: "npm run -s build && node test/run.mjs",
    },
    dependencies: {
      ...asTested("@azure/functions"),
      perdure: perdureSpec ?? ownSource(PACKAGE_ROOT),
    },
    devDependencies: asTested("@types/node", "azurite", "tsx", "typescript"),
  };
}

function jsonText(value: object): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}

/**
 * Where npm can get the Perdure in `packageRoot` again: from where this copy was installed, or else the folder
 * itself. A copy that npx made lies in a cache, which an app must not depend on.
 */
function ownSource(packageRoot: string): string {
  const installer = resolve(packageRoot, "../..");
  const isInstalled = basename(dirname(packageRoot)) === "node_modules";
  const { dependencies, devDependencies } = isInstalled ? readManifest(installer) : {};
  const source = { ...devDependencies, ...dependencies }[basename(packageRoot)];
  if (source === undefined) return LOCAL + packageRoot;
  return source.startsWith(LOCAL) ? LOCAL + resolve(installer, source.slice(LOCAL.length)) : source;
}

/** A global installation has no package.json. */
function readManifest(folder: string): Manifest {
  const path = join(folder, "package.json");
  return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as Manifest) : {};
}
