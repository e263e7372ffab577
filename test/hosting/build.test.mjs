import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createApp, runPerdure } from "../support/app-process.mjs";
import { readFunctions } from "../support/functions-host.mjs";

const OWN = ["PerdureManagement", "PerdurePump", "PerdureRescue", "PerdureSweep"];
const names = (root) =>
  readFunctions(root)
    .map(({ name }) => name)
    .sort();

test("build writes a folder for each host function, and later removes only what it wrote", async () => {
  const root = createApp(["test/hosting/apps/plain.cjs"], { durableTask: { hubName: "%NOT_SET_YET%" } });
  mkdirSync(join(root, "mine"));
  writeFileSync(join(root, "mine/function.json"), '{ "bindings": [] }');
  assert.equal((await runPerdure(root, ["build"])).code, 0);

  const definition = (name) => JSON.parse(readFileSync(join(root, name, "function.json"), "utf8"));
  assert.deepEqual(definition("PerdurePump").bindings, [
    {
      name: "wake",
      queueName: "%NOT_SET_YET%-wake",
      connection: "AzureWebJobsStorage",
      type: "queueTrigger",
      direction: "in",
    },
  ]);
  assert.deepEqual(definition("measure").retry, {
    strategy: "fixedDelay",
    maxRetryCount: 2,
    delayInterval: "00:00:05",
  });
  assert.match(readFileSync(join(root, "echo/.gitignore"), "utf8"), /^\*$/m);

  const writtenAt = statSync(join(root, "PerdurePump/function.json")).mtimeMs;
  writeFileSync(join(root, "echo/notes.txt"), "keep me");
  writeFileSync(join(root, "index.mjs"), "");
  assert.equal((await runPerdure(root, ["build"])).code, 0);
  assert.deepEqual(names(root), [...OWN, "mine"]);
  assert.deepEqual(readdirSync(join(root, "echo")), ["notes.txt"]);
  assert.ok(!existsSync(join(root, "keyed")));
  assert.equal(statSync(join(root, "PerdurePump/function.json")).mtimeMs, writtenAt);
});

test("build changes nothing when a function's folder is someone else's", async () => {
  const root = createApp(["test/hosting/apps/plain.cjs"]);
  mkdirSync(join(root, "Echo"));
  writeFileSync(join(root, "Echo/index.js"), "");
  const { code, output } = await runPerdure(root, ["build"]);
  assert.equal(code, 1);
  assert.match(output, /Function "echo" needs a folder of its name, but .*Echo exists/);
  assert.deepEqual(names(root), []);
});

test("an app that cannot be loaded gets a message naming the cause", async () => {
  const root = createApp([]);
  writeFileSync(join(root, "index.mjs"), 'throw new Error("typo");');
  assert.match((await runPerdure(root, ["build"])).output, /Could not load .*index.mjs:\nError: typo\n +at /);
  writeFileSync(join(root, "package.json"), '\ufeff{\r\n"main": "dist/{index.js,functions/*.js}"\r\n}');
  assert.match((await runPerdure(root, ["build"])).output, /No file matches .* Has the app been compiled\?/);
});
