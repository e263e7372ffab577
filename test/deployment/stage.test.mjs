import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";

const script = fileURLToPath(new URL("../../infra/stage.mjs", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "perdure-stage-"));
after(() => rmSync(scratch, { recursive: true }));

function appWith(files) {
  const app = mkdtempSync(join(scratch, "app-"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(app, path)), { recursive: true });
    writeFileSync(join(app, path), JSON.stringify(content));
  }
  return app;
}

const stage = (cwd) => spawnSync(process.execPath, [script], { cwd, encoding: "utf8" });

test("the package holds what runs and nothing else", () => {
  const needed = {
    "host.json": {},
    "package.json": {
      dependencies: { direct: "1" },
      optionalDependencies: { absent: "1" },
      peerDependencies: { "@scope/peer": "1", emulator: "1" },
      peerDependenciesMeta: { emulator: { optional: true } },
      devDependencies: { "@scope/peer": "1", emulator: "1", compiler: "1" },
    },
    "PerdurePump/function.json": {},
    "dist/functions/order.js": "",
    "node_modules/@scope/peer/package.json": {},
    "node_modules/direct/package.json": { dependencies: { hoisted: "1", nested: "2" } },
    "node_modules/direct/data/world.map": "",
    "node_modules/direct/node_modules/nested/package.json": {},
    "node_modules/hoisted/package.json": { dependencies: { direct: "1" } },
  };
  const app = appWith({
    ...needed,
    "local.settings.json": {},
    ".azure/prod/.env": "",
    "functions/order.ts": "",
    "dist/functions/order.d.ts": "",
    "dist/package/left-from-last-time.js": "",
    "node_modules/compiler/package.json": {},
    "node_modules/emulator/package.json": {},
    "node_modules/nested/package.json": {},
    "node_modules/direct/index.d.ts": "",
    "node_modules/direct/index.js.map": "",
  });
  assert.equal(stage(app).stderr, "");
  const staged = globSync("**", { cwd: join(app, "dist/package"), dot: true });
  assert.deepEqual(staged.toSorted(), [".funcignore", ...Object.keys(needed)].toSorted());
});

test("the package's main names the functions, for the Node worker", () => {
  const manifest = { main: "dist/library.js", perdure: { main: "dist/functions/*.js" } };
  const app = appWith({ "host.json": {}, "package.json": manifest, "dist/library.js": "" });
  stage(app);
  assert.equal(JSON.parse(readFileSync(join(app, "dist/package/package.json"))).main, "dist/functions/*.js");
});

test("an app that is not built or not installed is refused", () => {
  const manifest = { "host.json": {}, "package.json": { name: "shop", dependencies: { direct: "1" } } };
  for (const [files, cause] of [
    [manifest, /Run "npm run build"/],
    [{ ...manifest, "dist/index.js": "" }, /shop needs direct, which is not installed/],
  ]) {
    const { status, stderr } = stage(appWith(files));
    assert.equal(status, 1);
    assert.match(stderr, cause);
  }
});
