import { existsSync, readFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";

const COMPILED = fileURLToPath(new URL("../../dist/src/", import.meta.url));
const ENGINE = "{worker,step,store,model,ownership,pump,runner,client,replay}/**/*.js";
const EXCERPT_LENGTH = 70;

/** Call before the engine is imported. The function that it gives says, by file, which characters never ran. */
export async function startCoverage() {
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  return async () => {
    const { result } = await session.post("Profiler.takePreciseCoverage");
    const files = new Map();
    for (const { url, functions } of result.filter(({ url }) => url.includes("/dist/src/"))) {
      const ranges = functions.flatMap((counted) => counted.ranges);
      const unrun = new Uint8Array(ranges[0].endOffset);
      // Outer ranges come first, so the innermost has the last word.
      for (const { startOffset, endOffset, count } of ranges)
        unrun.fill(Number(count === 0), startOffset, endOffset);
      files.set(fileURLToPath(url), unrun);
    }
    return files;
  };
}

/** Where each stretch of the compiled engine begins that no thread ran, with its first line. */
export function describeUnrun(coverages) {
  const files = globSync(ENGINE, { cwd: COMPILED }).toSorted();
  return files.flatMap((file) => {
    const path = join(COMPILED, file);
    const code = readFileSync(path, "utf8");
    // A file of types compiles to nothing that could run, and a deleted one leaves its output behind.
    const hasSource = existsSync(join(COMPILED, "../../src", file.replace(/js$/, "ts")));
    if (!hasSource || !/\) \{|=>/.test(code)) return [];
    const loaded = coverages.flatMap((coverage) => coverage.get(path) ?? []);
    if (loaded.length === 0) return `dist/src/${file}: never loaded`;
    return unrunStretches(code, (offset) => loaded.every((unrun) => unrun[offset])).map(
      ({ line, text }) => `dist/src/${file}:${line}: ${text.trim().slice(0, EXCERPT_LENGTH)}`,
    );
  });
}

function unrunStretches(code, isUnrun) {
  const stretches = [];
  let offset = 0;
  let isWithinStretch = false;
  for (const [index, text] of code.split("\n").entries()) {
    const column = /^\s*(\/\/|\/?\*)/.test(text) ? -1 : text.search(/\w/);
    if (column >= 0) {
      if (isUnrun(offset + column) && !isWithinStretch) stretches.push({ line: index + 1, text });
      isWithinStretch = isUnrun(offset + column);
    }
    offset += text.length + 1;
  }
  return stretches;
}
