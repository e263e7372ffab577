import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { test } from "node:test";
import byDefault, * as byName from "perdure";
import { REPOSITORY } from "../support/app-process.mjs";

const require = createRequire(import.meta.url);
const { InvocationContext } = require("@azure/functions");
const microsoft = require("durable-functions");

/** Such as `app.client.http: function`. */
function surface(exports, prefix = "") {
  return Object.entries(exports).flatMap(([name, value]) =>
    typeof value === "object" ? surface(value, `${prefix}${name}.`) : `${prefix}${name}: ${typeof value}`,
  );
}

test("every runtime export of durable-functions exists, however the package is loaded", () => {
  assert.equal(Object.keys(microsoft).length, 15);
  // Untyped and undocumented: it only packs an error into the text that Microsoft's extension parses.
  const expected = surface(microsoft).filter((name) => !name.startsWith("app.wrapActivityHandler"));
  for (const loaded of [require("perdure"), byDefault, byName]) {
    const present = surface(loaded);
    assert.deepEqual(
      expected.filter((name) => !present.includes(name)),
      [],
    );
  }
});

test("the package gives every export that its types declare, as a property that can be stubbed", () => {
  for (const [name, declared] of [
    ["perdure", "#src/index"],
    ["perdure/testing", "#src/testing/index"],
  ]) {
    const script = `
      const assert = require("node:assert/strict");
      const [given, declared] = [require("${name}"), require("${declared}")];
      assert.deepEqual({ ...given }, { ...declared });
      import("${name}").then((imported) => assert.deepEqual(Object.keys(declared).filter((key) => !imported[key]), []));
      for (const holder of [given, given.app, given.app?.client, given.input, given.trigger].filter(Boolean)) {
        const fixed = Object.keys(holder).filter((key) => !Object.getOwnPropertyDescriptor(holder, key).writable);
        assert.deepEqual(fixed, []);
      }`;
    const { status, stderr } = spawnSync(process.execPath, ["-e", script], {
      cwd: REPOSITORY,
      encoding: "utf8",
    });
    assert.deepEqual({ status, stderr }, { status: 0, stderr: "" });
  }
});

test("triggers and the client input equal Microsoft's", () => {
  for (const kind of ["activity", "orchestration", "entity"]) {
    assert.deepEqual(byName.trigger[kind](), microsoft.trigger[kind]());
  }
  assert.deepEqual(byName.input.durableClient(), microsoft.input.durableClient());
});

test("dummy contexts are invocation contexts that wait for a stub", () => {
  const logged = [];
  const context = new byName.DummyEntityContext("counter", "id", (...entry) => logged.push(entry));
  context.warn("careful");
  assert.deepEqual(
    [context.functionName, context.invocationId, logged],
    ["counter", "id", [["warning", "careful"]]],
  );

  const plain = new byName.DummyOrchestrationContext();
  assert.ok(plain instanceof InvocationContext);
  assert.deepEqual([plain.functionName, plain.df], ["dummyContextFunctionName", undefined]);
});

test("mistakes in registration and getClient name the function", () => {
  assert.throws(() => byName.app.activity("refund", {}), /"refund" needs a handler/);
  assert.throws(
    () => byName.getClient(new InvocationContext({ functionName: "pay" })),
    /extraInputs of "pay"/,
  );
});

test("importing the package loads no dependency but @azure/functions, and prints nothing", () => {
  const script = `
    require("perdure").app.activity("a", { handler() {} });
    console.log(Object.keys(require.cache).filter((file) => file.includes("node_modules")).join("\\n"));`;
  const { stdout, stderr } = spawnSync(process.execPath, ["-e", script], {
    cwd: REPOSITORY,
    encoding: "utf8",
  });
  const others = stdout
    .split("\n")
    .filter((file) => file && !/[/\\](@azure[/\\]functions|cookie[/\\])/.test(file));
  assert.deepEqual({ others, stderr }, { others: [], stderr: "" });
});

for (const [project, whose] of [
  ["tsconfig.json", "Microsoft's"],
  ["tsconfig.perdure.json", "Perdure's"],
]) {
  test(`an app written for durable-functions compiles against ${whose} types`, () => {
    const tsc = join(dirname(require.resolve("typescript/package.json")), "bin/tsc");
    const args = [tsc, "--project", join(REPOSITORY, "test/api/drop-in", project)];
    const { status, stdout } = spawnSync(process.execPath, args, { encoding: "utf8" });
    assert.deepEqual({ status, stdout }, { status: 0, stdout: "" });
  });
}
