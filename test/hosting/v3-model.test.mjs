import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import * as df from "perdure";
import { globSync } from "tinyglobby";
import { hostJson, link, write } from "../cli/dev-app.mjs";
import { runNode } from "../cli/run.mjs";
import { REPOSITORY, runPerdure, temporaryFolder } from "../support/app-process.mjs";

const TOLD = /v3 programming model[^]*df\.app\.orchestration[^]*docs\/migrating\.md/;
const V3_FUNCTIONS = {
  "Order/function.json": '\ufeff{ // as saved\r\n"bindings": [{ "Type": "orchestrationTrigger" }] }',
  "Compiled/function.json": { bindings: [{ type: "httpTrigger" }], scriptFile: "../dist/Compiled/index.js" },
  "Plain/function.json": { bindings: [{ type: "timerTrigger" }] },
  "Plain/index.js": "module.exports = async () => {};",
};
const V4_CODE = 'require("perdure").app.client.http("starter", { handler() {} });';

function appWith(files) {
  const root = temporaryFolder();
  write(root, { "host.json": hostJson(), "package.json": {}, ...files });
  link(root, "perdure");
  return root;
}

describe("an app of the v3 programming model", { concurrency: 3 }, () => {
  for (const command of ["start", "dev", "build", "doctor", "handler"]) {
    test(`is told so by ${command}`, async () => {
      const env = { FUNCTIONS_CUSTOMHANDLER_PORT: "1" };
      const { code, output } = await runPerdure(appWith(V3_FUNCTIONS), [command], env);
      assert.equal(code, 1);
      assert.match(output, TOLD);
      assert.match(output, /Compiled\/function\.json, Order\/function\.json, Plain\/function\.json/);
    });
  }

  test("is refused if its main registers nothing, and warned if it has moved in part", async () => {
    const withMain = (code) => appWith({ ...V3_FUNCTIONS, "package.json": { main: "a.js" }, "a.js": code });
    const [unmoved, halfMoved] = await Promise.all(
      ["", V4_CODE].map((code) => runPerdure(withMain(code), ["build"])),
    );
    assert.deepEqual([unmoved.code, halfMoved.code], [1, 0]);
    assert.match(unmoved.output, TOLD);
    assert.match(halfMoved.output, /warn +Only the functions that are registered in code will run.*v3/);
  });

  test("is not one with the folders of perdure build, even as they are deployed", async () => {
    const root = appWith({ "package.json": { main: "a.js" }, "a.js": V4_CODE });
    assert.equal((await runPerdure(root, ["build"])).code, 0);
    const marks = globSync("*/.gitignore", { cwd: root, dot: true });
    assert.ok(marks.length > 0);
    for (const file of [...marks, "a.js"]) rmSync(join(root, file));
    const { output } = await runPerdure(root, ["start"]);
    assert.match(output, /No file matches/);
    assert.doesNotMatch(output, /v3/);
  });

  test("is told so by the calls that it makes under the Node worker", () => {
    assert.throws(() => df.orchestrator(function* () {}), TOLD);
    assert.throws(() => df.entity(() => {}), TOLD);
    assert.throws(() => df.getClient({ bindings: { starter: {} }, bindingDefinitions: [] }), TOLD);
  });

  test("is told so if it still has its early @azure/functions", async () => {
    const cwd = temporaryFolder();
    write(cwd, { "node_modules/@azure/functions/package.json": { version: "3.5.1" } });
    const installed = join(cwd, "node_modules/perdure");
    for (const part of ["package.json", "dist/src"])
      cpSync(join(REPOSITORY, part), join(installed, part), { recursive: true });
    const env = { NODE_PATH: join(REPOSITORY, "node_modules") };
    for (const args of [
      ["-e", "require('perdure')"],
      [join(installed, "dist/src/cli/main.js"), "start"],
    ]) {
      const { stderr } = await runNode(args, { cwd, env });
      assert.match(
        stderr,
        /Install @azure\/functions 4\.14 or later\. The installed 3\.5\.1 belongs to the v3/,
      );
    }
  });
});
