import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { launch, REPOSITORY, startApp, temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { startDev, write } from "./dev-app.mjs";
import { runCli } from "./run.mjs";

/** As npm would for a checkout: Perdure is a link, and the app has a copy of the Functions library of its own. */
function install(root) {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  for (const name of [...Object.keys({ ...dependencies, ...devDependencies }), "cookie"]) {
    const source =
      name === "perdure"
        ? dependencies.perdure.slice("file:".length)
        : join(REPOSITORY, "node_modules", name);
    const target = join(root, "node_modules", name);
    mkdirSync(dirname(target), { recursive: true });
    if (name === "@azure/functions") cpSync(source, target, { recursive: true });
    else symlinkSync(source, target, "junction");
  }
}

test("a new app answers its starter from source and compiled, and passes its tests and the doctor", async (t) => {
  const starting = startAzurite();
  t.after(async () => (await starting).stop());
  const parent = temporaryFolder();
  assert.equal((await runCli(["init", "My Shop"], { cwd: parent })).code, 0);
  const cwd = join(parent, "My Shop");
  assert.equal(JSON.parse(readFileSync(join(cwd, "package.json"), "utf8")).name, "my-shop");
  install(cwd);

  const { connectionString } = await starting;
  const doctor = () => runCli(["doctor"], { cwd, env: { AzureWebJobsStorage: connectionString } });
  const greetings = async (app) => {
    t.after(() => app.stop());
    const response = await fetch(`${app.origin}/api/greetings?city=Oslo&city=Lima`, { method: "POST" });
    assert.deepEqual(await response.json(), ["Hello, Oslo!", "Hello, Lima!"]);
    await app.stop();
  };

  await greetings(await startDev(cwd, { connectionString }));
  const uncompiled = await doctor();
  assert.match(uncompiled.stderr, /checks the TypeScript sources/);
  assert.match(uncompiled.stdout, /\n0 problems, 0 warnings\.\n$/);

  // What an earlier build made of files that have since been renamed.
  const stale = "throw new Error('This file has no source');";
  write(cwd, { "dist/src/functions/old.js": stale, "dist/test/old.test.js": stale });
  const PATH = [join(REPOSITORY, "node_modules/.bin"), process.env.PATH].join(delimiter);
  const env = { PATH, npm_config_update_notifier: "false" };
  const tests = await launch("npm", ["test"], { cwd, env }).ended;
  assert.equal(tests.code, 0, tests.output);
  assert.match(tests.output, /pass 3\n/);
  assert.equal((await doctor()).stderr, "");
  await greetings(await startApp(cwd, { connectionString }));

  rmSync(join(cwd, "dist/test"), { recursive: true });
  const withoutTests = await launch(process.execPath, ["test/run.mjs"], { cwd }).ended;
  assert.equal(withoutTests.code, 1);
});

test("init writes nothing where it would overwrite", async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, "tsconfig.json"), "mine");
  const { code, stderr } = await runCli(["init"], { cwd });
  assert.equal(code, 4);
  assert.match(stderr, /already has tsconfig.json/);
  assert.deepEqual(
    [readdirSync(cwd), readFileSync(join(cwd, "tsconfig.json"), "utf8")],
    [["tsconfig.json"], "mine"],
  );
});
