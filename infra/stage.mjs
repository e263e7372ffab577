// Gathers what the built app in the current folder needs to run into dist/package, for azd to zip.
// Dependencies are copied from node_modules, so the package holds the very versions that were tested.
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";

const TARGET = "dist/package";
const TYPE_DECLARATIONS = "**/*.d.{ts,cts,mts}";

function manifestOf(folder) {
  return JSON.parse(new TextDecoder().decode(readFileSync(join(folder, "package.json"))));
}

/** Where Node finds `name` when it is required from the package in `folder`. */
function locate(name, folder) {
  const candidate = join(folder, "node_modules", name);
  if (existsSync(join(candidate, "package.json"))) return candidate;
  return folder === "." ? undefined : locate(name, dirname(folder));
}

/**
 * The folders of the packages that the one in `folder` may load. `npm install --omit=dev` would leave out
 * `@azure/functions`, which is a peer and a development dependency at once.
 */
function dependenciesOf(folder) {
  const manifest = manifestOf(folder);
  const { dependencies = {}, optionalDependencies = {}, peerDependencies = {} } = manifest;
  const peers = Object.keys(peerDependencies).filter(
    (name) => !manifest.peerDependenciesMeta?.[name]?.optional,
  );
  return [...Object.keys({ ...dependencies, ...optionalDependencies }), ...peers].flatMap((name) => {
    const found = locate(name, folder);
    if (found || name in optionalDependencies) return found ?? [];
    throw new Error(`${manifest.name} needs ${name}, which is not installed. Run "npm install".`);
  });
}

function dependencyFiles() {
  const folders = new Set(dependenciesOf("."));
  for (const folder of folders) for (const next of dependenciesOf(folder)) folders.add(next);
  const ignore = ["node_modules/**", TYPE_DECLARATIONS, "**/*.{js,cjs,mjs,ts,cts,mts}.map"];
  return [...folders].flatMap((cwd) =>
    globSync("**", { cwd, ignore, dot: true }).map((file) => join(cwd, file)),
  );
}

const compiled = globSync("dist/**", { ignore: [`${TARGET}/**`, TYPE_DECLARATIONS] });
if (compiled.length === 0) throw new Error('There is nothing in dist. Run "npm run build".');
const files = [
  "host.json",
  "package.json",
  ...globSync("*/function.json"),
  ...compiled,
  ...dependencyFiles(),
];

rmSync(TARGET, { recursive: true, force: true });
for (const file of files) {
  mkdirSync(dirname(join(TARGET, file)), { recursive: true });
  copyFileSync(file, join(TARGET, file));
}
// The Node worker knows only `main`, which in this project is the library's.
const app = manifestOf(".");
writeFileSync(join(TARGET, "package.json"), JSON.stringify({ ...app, main: app.perdure?.main ?? app.main }));
// Without this file, azd may apply its own ignore rules, which drop node_modules.
writeFileSync(join(TARGET, ".funcignore"), "# Everything here is deployed.\n");
console.log(`Staged ${files.length} files in ${TARGET}.`);
