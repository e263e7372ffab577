// Node 20's test runner takes no globs, and its command line sorts the files, so they are listed and run here.
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";

/** These start first, so that the run does not end with one of them alone. */
const LONGEST = [
  "test/simulation/simulation.test.mjs",
  "test/scale/pump.test.mjs",
  "test/replay/loops.test.mjs",
];

const filters = process.argv.slice(2);
const found = globSync("test/**/*.test.mjs", { ignore: ["**/node_modules/**"] })
  .filter((file) => filters.length === 0 || filters.some((filter) => file.includes(filter)))
  .toSorted();
if (found.length === 0) throw new Error(`No test file matches ${filters.join(" or ")}.`);
const files = [...new Set([...LONGEST.filter((file) => found.includes(file)), ...found])];

// Node 20 has no `execArgv` option, and passes on its own.
const execArgv = [`--require=${fileURLToPath(new URL("support/untracked-promises.cjs", import.meta.url))}`];
process.execArgv.push(...execArgv);
// Every process would parse these certificates as it starts, and the tests talk only to loopback.
delete process.env.NODE_EXTRA_CA_CERTS;

run({ files, execArgv, concurrency: 3, timeout: 240_000 })
  .on("test:fail", ({ todo }) => {
    if (!todo) process.exitCode = 1;
  })
  .compose(new spec())
  .pipe(process.stdout);
