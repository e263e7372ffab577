// Installs Perdure as users do: in a new app, and under the name `durable-functions` in one that has never heard of it.
// It needs the npm registry, so it is not part of `npm test`.
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { startDev } from "../cli/dev-app.mjs";
import {
  REPOSITORY,
  startApp,
  startNodeWorker,
  temporaryFolder,
  uniqueHubName,
} from "../support/app-process.mjs";
import { HOST_KEYS, startFunctionsHost } from "../support/functions-host.mjs";
import "./bundlers.mjs";
import { azurite, installedApp, run, tarball } from "./packed.mjs";
import "./test-runners.mjs";

const ORDER = JSON.stringify(["tea", "scones"]);

async function checkStandaloneAndNodeWorker(t, root) {
  const settings = () => ({
    AzureWebJobsStorage: azurite.connectionString,
    AzureFunctionsJobHost__extensions__durableTask__hubName: uniqueHubName(),
  });
  const app = await startApp(root, { env: settings(), cli: join(root, "node_modules/.bin/perdure") });
  t.after(() => app.stop());
  const response = await fetch(`${app.origin}/api/placeOrder`, { method: "POST", body: ORDER });
  assert.equal(await response.text(), "9");
  assert.equal((await fetch(`${app.origin}/api/durabletask/dashboard`)).status, 200);
  assert.doesNotMatch(app.output(), /warn|error/i);

  const worker = await startNodeWorker(root, { env: settings() });
  t.after(() => worker.stop("SIGKILL"));
  const answer = await fetch(`${worker.origin}/api/placeOrder`, { method: "POST", body: ORDER });
  assert.equal(await answer.text(), "9");
}

test("the packed package creates an app that depends on it, passes its tests and runs from source", async (t) => {
  const packedIn = dirname(tarball);
  run(
    packedIn,
    "npx",
    "--yes",
    "--prefer-offline",
    "--package",
    `./${basename(tarball)}`,
    "perdure",
    "init",
    "shop",
  );
  const root = join(packedIn, "shop");
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  assert.equal(dependencies.perdure, `file:${tarball}`);
  run(root, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline");
  assert.match(run(root, "npm", "test"), /pass 3\n/);

  const dev = await startDev(root, { ...azurite, cli: join(root, "node_modules/.bin/perdure") });
  t.after(() => dev.stop());
  renameSync(join(root, "src/functions/starter.ts"), join(root, "src/functions/renamed.ts"));
  await dev.waitForOutput(/Ready again/);
  const response = await fetch(`${dev.origin}/api/greetings?city=Oslo`, { method: "POST" });
  assert.deepEqual(await response.json(), ["Hello, Oslo!"]);
});

test("the packed package runs an ordinary app, and its types suit an old compiler", async (t) => {
  const root = installedApp("app", { packages: ["typescript@4.9", "@types/node@18"] });
  const installed = join(root, "node_modules/durable-functions");
  const { main } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  // What a tool that does not read `exports` would load.
  assert.equal(
    run(root, process.execPath, "-p", `typeof require(${JSON.stringify(join(installed, main))}).getClient`),
    "function\n",
  );
  await checkStandaloneAndNodeWorker(t, root);
  cpSync(join(REPOSITORY, "test/api/drop-in"), join(root, "typed"), { recursive: true });
  const options = ["--strict", "--noEmit", "--skipLibCheck", "--target", "es2020", "--module", "commonjs"];
  run(root, "node_modules/.bin/tsc", ...options, "typed/app.ts", "typed/type-names.ts");
});

test("what is staged for Azure runs by itself, dashboard included", async (t) => {
  run(REPOSITORY, process.execPath, "infra/stage.mjs");
  // Away from the repository, whose node_modules would make up for a missing package.
  const root = temporaryFolder();
  cpSync(join(REPOSITORY, "dist/package"), root, { recursive: true });
  rmSync(join(REPOSITORY, "dist/package"), { recursive: true });
  const env = { AzureWebJobsStorage: azurite.connectionString };
  const host = await startFunctionsHost(root, { env });
  t.after(() => host.kill());
  const headers = { "x-functions-key": HOST_KEYS.function };
  const response = await fetch(`${host.origin}/api/run/greetCities`, {
    method: "POST",
    body: '["Oslo"]',
    headers,
  });
  assert.deepEqual(await response.json(), ["Hello, Oslo!"]);
  assert.equal((await fetch(`${host.origin}/api/durabletask/dashboard`)).status, 200);
});

const ONLY_WITH_ALL = {
  skip: !process.argv.includes("--all") && "It installs and builds the whole project.",
};

test("an install from a git URL runs an ordinary app", ONLY_WITH_ALL, async (t) => {
  // A repository of the files as they are now, committed or not.
  const source = temporaryFolder();
  const files = run(REPOSITORY, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(
    "\0",
  );
  for (const file of files.filter((name) => name && existsSync(join(REPOSITORY, name)))) {
    cpSync(join(REPOSITORY, file), join(source, file));
  }
  run(source, "git", "init", "--quiet");
  run(source, "git", "add", "--all");
  run(
    source,
    "git",
    "-c",
    "user.name=check",
    "-c",
    "user.email=check@example.invalid",
    "commit",
    "--quiet",
    "-m",
    "Check",
  );
  await checkStandaloneAndNodeWorker(t, installedApp("app", { source: `git+${pathToFileURL(source).href}` }));
});
