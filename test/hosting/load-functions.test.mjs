import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createApp, runPerdure } from "../support/app-process.mjs";

test("perdure.main names the function files of a package whose main is a library's", async () => {
  const root = createApp([]);
  writeFileSync(join(root, "index.mjs"), "console.log('The functions were loaded');");
  writeFileSync(join(root, "library.js"), "throw new Error('The library was loaded');");
  const manifest = { main: "library.js", perdure: { main: "*.mjs" } };
  writeFileSync(join(root, "package.json"), JSON.stringify(manifest));
  const { code, output } = await runPerdure(root, ["build"]);
  assert.equal(code, 0, output);
  assert.match(output, /The functions were loaded/);
});
