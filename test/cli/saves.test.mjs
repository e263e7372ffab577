import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Saves } from "#src/cli/dev/saves";
import { eventually, temporaryFolder } from "../support/app-process.mjs";
import { write } from "./dev-app.mjs";

test("a file outside the app counts even if it is saved before its watcher has begun", async (t) => {
  const folder = temporaryFolder();
  write(folder, { "app/index.js": "", "shared/word.js": "1" });
  const saved = [];
  const saves = new Saves(join(folder, "app"), {
    saved: (files) => saved.push(...files),
    failed: assert.fail,
  });
  t.after(() => saves.stop());
  saves.follow(join(folder, "shared/word.js"));
  write(folder, { "shared/word.js": "2" });
  await eventually(() => saved.length > 0, 5000);
  assert.deepEqual(saved, [join("..", "shared", "word.js")]);
});
