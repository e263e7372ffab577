import { fileURLToPath } from "node:url";

const FUNCTION_NAME = /^(?!host$)[a-z][\w-]{0,127}$/i;
const FRAME =
  /^\s*at (?:async )?(?:(?<within>.+?) \()?(?<file>(?:file:|\/|[a-z]:[\\/]).*):(?<line>\d+):\d+\)?$/gim;
const TOP_LEVEL = /^((Object\.)?<anonymous>)?$/;
const LIBRARY_FILE = /[\\/](node_modules|dist[\\/]src[\\/](registration|hosting))[\\/]/;

interface Named {
  readonly name: string;
  readonly callSite?: Error;
}

/** Applies the Functions host's rules, which also keep a name safe to use as a folder. */
export function checkFunctionNames(functions: readonly Named[]): void {
  const seen = new Map<string, Named>();
  for (const candidate of functions) {
    const { name } = candidate;
    if (!FUNCTION_NAME.test(name)) {
      throw new Error(
        `${JSON.stringify(name)} is not a valid function name. Use a letter followed by up to 127 letters, ` +
          `digits, _ or -, and not "host".`,
      );
    }
    const earlier = seen.get(name.toLowerCase());
    if (earlier) {
      throw new Error(
        [
          `Two functions are named "${name}". Names must differ by more than letter case.`,
          ...[earlier, candidate].flatMap(placeOf),
        ].join("\n  "),
      );
    }
    seen.set(name.toLowerCase(), candidate);
  }
}

/** Prefers the top level of the file that was loading, since a helper or a bundled library may serve many files. */
function placeOf({ name, callSite }: Named): string[] {
  const frames = Array.from((callSite?.stack ?? "").matchAll(FRAME), ({ groups }) => ({ ...groups })).filter(
    ({ file = "" }) => !LIBRARY_FILE.test(file),
  );
  const { file, line } = frames.find(({ within = "" }) => TOP_LEVEL.test(within)) ?? frames[0] ?? {};
  if (file === undefined) return [];
  return [`"${name}" is registered at ${file.startsWith("file:") ? fileURLToPath(file) : file}:${line}`];
}
