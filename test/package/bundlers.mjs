// Each bundle is deployed alone, with no node_modules beside it, and has only the worker's core external.
import assert from "node:assert/strict";
import { cpSync, existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, parse } from "node:path";
import { before, describe, test } from "node:test";
import { promisify } from "node:util";
import { TableClient } from "@azure/data-tables";
import {
  eventually,
  launch,
  startApp,
  startNodeWorker,
  temporaryFolder,
  uniqueHubName,
} from "../support/app-process.mjs";
import { azurite, installedApp } from "./packed.mjs";

const CORE = "@azure/functions-core";
const ANSWER = { answer: 42, failure: "NonRetriableError" };
const EXTENSIONS = { cjs: ".cjs", esm: ".mjs" };
/** Any CommonJS package in an ES bundle of esbuild's needs this, `@azure/functions` too. */
const REQUIRE_BANNER =
  'import { createRequire as made } from "node:module"; const require = made(import.meta.url);';

let project;

async function withEsbuild(entries, outdir, { format, minify }) {
  const { warnings } = await createRequire(`${project}/`)("esbuild").build({
    entryPoints: entries,
    outdir,
    outExtension: { ".js": EXTENSIONS[format] },
    bundle: true,
    platform: "node",
    format,
    minify,
    external: [CORE],
    banner: format === "esm" ? { js: REQUIRE_BANNER } : {},
  });
  return warnings.map(({ text }) => text);
}

async function withWebpack(entries, path, { format, minify }) {
  const isModule = format === "esm";
  const stats = await promisify(createRequire(`${project}/`)("webpack"))({
    mode: "production",
    target: "node20",
    context: project,
    entry: Object.fromEntries(entries.map((file) => [parse(file).name, file])),
    output: {
      path,
      filename: `[name]${EXTENSIONS[format]}`,
      chunkFilename: "chunks/[id].js",
      module: isModule,
    },
    experiments: { outputModule: isModule },
    optimization: { minimize: minify },
    externals: { [CORE]: `node-commonjs ${CORE}` },
  });
  const { errors, warnings } = stats.toJson({ all: false, errors: true, warnings: true });
  // The Azure SDKs' logger asks for an optional package.
  return [...errors, ...warnings]
    .filter(({ moduleName }) => !/node_modules\/debug\//.test(moduleName))
    .map(({ moduleName, message }) => `${moduleName}: ${message}`);
}

function entriesOf(count) {
  const folder = join(project, "src/functions");
  const files = readdirSync(folder).map((name) => join(folder, name));
  if (count === "many") return files;
  const index = join(project, "src/index.mjs");
  writeFileSync(index, files.map((file) => `import ${JSON.stringify(file)};\n`).join(""));
  return [index];
}

async function checkNodeWorker(t, root, env) {
  const worker = await startNodeWorker(root, { env });
  t.after(() => worker.stop("SIGKILL"));
  const file = join(root, "blocking");
  const answered = fetch(`${worker.origin}/api/go?name=answer`, {
    method: "POST",
    body: ReadableStream.from([Buffer.from(JSON.stringify({ file }))]),
    duplex: "half",
  });
  await eventually(() => existsSync(file), 60_000);
  // One write may have been under way when the loop stopped. The later ones are the renewal thread's.
  const leases = TableClient.fromConnectionString(azurite.connectionString, `${env.HUB}Partitions`, {
    allowInsecureConnection: true,
  });
  const versions = new Set();
  await eventually(
    async () => versions.add((await leases.listEntities().next()).value.etag).size > 2,
    60_000,
  );
  rmSync(file);
  assert.deepEqual(await (await answered).json(), ANSWER);
  await checkDashboard(worker.origin);
  assert.doesNotMatch(worker.output(), /renewal thread|Could not/);
  await worker.stop();
}

async function checkDashboard(origin) {
  const page = await (await fetch(`${origin}/api/durabletask/dashboard`)).text();
  const script = await fetch(new URL(/src="([^"]+)"/.exec(page)[1], origin));
  assert.match(await script.text(), /Includes preact/);
}

async function checkCommands(t, root, env) {
  const cli = join(project, "node_modules/.bin/perdure");
  const app = await startApp(root, { env, cli });
  t.after(() => app.stop("SIGKILL"));
  const response = await fetch(`${app.origin}/api/go?flow=answer`, { method: "POST", body: "{}" });
  assert.deepEqual(await response.json(), ANSWER);
  await checkDashboard(app.origin);
  await app.stop();

  const commands = [
    [["replay"], /^1 checked: all would continue/],
    [["doctor"], /The app loads, with 2 orchestrations/],
    [["build"], /function folders are up to date/],
  ];
  for (const [args, expected] of commands) {
    const { code, output } = await launch(process.execPath, [cli, ...args], { cwd: root, env }).ended;
    assert.equal(code, 0, output);
    assert.match(output, expected);
  }
}

const BUNDLERS = { esbuild: withEsbuild, webpack: withWebpack };
/** Every pair of bundler, format and count is among these. */
const CASES = [
  { bundler: "esbuild", format: "cjs", count: "one", minify: true },
  { bundler: "esbuild", format: "esm", count: "many", minify: true },
  { bundler: "webpack", format: "cjs", count: "many", minify: false },
  { bundler: "webpack", format: "esm", count: "one", minify: false },
];
/** These add two minutes, most of it in webpack's minifier. */
const FURTHER_CASES = [
  { bundler: "esbuild", format: "cjs", count: "many", minify: true },
  { bundler: "esbuild", format: "esm", count: "one", minify: false },
  { bundler: "webpack", format: "cjs", count: "one", minify: true },
  { bundler: "webpack", format: "esm", count: "many", minify: false },
];

describe("a bundled app", { concurrency: 2 }, () => {
  before(() => (project = installedApp("bundled")));

  for (const { bundler, format, count, minify } of [
    ...CASES,
    ...(process.argv.includes("--all") ? FURTHER_CASES : []),
  ]) {
    test(`works from ${bundler}: ${format}, ${count}${minify ? ", minified" : ""}`, async (t) => {
      const root = temporaryFolder();
      assert.deepEqual(await BUNDLERS[bundler](entriesOf(count), join(root, "dist"), { format, minify }), []);
      cpSync(join(project, "host.json"), join(root, "host.json"));
      writeFileSync(join(root, "package.json"), JSON.stringify({ main: `dist/*${EXTENSIONS[format]}` }));
      const env = { AzureWebJobsStorage: azurite.connectionString, HUB: uniqueHubName() };
      await checkNodeWorker(t, root, env);
      await checkCommands(t, root, env);
    });
  }
});
