import { lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { RequestError } from "../api/request-error";
import { ownSource } from "./own-source";

const PACKAGE_ROOT = join(__dirname, "../../..");
const TEMPLATE = join(PACKAGE_ROOT, "templates/app");
const IGNORED = ["node_modules/", "dist/", "local.settings.json"];
/** Written here, since npm and git treat these names specially wherever they lie. */
const LOCAL_SETTINGS = {
  IsEncrypted: false,
  Values: { AzureWebJobsStorage: "UseDevelopmentStorage=true", FUNCTIONS_WORKER_RUNTIME: "node" },
};

interface Manifest {
  readonly devDependencies: Readonly<Record<string, string>>;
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
  const own = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as Manifest;
  const asTested = (...names: string[]): object =>
    Object.fromEntries(names.map((name) => [name, own.devDependencies[name]]));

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
