import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { describe, test } from "node:test";
import { findSources } from "#src/cli/dev/sources";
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
    { "tsconfig.json": tsconfig({ noEmit: true }), "tsconfig.build.json": tsconfig({ outDir: "dist" }) },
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

describe("compiled code that is behind its sources", { concurrency: true }, () => {
  function compiledApp(changes = {}) {
    const cwd = temporaryFolder();
    write(cwd, {
      "package.json": { main: "dist/*.js" },
      "host.json": hostJson(),
      "tsconfig.json": tsconfig({ outDir: "dist", rootDir: "src" }),
      "history.json": "[]",
      "src/a.ts": "console.log('from source' as string);",
      "dist/a.js": "console.log('from dist');",
    });
    write(cwd, changes);
    const longAgo = new Date("2020-01-01");
    if (Object.keys(changes).length > 0) utimesSync(join(cwd, "dist/a.js"), longAgo, longAgo);
    link(cwd, "tsx");
    return cwd;
  }
  const outputOf = async (cwd, ...args) => Object.values(await runCli(args, { cwd })).join("\n");
  const EDITED = { "src/a.ts": "console.log('from the edit' as string);" };

  test("is not what replay checks", async () => {
    const output = await outputOf(compiledApp(EDITED), "replay", "history.json");
    assert.match(output, /checks the TypeScript sources, as src.a\.ts has changed.*\nfrom the edit/);
  });

  test("is named by build, which goes by it", async () => {
    const [edited, added, renamed] = await Promise.all(
      [EDITED, { "src/b.ts": "" }, { "dist/old.js": "" }].map((changes) =>
        outputOf(compiledApp(changes), "build"),
      ),
    );
    assert.match(edited, /from dist[^]*uses the compiled code, but src.a\.ts has changed/);
    assert.match(added, /src.b\.ts has not been compiled/);
    assert.match(renamed, /dist.old\.js has no source any more/);
  });

  test("is not suspected of an app that is up to date", async () => {
    const output = await outputOf(compiledApp(), "replay", "history.json");
    assert.match(output, /from dist/);
    assert.doesNotMatch(output, /compiled|sources/);
  });
});
