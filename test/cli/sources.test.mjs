import assert from "node:assert/strict";
import { existsSync, rmSync, utimesSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { test } from "node:test";
import { findSources } from "#src/cli/dev/sources";
import { checkCompiledCode } from "#src/cli/dev/compiled-code";
import { temporaryFolder } from "../support/app-process.mjs";
import { hostJson, link, write } from "./dev-app.mjs";
import { runCli } from "./run.mjs";

const tsconfig = (compilerOptions, rest) => ({ compilerOptions, ...rest });

// Each has `main`, the app's files, and the sources to be found. A name alone is an empty file.
const LAYOUTS = {
  "braces, tests beside the code, and a stale output": [
    "./dist/src/{index.js,functions/*.js}",
    { "tsconfig.json": tsconfig({ outDir: "dist", rootDir: "." }) },
    ["src/index.ts", "src/functions/a.ts", "src/functions/a.d.ts", "src/b.ts", "dist/src/functions/old.js"],
    ["src/functions/a.ts", "src/index.ts"],
  ],
  "comments, a BOM and options from another folder": [
    "build/functions/*.js",
    {
      "tsconfig.json": '\ufeff{ // ours\r\n"extends": "./config/base", }',
      "config/base.json": '{ /* all */ "compilerOptions": { "outDir": "../build", "rootDir": "../lib" } }',
    },
    ["lib/functions/a.ts"],
    ["lib/functions/a.ts"],
  ],
  "options from a package": [
    "out/*.js",
    {
      "tsconfig.json": { extends: "shared/tsconfig.json" },
      "node_modules/shared/tsconfig.json": tsconfig({ outDir: "${configDir}/out" }),
    },
    ["src/a.ts"],
    ["src/a.ts"],
  ],
  "no rootDir, as TypeScript 5 reads it": [
    "dist/functions/*.js",
    { "tsconfig.json": tsconfig({ outDir: "dist" }, { include: ["src"] }) },
    ["src/functions/a.ts", "scripts/functions/b.ts"],
    ["src/functions/a.ts"],
  ],
  "no rootDir, as TypeScript 7 reads it": [
    "dist/src/functions/*.js",
    { "tsconfig.json": tsconfig({ outDir: "dist" }) },
    ["src/functions/a.ts"],
    ["src/functions/a.ts"],
  ],
  "every ending, and excluded files": [
    "dist/*.{js,mjs,cjs}",
    {
      "tsconfig.json": tsconfig(
        { outDir: "dist", rootDir: "src", allowJs: true },
        { exclude: ["**/*.test.ts"] },
      ),
    },
    ["src/a.mts", "src/b.cts", "src/c.tsx", "src/d.js", "src/e.test.ts", "dist/d.js"],
    ["src/a.mts", "src/b.cts", "src/c.tsx", "src/d.js"],
  ],
  "output beside the sources and hand-written files": [
    "src/*.js",
    { "tsconfig.json": {} },
    ["src/a.ts", "src/a.js", "src/b.js"],
    ["src/a.ts", "src/b.js"],
  ],
  "another tsconfig for the build": [
    "dist/*.js",
    {
      "tsconfig.json": tsconfig({ noEmit: true }),
      "tsconfig.build.json": tsconfig({ outDir: "dist" }),
      "tsconfig.lint.json": { extends: "./missing.json" },
    },
    ["src/a.ts", "dist/old.js"],
    ["src/a.ts"],
  ],
  "TypeScript as main": [
    "src/*.ts",
    { "tsconfig.json": tsconfig({ outDir: "dist" }) },
    ["src/a.ts"],
    ["src/a.ts"],
  ],
  "plain JavaScript": ["src/*.js", {}, ["src/a.js", "other.js"], ["src/a.js"]],
  "only stale output": ["dist/*.js", { "tsconfig.json": tsconfig({ outDir: "dist" }) }, ["dist/old.js"], []],
};

for (const [layout, [main, settings, files, expected]] of Object.entries(LAYOUTS)) {
  test(`the sources behind main are found with ${layout}`, () => {
    const root = join(temporaryFolder(), "my (new) app");
    write(root, settings);
    for (const file of files) write(root, { [file]: "" });
    const found = findSources(root, main).files.map((file) => relative(root, file).replaceAll(sep, "/"));
    assert.deepEqual(found, expected);
  });
}

/** `ages` gives files and folders their age in minutes. All else is 10 minutes old, and the build 5. */
function compiledApp(ages, main = "dist/*.js") {
  const cwd = temporaryFolder();
  write(cwd, {
    "package.json": { main },
    "host.json": hostJson(),
    "tsconfig.json": tsconfig({ outDir: "dist", rootDir: "src" }),
    "history.json": "[]",
    "src/a.ts": "console.log('from source' as string);",
    "dist/a.js": "console.log('from dist');",
  });
  for (const file of Object.keys(ages)) if (!existsSync(join(cwd, file))) write(cwd, { [file]: "" });
  for (const [path, minutes] of Object.entries({ src: 10, "src/a.ts": 10, "dist/a.js": 5, ...ages })) {
    const time = new Date(Date.now() - minutes * 60_000);
    utimesSync(join(cwd, path), time, time);
  }
  return cwd;
}

const LAGS = [
  { state: "up to date", ages: {} },
  { state: "older than a source", ages: { "src/a.ts": 1 }, says: /src.a\.ts has changed/ },
  { state: "older than a test", ages: { "src/a.test.ts": 1 }, main: "dist/a.js" },
  { state: "missing a file", ages: { "src/b.ts": 10 }, says: /src.b\.ts has not been compiled/ },
  { state: "left from a renamed file", ages: { "dist/old.js": 9 }, says: /dist.old\.js has no source/ },
  {
    state: "left from a file just deleted",
    ages: { "dist/old.js": 5, src: 1 },
    says: /old\.js has no source/,
  },
  { state: "split into chunks", ages: { "dist/chunk-1.js": 5 } },
  { state: "a fresh bundle", ages: { "dist/bundle.js": 5 }, main: "dist/bundle.js" },
  {
    state: "an old bundle",
    ages: { "dist/bundle.js": 5, "src/a.ts": 1 },
    main: "dist/bundle.js",
    says: /has changed/,
  },
];

for (const { state, ages, main, says = /^$/ } of LAGS) {
  test(`compiled code that is ${state} gets ${says.test("") ? "no" : "a"} warning`, async () => {
    assert.match((await checkCompiledCode(compiledApp(ages, main), { mayUseSources: false })) ?? "", says);
  });
}

test("replay warns of compiled code that is behind, and takes the sources only where there is none", async () => {
  const cwd = compiledApp({ "src/a.ts": 1 });
  link(cwd, "tsx");
  const replay = async () => (await runCli(["replay", "history.json"], { cwd })).stderr;
  assert.match(await replay(), /uses the compiled code, but src.a\.ts has changed.*\nfrom dist/);
  rmSync(join(cwd, "dist"), { recursive: true });
  assert.match(await replay(), /checks the TypeScript sources.*\nfrom source/);
});
