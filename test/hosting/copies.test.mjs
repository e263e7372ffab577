import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  createApp,
  launch,
  REPOSITORY,
  runPerdure,
  startApp,
  startNodeWorker,
} from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

/** An app with a copy of Perdure under each of `packages`' names, at that version or else at this one. */
function appWith(files, packages = { perdure: undefined }) {
  const root = createApp([]);
  const manifest = JSON.parse(readFileSync(join(REPOSITORY, "package.json"), "utf8"));
  for (const [name, version = manifest.version] of Object.entries(packages)) {
    const copy = join(root, "node_modules", name);
    cpSync(join(REPOSITORY, "dist/src"), join(copy, "dist/src"), {
      recursive: true,
      filter: (file) => !file.endsWith(".ts"),
    });
    writeFileSync(join(copy, "package.json"), JSON.stringify({ ...manifest, version }));
    symlinkSync(join(REPOSITORY, "node_modules"), join(copy, "node_modules"), "junction");
  }
  mkdirSync(join(root, "functions"));
  for (const [name, code] of Object.entries(files)) writeFileSync(join(root, "functions", name), code);
  writeFileSync(join(root, "package.json"), JSON.stringify({ main: "functions/*" }));
  return root;
}

const TWO_NAMES = { perdure: undefined, "durable-functions": undefined };

test("two copies and a third's command line share functions, classes and the test hub", async (t) => {
  const root = appWith(
    {
      "a.cjs": `require("perdure").app.activity("fail", { handler() { throw new Error("no"); } });`,
      "b.mjs": `
        import { app, TaskFailedError } from "durable-functions";
        app.orchestration("catches", function* ({ df }) {
          try { yield df.callActivity("fail"); } catch (error) { return error instanceof TaskFailedError; }
        });
        app.client.http("go", {
          handler: async (_, client) => ({ jsonBody: await client.waitForResult(await client.startNew("catches")) }),
        });`,
    },
    TWO_NAMES,
  );
  const app = await startApp(root, azurite);
  t.after(() => app.stop());
  assert.equal(await (await fetch(`${app.origin}/api/go`)).json(), true);

  const script = `
    require("./functions/a.cjs");
    const { createTestHub } = require("durable-functions/testing");
    import("./functions/b.mjs").then(() => createTestHub().run("catches")).then(console.log);`;
  assert.equal((await launch(process.execPath, ["-e", script], { cwd: root }).ended).output, "true\n");
});

test("copies of two versions are refused, and both are named", async () => {
  const { code, output } = await runPerdure(
    appWith({ "a.cjs": `require("perdure");` }, { perdure: "99.0.0" }),
    ["build"],
  );
  assert.equal(code, 1);
  assert.match(output, /Perdure \d\S* and 99\.0\.0 are both loaded/);
});

test("a name that two copies register is refused, however alike the handlers look", async () => {
  const code = (from, result) => `
    const logged = (handler) => (input) => handler(input);
    require("${from}").app.activity("pay", { handler: logged(() => "${result}") });`;
  const files = { "a.cjs": code("perdure", "charged"), "b.cjs": code("durable-functions", "refunded") };
  const { output } = await runPerdure(appWith(files, TWO_NAMES), ["build"]);
  assert.match(output, /Two functions are named "pay".*\n.*a\.cjs:3\n.*b\.cjs:3\n/);
});

test("under the Node worker, a clash of HTTP functions gives both files", async () => {
  const starter = `require("perdure").app.client.http("pay", { handler() {} });`;
  const root = appWith({ "a.cjs": starter, "b.cjs": starter });
  await assert.rejects(
    startNodeWorker(root, { env: {} }),
    /registered at \S+a\.cjs:1\n.*registered at \S+b\.cjs:1/,
  );
});

test("a clash of names gives both files, whatever the kinds", async () => {
  const activity = `require("perdure").app.activity("pay", { handler() {} });`;
  const starter = `import { app } from "perdure";\n\napp.client.http("Pay", { handler() {} });`;
  const late = `import { app } from "perdure";
    async function setUp() {
      await null;
      app.activity("pay", { handler() {} });
    }
    setUp();`;
  for (const [name, code, place] of [
    ["b.cjs", activity, /"pay" is registered at \S+b\.cjs:1\n/],
    ["b.mjs", late, /"pay" is registered at \S+b\.mjs:4\n/],
    ["b.mjs", starter, /"Pay" is registered at \S+b\.mjs:3\n/],
  ]) {
    const { output } = await runPerdure(appWith({ "a.cjs": activity, [name]: code }), ["build"]);
    assert.match(output, /Two functions are named "pay".*\n +"pay" is registered at \S+a\.cjs:1\n/i);
    assert.match(output, place);
  }
});

test("one start-up names every binding that cannot be served", async () => {
  const code = `
    const { app } = require("perdure");
    const binding = (type) => ({ type, name: type });
    app.activity("save", { handler() {}, extraInputs: [binding("sql")], extraOutputs: [binding("cosmosDB")] });
    app.activity("notify", { handler() {}, return: binding("serviceBus") });
    app.orchestration("flow", { *handler() {}, extraInputs: [binding("blob")], extraOutputs: [binding("queue")] });`;
  const env = { AzureWebJobsStorage: azurite.connectionString };
  const { output } = await runPerdure(appWith({ "a.cjs": code }), ["start", "--port", "0"], env);
  assert.match(output, /"save" has a sql input and a cosmosDB output/);
  assert.match(output, /"notify" has a serviceBus output/);
  assert.match(output, /"flow" has a blob binding and a queue binding/);
});
