// Runs the compiled tests. They are listed here because neither Node 20 nor Windows' shell expands a pattern.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

const tests = readdirSync("dist", { recursive: true, encoding: "utf8" })
  .filter((file) => /\.test\.[cm]?js$/.test(file))
  .map((file) => `dist/${file}`);
if (tests.length === 0) throw new Error("There is no *.test.ts file.");
const args = ["--enable-source-maps", "--test", ...process.argv.slice(2), ...tests];
process.exitCode = spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1;
